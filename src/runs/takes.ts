import { getOrInsert } from "../core/collections.js";
import type { Recording } from "../core/recording.js";
import type { Candidate } from "../matching/identity.js";
import { orDamage } from "../store/format.js";
import { noteUse, soundManifest, unmark } from "../store/marks.js";
import { fileName } from "../store/names.js";
import type { SessionStore } from "../store/store.js";
import type { Draft } from "./ending/draft.js";

/** One use of a file. Its number can still drop, when an earlier take of its key comes to nothing. */
export class Take {
  constructor(
    readonly stem: string,
    public number: number,
  ) {}

  get file(): string {
    return fileName(this.stem, this.number);
  }
}

export interface Reservation {
  readonly take: Take;
  /** A second call updates the file that the first wrote. */
  publish(recording: Recording): void;
  /** Gives the take back, unless it was published. */
  release(): void;
}

class Counter {
  #next = 1;
  /** The numbers of takes that were given back, in rising order. */
  holes: number[] = [];
  pending = 0;
  /** How many requests came after the last take. */
  excess = 0;
  overwrote = false;
  written: Take[] = [];
  readonly replayed: Take[] = [];
  /** The takes of other keys that answered the first request, the second, and so on. */
  readonly borrowed = new Map<number, Take>();

  get upcoming(): number {
    return this.holes[0] ?? this.#next;
  }

  claim(): number {
    return this.holes.shift() ?? this.#next++;
  }

  giveBack(number: number): void {
    this.holes = [...this.holes, number].sort((a, b) => a - b);
  }

  rewind(number: number): void {
    this.#next = number;
    this.holes = [];
    this.written = [];
  }
}

/** Which take of each key comes next in one run. */
export class Takes {
  /** A file that was written later is not the run's to judge. */
  startedAt = Date.now();
  private readonly session: SessionStore;
  readonly #counters = new Map<string, Counter>();
  readonly #used = new Set<Take>();
  readonly #consulted = new Set<string>();
  readonly #borrowedFiles = new Set<string>();

  /** What `session.json` called obsolete when the run first replayed. */
  #marked: Set<string> | undefined;

  constructor(
    private readonly draft: Draft,
    private readonly mayWrite: boolean,
    private readonly origin?: string,
  ) {
    this.session = draft.session;
  }

