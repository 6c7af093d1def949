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
const START_LENGTH = 2;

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

/** Reads a text once, however many values there are. At each place it tries only the lengths of those that start so. */
function indexedFinder(name: string, values: ReadonlySet<string>): Finder {
  const startAt = (text: string, at: number): number =>
    text.charCodeAt(at) * 0x2000 + text.charCodeAt(at + 1);
  const short = [...values].filter(({ length }) => length < START_LENGTH);
  const lengths = new Map<number, Set<number>>();
  for (const value of values) {
    const start = startAt(value, 0);
    if (value.length >= START_LENGTH)
      lengths.set(start, (lengths.get(start) ?? new Set<number>()).add(value.length));
  }
  return (text) => {
    const matches = findEach(name, short, text);
    for (let start = 0; start + START_LENGTH <= text.length; start++) {
      const candidates = lengths.get(startAt(text, start));
      if (!candidates) continue;
      for (const length of candidates) {
        const value = start + length <= text.length ? text.slice(start, start + length) : "";
        if (value && values.has(value)) matches.push({ name, value, start, end: start + length });
      }
    }
    return matches;
  };
}

/** Finds the values wherever they stand. */
export function substringFinder(name: string, values: Iterable<string>): Finder {
  const distinct = new Set(values);
  return distinct.size > FEW_VALUES
    ? indexedFinder(name, distinct)
    : (text) => findEach(name, distinct, text);
}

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
