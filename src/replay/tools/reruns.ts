// Under `repeat: cycle`, one run sees the app many times. When the app starts again, the run goes back to the writes and
// the takes that the app's last pass began with, so that the same calls find the same answers.
import { recentMap } from "../../core/collections.js";
import type { Write } from "../../matching/writes.js";
import type { Lookup } from "../../runs/call.js";
import type { Run } from "../../runs/run.js";

const MAX_PASSES = 100;

/** How far the run has got with one server. */
interface Position {
  writes: Write[];
  upcoming: Map<string, number>;
}

/** The calls of one MCP connection, or those from one repeat of the model's calls to the next. */
interface Pass {
  start: Position;
  keys: Set<string>;
  /** Another pass has written since. Repeating this one's calls may then be meant to read what was written. */
  isOutdated: boolean;
}

class ServerPasses {
  readonly #stems = new Set<string>();
  readonly #passes = recentMap<string, Pass>(MAX_PASSES);
  #wholeRun: Pass | undefined;

  constructor(
    private readonly run: Run,
    private readonly server: string,
  ) {}

  /** Notes a call before it uses a take of `stem`. `names` are those of the passes that it belongs to. */
  note({ stem: key, circumstances }: Lookup, stem: string, names: string[]): void {
    const begin = (): Pass => ({ start: this.#position(), keys: new Set(), isOutdated: false });
    this.#stems.add(stem);
    this.#wholeRun ??= begin();
    this.#wholeRun.keys.add(key);
    for (const name of names) {
      const pass = this.#passes.get(name) ?? begin();
      pass.keys.add(key);
      this.#passes.set(name, pass);
    }
    if (!circumstances.server?.mayWrite) return;
    for (const [name, pass] of this.#passes.entries()) pass.isOutdated ||= !names.includes(name);
  }

  /** Goes back to the start of an earlier pass that made this call, and stays there if `find` then has an answer. */
  findInEarlier<Found>(lookup: Lookup, names: string[], find: () => Found | undefined): Found | undefined {
    const { goesLive } = this.run.policyFor(lookup.kind);
    // A REST server is asked again wherever that is allowed.
    if (goesLive && lookup.kind === "http") return undefined;
    const kindsBegun = names.filter((name) => !this.#passes.has(name)).map(kindOf);
    const current = [...this.#passes.entries()].filter(([, pass]) => !pass.isOutdated);
    // A round comes first, since it may span many connections.
    const earlier = kindsBegun.flatMap((kind) =>
      current.flatMap(([name, pass]) => (kindOf(name) === kind ? pass : [])),
    );
    if (!goesLive && this.#wholeRun) earlier.push(this.#wholeRun);
    const repeated = earlier.filter(({ keys }) => keys.has(lookup.stem));
    if (repeated.length === 0) return undefined;
    const now = this.#position();
    for (const { start } of repeated) {
      this.#goTo(start);
      const found = find();
      if (found) return found;
    }
    this.#goTo(now);
    return undefined;
  }

  #position(): Position {
    const { witness, takes } = this.run;
    return {
      writes: [...witness.writesTo(this.server)],
      upcoming: new Map([...this.#stems].map((stem) => [stem, takes.upcoming(stem)])),
    };
  }

  #goTo({ writes, upcoming }: Position): void {
    const { witness, takes } = this.run;
    witness.rewind(this.server, writes);
    for (const stem of this.#stems) {
      const number = upcoming.get(stem) ?? 1;
      if (takes.upcoming(stem) !== number) takes.rewind(stem, number);
    }
  }
}

const kindOf = (name: string): string => name.slice(0, name.indexOf(" "));

/** What one run knows of the app's passes. */
export class Reruns {
  readonly #servers = new Map<string, ServerPasses>();
  #round = 0;
  /** The model's calls that have started over in this round. One that does so again begins the next round. */
  readonly #startedOver = new Set<string>();

  constructor(private readonly run: Run) {}

  modelCallStartedOver(stem: string): void {
    if (this.#round === 0 || this.#startedOver.has(stem)) {
      this.#round++;
      this.#startedOver.clear();
    }
    this.#startedOver.add(stem);
  }

  note(lookup: Lookup, stem: string): void {
    this.#passesOf(lookup)?.note(lookup, stem, this.#namesOf(lookup));
  }

  findInEarlierPass<Found>(lookup: Lookup, find: () => Found | undefined): Found | undefined {
    return this.#passesOf(lookup)?.findInEarlier(lookup, this.#namesOf(lookup), find);
  }

  #namesOf({ connection }: Lookup): string[] {
    return [`round ${this.#round}`, ...(connection === undefined ? [] : [`connection ${connection}`])];
  }

  #passesOf({ circumstances: { server } }: Lookup): ServerPasses | undefined {
    if (!server) return undefined;
    const passes = this.#servers.get(server.name) ?? new ServerPasses(this.run, server.name);
    this.#servers.set(server.name, passes);
    return passes;
  }
}

const byRun = new WeakMap<Run, Reruns>();

export function rerunsOf(run: Run): Reruns {
  const reruns = byRun.get(run) ?? new Reruns(run);
  byRun.set(run, reruns);
  return reruns;
}