  get haveReplayed(): boolean {
    return [...this.#counters.values()].some(({ replayed }) => replayed.length > 0);
  }

  hasWritten(stem: string): boolean {
    return Boolean(this.#counters.get(stem)?.written.length);
  }

  upcoming(stem: string): number {
    return this.#counters.get(stem)?.upcoming ?? 1;
  }

  /** Counts a request that found no take, and returns which request of its key it was. */
  countMiss(stem: string): number {
    const counter = this.#counters.get(stem);
    return counter ? counter.upcoming + counter.excess++ : 1;
  }

  /** Uses up the upcoming take, whose file exists. */
  replay(stem: string): Take {
    const counter = this.#counter(stem);
    const number = counter.claim();
    const take = counter.replayed[number] ?? new Take(stem, number);
    counter.replayed[number] = take;
    this.#used.add(take);
    if (this.mayWrite) this.#unmark(take.file);
    return take;
  }

  /**
   * The takes of another key, such as an older format's, to try for request `number` of `stem`: the one that answered it before, or else
   * the first that is unused. With `orUsed` the first of all follows, since calls that differ today may have shared it.
   */
  toBorrow(stem: string, number: number, candidate: Candidate, orUsed: boolean): Take[] {
    const before = this.borrowedFor(stem).get(number);
    if (before?.stem === candidate.stem) return [before];
    const firstBut = (isOut: (number: number) => boolean): Take => {
      let first = 1;
      while (candidate.refuted?.has(first) || isOut(first)) first++;
      return new Take(candidate.stem, first);
    };
    const unused = firstBut((take) => this.#borrowedFiles.has(fileName(candidate.stem, take)));
    return orUsed ? [unused, firstBut(() => false)] : [unused];
  }

  /** Uses up the upcoming take, which a take of another key answers. */
  replayBorrowed(stem: string, borrowed: Take): Take {
    const counter = this.#counter(stem);
    counter.borrowed.set(counter.claim(), borrowed);
    this.#borrowedFiles.add(borrowed.file);
    this.#used.add(borrowed);
    return borrowed;
  }

  borrowedFor(stem: string): ReadonlyMap<number, Take> {
    return this.#counters.get(stem)?.borrowed ?? new Map();
  }

  /** Makes a take, by default the key's latest, the next one again, since its reply never reached the app. */
  giveBack(stem: string, number = this.upcoming(stem) - 1): void {
    this.#counter(stem).giveBack(number);
  }

  /** Starts the key's takes over. Refuses while one of them is still being recorded. */
  rewind(stem: string, number = 1): boolean {
    const counter = this.#counters.get(stem);
    if (!counter || counter.pending > 0) return false;
    counter.rewind(number);
    return true;
  }

  /** With `mend`, the answer takes the place of a stored error, and does so at once. */
  reserve(stem: string, how: "add" | "overwrite" | "mend"): Reservation {
    const { draft, session } = this;
    const overwrite = how === "overwrite";
    // Unlike `record`, a refresh leaves alone the later takes that it does not get to.
    const waits = overwrite || draft.isRefreshing;
    const counter = this.#counter(stem);
    const take = new Take(stem, counter.claim());
    let state: "reserved" | "published" | "released" = "reserved";
    counter.pending++;
    this.#used.add(take);
    const settle = (outcome: typeof state): void => {
      state = outcome;
      if (--counter.pending === 0) this.#closeGaps(counter);
    };
    // Another proxy may have filled the name, and then the next one is tried.
    function* names(): Generator<string> {
      for (; ; take.number = counter.claim()) yield take.file;
    }
    return {
      take,
      publish: (recording) => {
        if (state === "released") return;
        // A rekey may have given the name to another recording since the first result was written.
        const isOwn =
          state === "published" && draft.view.readIfSound(take.file)?.recordedAt === recording.recordedAt;
        if (isOwn && !draft.has(take.file)) session.amend(take.file, recording);
        else if (isOwn || (waits && state === "reserved")) draft.write(take.file, recording);
        else if (how === "mend" && state === "reserved") session.replace(take.file, recording);
        else session.create(names(), recording);
        if (state === "published") return;
        counter.overwrote ||= overwrite;
        counter.written.push(take);
        settle("published");
      },
      release: () => {
        if (state !== "reserved") return;
        this.#used.delete(take);
        counter.giveBack(take.number);
        settle("released");
      },
    };
  }

  /** The files replayed or written, in order of arrival. */
  usedFiles(): string[] {
    return [...new Set([...this.#used].map((take) => take.file))];
  }

  /** Counts a file as used that was not replayed, as when a derived read draws on it. */
  consult(file: string): void {
    this.#consulted.add(file);
  }

  usedOrConsulted(): string[] {
    return [...new Set([...this.usedFiles(), ...this.#consulted])];
  }

  /** The live calls that stored nothing, and that no retry made up for. */
  unstored(): number {
    return [...this.#counters.values()].reduce((sum, { holes }) => sum + holes.length, 0);
  }

  /**
   * The old takes above those that `record` rewrote, highest first so that deleting them leaves no gap.
   * A key keeps them after a failed attempt, or when somebody else wrote one meanwhile.
   */
  superseded(): string[] {
    return [...this.#counters].flatMap(([stem, counter]) => {
      if (!counter.overwrote || counter.holes.length > 0) return [];
      const files: string[] = [];
      for (let number = counter.upcoming; this.session.stamp(fileName(stem, number)); number++)
        files.push(fileName(stem, number));
      return files.some((file) => this.session.changedSince(this.startedAt, file)) ? [] : files.reverse();
    });
  }

  /** Clears a mark at once, because a prune may come before this run ends. That end reports a write that fails. */
  #unmark(file: string): void {
    this.#marked ??= new Set(soundManifest(this.session)?.obsolete);
    if (!this.#marked.delete(file)) return;
    const { session, origin } = this;
    // A command may turn out only to replay, and must then leave `session.json` as it is.
    orDamage(file, () => (origin === undefined ? unmark(session, [file]) : noteUse(session, origin, [file])));
  }

  #counter(stem: string): Counter {
    return getOrInsert(this.#counters, stem, () => new Counter());
  }

  #closeGaps(counter: Counter): void {
    if (counter.holes.length === 0) return;
    for (const take of counter.written.sort((a, b) => a.number - b.number)) {
      const hole = counter.holes.find(
        (number) => number < take.number && this.draft.move(take.file, fileName(take.stem, number)),
      );
      if (hole === undefined) continue;
      counter.holes = counter.holes.filter((number) => number !== hole);
      counter.giveBack(take.number);
      take.number = hole;
    }
  }
}
