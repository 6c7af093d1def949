import type { TrafficEvent } from "./journal.js";

const MAX_SERVED = 1000;
const MAX_PROBLEMS = 100;

export interface LoggedEvent {
  /** Counts up from 1. */
  id: number;
  at: number;
  event: TrafficEvent;
}

/** An engine's latest calls, for a page that opens after them. Its size is bounded, and replays never push out a miss. */
export class TrafficLog {
  readonly #served: LoggedEvent[] = [];
  readonly #problems: LoggedEvent[] = [];
  #lastId = 0;

  add(event: TrafficEvent): void {
    const [list, most] = event.problem ? [this.#problems, MAX_PROBLEMS] : [this.#served, MAX_SERVED];
    if (list.push({ id: ++this.#lastId, at: Date.now(), event }) > most) list.shift();
  }

  /** Oldest first. */
  after(id: number): LoggedEvent[] {
    return [...this.#served, ...this.#problems]
      .filter((logged) => logged.id > id)
      .sort((a, b) => a.id - b.id);
  }
}
