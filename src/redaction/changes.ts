import { diffArrays } from "diff/lib/diff/array.js";
import type { Fields } from "../core/dialect.js";
import {
  canonicalJson,
  isObject,
  type Json,
  type JsonObject,
  leavesOf,
  parseJson,
} from "../core/json/values.js";
import { REDACTED } from "../matching/placeholders.js";

/** What `sanitize` did to one value, in the forms in which an app or a model may repeat it. */
export interface Changes {
  /** Texts, each with what replaced it. */
  phrases: [string, string][];
  /** Fields of the API's own structure that were changed, or removed when `after` is absent. */
  fields: { name: string; before: Json; after?: Json }[];
  /** Objects of the app's data, with the name of a field that was changed. */
  objects: { name: string; before: JsonObject; after: JsonObject }[];
}

/** Stands for whichever field a request holds a tool's result in. */
export const TOOL_RESULT = "(tool result)";

const WORD = /[\p{L}\p{N}_]+(?:[@.+%'-][\p{L}\p{N}_]+)*|\s+|./gsu;

/** The stretches of `before` that were replaced, each with what replaced it. */
function changedPhrases(before: string, after: string): [string, string][] {
  const phrases: [string, string][] = [];
  let open: [string, string] | undefined;
  const words = (text: string): string[] => text.match(WORD) ?? [];
  for (const change of diffArrays(words(before), words(after), { maxEditLength: 1000 }) ?? []) {
    const text = change.value.join("");
    if (!change.added && !change.removed && (text.trim() || !open)) {
      open = undefined;
      continue;
    }
    if (!open) {
      open = ["", ""];
      phrases.push(open);
    }
    if (!change.added) open[0] += text;
    if (!change.removed) open[1] += text;
  }
  // "Ann Lee (ann@x.io)" may have gone as one stretch, and a model repeats the address alone.
  const parts = phrases.flatMap(([old]) =>
    words(old).filter((word) => isTelling(word) && !after.includes(word)),
  );
  return [
    ...parts.map((word): [string, string] => [word, REDACTED]),
    ...phrases.map(([old, replacement]): [string, string] => [old.trim(), replacement.trim()]),
  ];
}

/** Like an address, a phone number or an id, and unlike a word that other texts use too. */
const isTelling = (text: string): boolean => /\S@\S/.test(text) || (text.length >= 8 && /\d/.test(text));

/** The ways an app prints a result into its next request: compact, indented, and as Python does. */
export function printings(value: Json): string[] {
  const indented = JSON.stringify(value, null, 2);
  return [JSON.stringify(value), indented, indented.replace(/,\n */g, ", ").replace(/\n */g, "")];
}

export const parseStructure = (text: string): Json | undefined =>
  /^[[{]/.test(text) ? parseJson(text) : undefined;

// Smaller numbers, such as a count or a year, stand in other texts too.
const MIN_TELLING_NUMBER = 10_000;

export function findChanges(
  original: Json,
  sanitized: Json | undefined,
  { keysAreData, opaque }: Fields,
): Changes {
  const isApiBody = !keysAreData;
  const changes: Changes = { phrases: [], fields: [], objects: [] };
  const kept = new Set(leavesOf(sanitized).map(String));

  const compareTexts = (before: string, after: string): void => {
    const [inBefore, inAfter] = [parseStructure(before), parseStructure(after)];
    if (inBefore && inAfter) compare(inBefore, inAfter, "", false);
    else for (const phrase of changedPhrases(before, after)) changes.phrases.push(phrase);
    changes.phrases.push([before, after]);
  };

  /** Returns whether the two differ. */
  function compare(before: Json, after: Json | undefined, name: string, inApi: boolean): boolean {
    if (isObject(before) && isObject(after)) {
      const names = [...new Set([...Object.keys(before), ...Object.keys(after)])].filter((key) => {
        const value = before[key];
        return value === undefined ? after[key] !== undefined : compare(value, after[key], key, inApi);
      });
      const changed = names.find((key) => before[key] !== undefined) ?? Object.keys(before)[0];
      if (names.length && changed !== undefined && !inApi)
        changes.objects.push({ name: changed, before, after });
      return names.length > 0;
    }
    if (Array.isArray(before) && Array.isArray(after) && before.length === after.length)
      return before.filter((value, index) => compare(value, after[index], name, inApi)).length > 0;
    if (canonicalJson(before) === canonicalJson(after) && after !== undefined) return false;

    if (inApi) changes.fields.push({ name, before, after });
    // Ciphertext has no words, and comes back whole or not at all.
    if (inApi && opaque.has(name)) return true;
    if (typeof before === "string" && typeof after === "string") compareTexts(before, after);
    else if (typeof before === "number" && after != null && typeof after !== "object") {
      if (Math.abs(before) >= MIN_TELLING_NUMBER) changes.phrases.push([`${before}`, `${after}`]);
    } else if (!inApi) {
      for (const leaf of leavesOf(before).map(String))
        if (isTelling(leaf) && !kept.has(leaf)) changes.phrases.push([leaf, REDACTED]);
    }
    return true;
  }

  if (!compare(original, sanitized, "", isApiBody) || isApiBody || sanitized === undefined) return changes;
  const texts = (value: Json): string[] =>
    typeof value === "string" ? [value, value, value] : printings(value);
  const replacements = texts(sanitized);
  for (const [index, before] of texts(original).entries()) {
    const after = replacements[index] ?? "";
    changes.phrases.push([before, after]);
    // Too short for a phrase, a result is still known by its place in the next request.
    changes.fields.push({ name: TOOL_RESULT, before, after });
  }
  return changes;
}
