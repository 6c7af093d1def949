import { randomUUID } from "node:crypto";
import type { Engine } from "../pipeline/engine.js";
import type { Problem, TrafficEvent } from "../pipeline/journal.js";
import type { Traffic, TrafficRow } from "./wire.js";

const MAX_ROWS = 1000;
const MAX_PROBLEMS = 100;

/** A proxy's latest exchanges. Its size is bounded, and replays never push out a miss. */
export class TrafficLog {
  /** Tells a page that outlived a proxy that the numbering has started over. */
  readonly #proxy = randomUUID();
  readonly #served: TrafficRow[] = [];
  readonly #failed: { row: TrafficRow; problem: Problem }[] = [];
  #lastId = 0;

  constructor(private readonly engine: Engine) {
    for (const problem of engine.journal.problems)
      this.#add({ session: problem.session, outcome: "miss", label: "", problem });
    engine.listeners.add((event) => this.#add(event, Date.now()));
  }

  after(id: number): Traffic {
    const rows = [...this.#served, ...this.#failed.map(({ row }) => row)].filter((row) => row.id > id);
    return {
      proxy: this.#proxy,
      mode: this.engine.settings.mode,
      counts: this.engine.journal.counts,
      rows: rows.sort((a, b) => a.id - b.id),
    };
  }

  problem(id: number): Problem | undefined {
    return this.#failed.find(({ row }) => row.id === id)?.problem;
  }

  #add({ session, outcome, label, file, problem }: TrafficEvent, at?: number): void {
    const row: TrafficRow = { id: ++this.#lastId, at, session, outcome, label, file };
    if (problem) {
      row.outcome = problem.code === "miss" ? "miss" : "failed";
      row.label ||= /^No recording matches (.*?) \(session/.exec(problem.message)?.[1] ?? problem.code;
      row.differs = problem.nearest?.differences.slice(0, 3).map(({ path }) => path);
      if (this.#failed.push({ row, problem }) > MAX_PROBLEMS) this.#failed.shift();
    } else if (this.#served.push(row) > MAX_ROWS) this.#served.shift();
  }
}

const logs = new WeakMap<Engine, TrafficLog>();

/** The engine's log, which starts at the first call and with the misses that came before it. */
export function watchTraffic(engine: Engine): TrafficLog {
  const log = logs.get(engine) ?? new TrafficLog(engine);
  logs.set(engine, log);
  return log;
}
