// The writes of hooks and fixtures, which count for the reads of the tests inside them.
import { recentMap } from "../core/collections.js";
import type { Write } from "../matching/writes.js";
import type { RunOptions } from "./options.js";

const MAX_REMEMBERED = 10_000;

interface SetUp {
  /** By server. */
  writes: Map<string, Write[]>;
  /** A run inside it has begun. What it writes from then on depends on which tests run, and so counts for none. */
  isOver: boolean;
}

/** One run's side of it. */
export interface Enclosure {
  /** What the runs around this one had written to a server. */
  inherited(server: string): Write[];
  /** Hands a write of this run on to the runs inside it. */
  handOn(server: string, write: Write): void;
}

export class EnclosingWrites {
  readonly #setUps = recentMap<string, SetUp>(MAX_REMEMBERED);

  open({ setsUp, within = [] }: Pick<RunOptions, "setsUp" | "within">): Enclosure {
    for (const name of within) {
      const outer = this.#setUps.get(name);
      if (outer) outer.isOver = true;
    }
    const own: SetUp = { writes: new Map(), isOver: setsUp === undefined };
    if (setsUp !== undefined) this.#setUps.set(setsUp, own);
    return {
      // pytest sets a fixture up after its first test has begun, so each call looks the names up anew.
      inherited: (server) => within.flatMap((name) => this.#setUps.get(name)?.writes.get(server) ?? []),
      handOn: (server, write) => {
        if (!own.isOver) own.writes.set(server, [...(own.writes.get(server) ?? []), write]);
      },
    };
  }
}
