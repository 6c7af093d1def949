import { tmpdir } from "node:os";
import { getOrInsert, groupBy } from "../core/collections.js";
import type { Dialect } from "../core/dialect.js";
import { type Json, ownField } from "../core/json/values.js";
import { REDACTED, renumber } from "./placeholders.js";
import { rewriteJson, type WireRewriter } from "./rewrite.js";
import type { Rules, Variable } from "./rules.js";
import { anyOf, type Finder, pathFinder, patternFinder, wordFinder } from "./search.js";

/** Each variable's distinct values, in order of first appearance. */
export type Bindings = Record<string, string[]>;

const MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}";
const WEEKDAY = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?";
const WRITTEN_DATE = `\\b${WEEKDAY}(?:${MONTH} \\d{1,2}(?:st|nd|rd|th)?,?|\\d{1,2} ${MONTH}) \\d{4}`;
const TEMP_ROOTS = [
  "(?:/private)?/var/folders/[\\w+-]+/[\\w+-]+/T",
  "(?:/private|/var)?/tmp",
  "[A-Za-z]:\\\\(?:Users\\\\[^\\\\\\n]{1,64}\\\\AppData\\\\Local|Windows)\\\\Temp",
];

/** A folder or file directly inside one of `roots`, or inside any system's usual temporary folder. */
export function temporaryEntries(roots: readonly string[]): RegExp {
  const all = [...roots.map((root) => root.replace(/[^\w/]/g, "\\$&")), ...TEMP_ROOTS];
  return new RegExp(
    `(?<![\\w.~-])(?:${all.join("|")})[/\\\\](?:pytest-of-[\\w.-]+[/\\\\])?\\.?[\\w-]+(?:\\.[\\w-]+)*`,
  );
}

/** Starts the name of a preset's variable, whose values are paths. No variable of a user's can start so. */
export const PATH_PREFIX = "_";

/** What these match decides keys, so they are part of the format. */
export const BUILT_IN = {
  uuid: /(?<![0-9a-f])[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?![0-9a-f])/i,
  timestamp: new RegExp(
    "(?<!\\d)\\d{4}-\\d\\d-\\d\\d[T ]\\d\\d:\\d\\d(?::\\d\\d(?:\\.\\d+)?)?(?:Z|[+-]\\d\\d:?\\d\\d)?" +
      `|${WRITTEN_DATE} \\d\\d:\\d\\d:\\d\\d(?: GMT(?:[+-]\\d{4})?)?` +
      "|(?<!\\d)\\d{1,2}/\\d{1,2}/\\d{4},? \\d{1,2}:\\d\\d:\\d\\d(?:\\s[AP]M)?",
  ),
  date: new RegExp(`(?<!\\d)(?:\\d{4}-\\d\\d-\\d\\d|\\d{1,2}/\\d{1,2}/\\d{4})(?!\\d)|${WRITTEN_DATE}(?!\\d)`),
  tmpdir: temporaryEntries([tmpdir()]),
};

export const placesForValues = (dialect: Dialect): Pick<WireRewriter, "dialect" | "inKeys" | "skips"> => ({
  dialect,
  inKeys: dialect.text.fields.keysAreData,
  skips: dialect.text.fields.fixed,
});

function finderOf(name: string, variable: Variable, recorded: readonly string[]): Finder {
  if (variable instanceof RegExp) return patternFinder(name, variable);
  const builtIn = Object.entries(BUILT_IN).find(([own]) => own === variable)?.[1];
  if (builtIn && variable !== "tmpdir") return patternFinder(name, builtIn);
  // A stored request holds the literals and the temporary folder of its own machine.
  const values = builtIn ? recorded : [variable, recorded].flat();
  const literals = wordFinder(name, values);
  return builtIn ? anyOf([patternFinder(name, builtIn), literals]) : literals;
}

/** Text that only looks like a placeholder must not match one. No variable has the empty name. */
const findLookalikes = patternFinder("", /\{\{\w+:\d+\}\}/);

/** Replaces each distinct value with a numbered placeholder, so that "A then A" differs from "A then B". */
export function bindVariables<T extends Json | undefined>(
  value: T,
  variables: Rules["variables"] = {},
  dialect: Dialect,
  recorded: Bindings = {},
  findPaths?: Finder,
): { value: T; bindings?: Bindings } {
  const names = Object.entries(variables).sort(([a], [b]) => (a < b ? -1 : 1));
  if (names.length === 0 && !findPaths) return { value };
  const numbers = new Map<string, Map<string, number>>();
  const bound = rewriteJson(value, {
    find: anyOf([
      ...names.map(([name, variable]) => finderOf(name, variable, ownField(recorded, name) ?? [])),
      ...(findPaths ? [findPaths] : []),
      findLookalikes,
    ]),
    ...placesForValues(dialect),
    replace({ name, value: found }) {
      if (!name) return found.replace(":", ":0");
      const seen = getOrInsert(numbers, name, () => new Map());
      return `{{${name}:${getOrInsert(seen, found, () => seen.size + 1)}}}`;
    },
  });
  const bindings = Object.fromEntries([...numbers].map(([name, seen]) => [name, [...seen.keys()]]));
  return { value: bound, bindings: numbers.size ? bindings : undefined };
}

/** `paths` are those of the values that a preset found. */
export function substitution(
  pairs: ReadonlyMap<string, string>,
  dialect: Dialect,
  paths?: ReadonlySet<string>,
): WireRewriter {
  const byKind = groupBy([...pairs.keys()], (value) => (paths?.has(value) ? "path" : "word"));
  return {
    find: anyOf([
      wordFinder("value", byKind.get("word") ?? []),
      pathFinder("value", byKind.get("path") ?? []),
    ]),
    replace: ({ value }) => pairs.get(value) ?? value,
    ...placesForValues(dialect),
  };
}

/** Numbers a key's secrets like its variables, and adds them to its bindings. */
export function bindSecrets<T extends Json | undefined>(bound: {
  value: T;
  bindings?: Bindings;
}): typeof bound {
  const { value, found } = renumber(bound.value);
  return found.length ? { value, bindings: { ...bound.bindings, [REDACTED]: found } } : bound;
}
