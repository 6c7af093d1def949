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

/** Finds the values wherever they stand. `values` is read anew at each search. */
export function substringFinder(name: string, values: () => Iterable<string>): Finder {
  return (text) => {
    const matches: Match[] = [];
    for (const value of values()) {
      for (
        let start = value ? text.indexOf(value) : -1;
        start !== -1;
        start = text.indexOf(value, start + value.length)
      ) {
        matches.push({ name, value, start, end: start + value.length });
      }
    }
    return matches;
  };
}

// A date stands alone in `2026-03-30T10:00`, but a short id does not in `41st`.
const LONG_VALUE_RUNS_ON = /^(\d\d|\p{L}\p{L})$/u;
const SHORT_VALUE_RUNS_ON = /^[\p{L}\d]{2}$/u;
// A value this long, such as a UUID, is itself whatever stands beside it.
const UNMISTAKABLE_LENGTH = 32;
const UNSPACED_SCRIPT = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;

/** Finds the values where they are not part of a longer word or number. */
export function wordFinder(name: string, values: () => Iterable<string>): Finder {
  const find = substringFinder(name, values);
  return (text) =>
    find(text).filter(({ start, end, value }) => {
      if (value.length >= UNMISTAKABLE_LENGTH) return true;
      const runsOn = value.length < 8 ? SHORT_VALUE_RUNS_ON : LONG_VALUE_RUNS_ON;
      const edges = [text.substring(start - 1, start + 1), text.substring(end - 1, end + 1)];
      return !edges.some((edge) => runsOn.test(edge) && !UNSPACED_SCRIPT.test(edge));
    });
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
