// Whether a server had been told the same things before a call as on the day it was recorded.
import { getOrInsert, increment } from "../core/collections.js";
import { JoinedDigest } from "../core/digest.js";
import type { Evidence } from "../core/evidence.js";

/** A call of this run that changed something at a server. */
export interface Write {
  change: string;
  /** Such as `PUT https://api.example/users/7`. */
  label: string;
  isLive: boolean;
  /** The recording that replayed it. */
  file?: string;
  /** Names the run that made it beside other calls, if one did. Such a write may come sooner or later on replay. */
  besideIn?: string;
}

/** How something compares with what a recording keeps of it. */
export type Verdict = "same" | "unknown" | "different";

const MAX_LISTED = 100;

/**
 * The writes to one server, in order. Every lookup asks about them, so what it needs is kept up to date as they come, and
 * its work does not grow with their number. Writes are only ever added.
 */
export class Writes {
  readonly #all: Write[] = [];
  readonly #byChange = new Map<string, Write[]>();
  readonly #files = new Set<string | undefined>();
  readonly #beside: Write[] = [];
  /** How many of the writes in `#beside` each run made. */
  readonly #besideIn = new Map<string | undefined, number>();
  #liveBeside = 0;
  readonly #inOrder = new JoinedDigest();

  constructor(writes: readonly Write[] = []) {
    for (const write of writes) this.add(write);
  }

  get all(): readonly Write[] {
    return this.#all;
  }

  add(write: Write): void {
    this.#all.push(write);
    this.#files.add(write.file);
    getOrInsert(this.#byChange, write.change, () => []).push(write);
    if (!write.besideIn) return void this.#inOrder.add(write.change);
    this.#beside.push(write);
    increment(this.#besideIn, write.besideIn);
    if (write.isLive) this.#liveBeside++;
  }

  hasReplayed(file: string): boolean {
    return this.#files.has(file);
  }

  /** The writes as they were when there were this many. */
  upTo(length: number): Writes {
    return length === this.#all.length ? this : new Writes(this.#all.slice(0, length));
  }

  toStore(): Evidence["writes"] {
    const listed = this.#beside.slice(-MAX_LISTED).map(({ change }) => change);
    return {
      inOrder: this.#inOrder.value,
      beside: listed.join(" ") || undefined,
      older: this.#beside.length - listed.length || undefined,
    };
  }

  /** The verdict is "unknown" when the writes differ only as those of calls made side by side can. */
  compareWith(stored: Evidence): Verdict {
    const { inOrder, beside, older = 0 } = stored.writes ?? {};
    const listed = beside?.split(" ") ?? [];
    const times = new Map<string, number>();
    // A change that is listed twice stands for the first two writes that made it.
    const made = listed
      .map((change) => this.#byChange.get(change)?.[increment(times, change) - 1])
      .filter((write) => write !== undefined);
    const areAllMade = made.length === listed.length;
    if (this.#inOrderWithout(made) !== inOrder) return "different";

    // These count the writes that were made beside others, and that the recording does not list.
    const unlisted = (total: number, isOfKind: (write: Write) => boolean): number =>
      total - made.filter((write) => write.besideIn && isOfKind(write)).length;
    const early = unlisted(this.#beside.length, () => true);
    const live = unlisted(this.#liveBeside, ({ isLive }) => isLive);
    const ofSameRun = unlisted(
      this.#besideIn.get(stored.besideIn) ?? 0,
      ({ besideIn }) => besideIn === stored.besideIn,
    );
    if (live > 0 && early > older) return "different";
    // A write from another run that stands where a recorded one is missing has replaced it, and has not overtaken it.
    const mayHaveOvertaken = stored.besideIn !== undefined && areAllMade ? early : ofSameRun;
    if (early - mayHaveOvertaken > older) return "different";
    return early === older && areAllMade ? "same" : "unknown";
  }

  #inOrderWithout(leftOut: Write[]): string | undefined {
    if (leftOut.every(({ besideIn }) => besideIn)) return this.#inOrder.value;
    const [skipped, rest] = [new Set(leftOut), new JoinedDigest()];
    for (const write of this.#all) if (!write.besideIn && !skipped.has(write)) rest.add(write.change);
    return rest.value;
  }
}
