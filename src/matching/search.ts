export interface Match {
  start: number;
  end: number;
  value: string;
  /** Which rule matched. */
  name: string;
}

/** Matches in any order. They may overlap. */
export type Finder = (text: string) => Match[];

export function patternFinder(name: string, pattern: RegExp): Finder {
  const global = new RegExp(pattern.source, `${pattern.flags.replace(/[gy]/g, "")}g`);
  return (text) => {
    if (text.search(global) === -1) return [];
    return [...text.matchAll(global)]
      .filter(([value]) => value)
      .map(({ 0: value, index }) => ({ name, value, start: index, end: index + value.length }));
  };
}

const FEW_VALUES = 32;
const START_LENGTH = 3;

function findEach(name: string, values: Iterable<string>, text: string): Match[] {
  const matches: Match[] = [];
  for (const value of values) {
    for (
      let start = value ? text.indexOf(value) : -1;
      start !== -1;
      start = text.indexOf(value, start + value.length)
    ) {
      matches.push({ name, value, start, end: start + value.length });
    }
  }
  return matches;
}

const startAt = (text: string, at: number): number =>
  (text.charCodeAt(at) * 1681 + text.charCodeAt(at + 1) * 41 + text.charCodeAt(at + 2)) & 0xffff;

/** Values to find in texts. Neither adding one nor searching takes longer as they become many. */
export class Substrings {
  readonly #values = new Set<string>();
  readonly #short: string[] = [];
  /** The lengths of the values, by a hash of their start. */
  readonly #lengths = new Map<number, Set<number>>();
  /** Marks those hashes once the values are many, since reading a byte is far quicker than asking a map. */
  #isStart: Uint8Array | undefined;

  constructor(
    private readonly name: string,
    values: Iterable<string> = [],
  ) {
    for (const value of values) this.add(value);
  }

  add(value: string): void {
    if (this.#values.has(value)) return;
    this.#values.add(value);
    if (value.length < START_LENGTH) this.#short.push(value);
    else {
      const start = startAt(value, 0);
      this.#lengths.set(start, (this.#lengths.get(start) ?? new Set<number>()).add(value.length));
      if (this.#isStart) this.#isStart[start] = 1;
    }
  }

  readonly find: Finder = (text) => {
    const { name } = this;
    if (this.#values.size <= FEW_VALUES) return findEach(name, this.#values, text);
    const matches = findEach(name, this.#short, text);
    const isStart = this.#isStart ?? this.#markStarts();
    for (let start = 0; start + START_LENGTH <= text.length; start++) {
      const hash = startAt(text, start);
      if (!isStart[hash]) continue;
      for (const length of this.#lengths.get(hash) ?? []) {
        const value = start + length <= text.length ? text.slice(start, start + length) : "";
        if (value && this.#values.has(value)) matches.push({ name, value, start, end: start + length });
      }
    }
    return matches;
  };

  #markStarts(): Uint8Array {
    this.#isStart = new Uint8Array(0x10000);
    for (const start of this.#lengths.keys()) this.#isStart[start] = 1;
    return this.#isStart;
  }
}

/** Finds the values wherever they stand. */
const substringFinder = (name: string, values: Iterable<string>): Finder => new Substrings(name, values).find;

// A date stands alone in `2026-03-30T10:00`, but a short id does not in `41st`.
const LONG_VALUE_RUNS_ON = /^(\d\d|\p{L}\p{L})$/u;
const SHORT_VALUE_RUNS_ON = /^[\p{L}\d]{2}$/u;
// A value this long, such as a UUID, is itself whatever stands beside it.
const UNMISTAKABLE_LENGTH = 32;
const UNSPACED_SCRIPT = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;

// An escape such as `\n`, or a colour's code, is no part of the path that follows it.
const GOES_BEFORE_IN_PATH = /[\p{L}\d_.~-](?<!\\[nrt]|\[[\d;]+m)$/u;
const GOES_ON_IN_NAME = /^\.?[\p{L}\d_-]/u;

/** Finds the values where they are not part of a longer word or number. */
export function wordFinder(name: string, values: Iterable<string>): Finder {
  const find = substringFinder(name, values);
  return (text) =>
    find(text).filter(({ start, end, value }) => {
      if (value.length >= UNMISTAKABLE_LENGTH) return true;
      const runsOn = value.length < 8 ? SHORT_VALUE_RUNS_ON : LONG_VALUE_RUNS_ON;
      const edges = [text.substring(start - 1, start + 1), text.substring(end - 1, end + 1)];
      return !edges.some((edge) => runsOn.test(edge) && !UNSPACED_SCRIPT.test(edge));
    });
}

/** Finds the paths where they are whole, or the start of a longer one: `/app` is not in `src/app` or `/app-old`. */
export function pathFinder(name: string, paths: Iterable<string>): Finder {
  const find = substringFinder(name, paths);
  return (text) =>
    find(text).filter(
      ({ start, end }) =>
        !GOES_BEFORE_IN_PATH.test(text.substring(start - 8, start)) &&
        !GOES_ON_IN_NAME.test(text.substring(end, end + 2)),
    );
}

export function anyOf(finders: readonly Finder[]): Finder {
  return (text) => {
    let matches: Match[] = [];
    for (const find of finders) {
      const found = find(text);
      if (found.length) matches = matches.concat(found);
    }
    return matches;
  };
}

/** Those of the values that a JSON text holds, as parts of its strings. */
export function heldBy(json: string, values: readonly string[]): Set<string> {
  const byWritten = new Map(values.map((value) => [JSON.stringify(value).slice(1, -1), value]));
  return new Set(
    substringFinder("value", byWritten.keys())(json).map(({ value }) => byWritten.get(value) ?? value),
  );
}
