// Reads off what a request has in the places where a recording has placeholders.
import { looksLikePassphrase, looksRandom, MIN_SECRET_LENGTH } from "../core/credentials.js";
import { type Json, type JsonObject, someString } from "../core/json.js";
import { isPlaceholder, mayHoldPlaceholder, PLACEHOLDER } from "../matching/placeholders.js";

/** A string with placeholders: where it is, and the texts around them. */
export interface Blanks {
  path: string[];
  around: string[];
}

export function blanksIn(value: Json | undefined, path: string[] = []): Blanks[] {
  if (typeof value === "string")
    return mayHoldPlaceholder(value) && PLACEHOLDER.test(value)
      ? [{ path, around: value.split(PLACEHOLDER) }]
      : [];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([name, entry]) => blanksIn(entry, [...path, name]));
}

function fill([first = "", ...rest]: string[], text: string): string[] | undefined {
  if (!text.startsWith(first)) return undefined;
  const values: string[] = [];
  let at = first.length;
  for (const [index, next] of rest.entries()) {
    const end = index === rest.length - 1 ? text.length - next.length : text.indexOf(next, at + 1);
    if (end <= at || !text.startsWith(next, end)) return undefined;
    values.push(text.slice(at, end));
    at = end + next.length;
  }
  return values;
}

/** The values that `request` has in the blanks, or nothing when it does not fit around them. */
export function valuesIn(blanks: readonly Blanks[], request: Json | undefined): string[] | undefined {
  const values = new Set<string>();
  for (const { path, around } of blanks) {
    const text = path.reduce((value, name) => (value as JsonObject | undefined)?.[name], request);
    const found = typeof text === "string" && fill(around, text);
    if (!found) return undefined;
    for (const value of found) if (!isPlaceholder(value)) values.add(value);
  }
  return [...values];
}

const isToken = (value: string): boolean => /^[\w+/=.~-]+$/.test(value) && looksRandom(value);

export const isPassphrase = (value: string): boolean =>
  !isToken(value) && !/\s/.test(value) && looksLikePassphrase(value);

/** Words may stand in only for words, or an edited prompt could pass for a new password. */
export const mayStandIn = (value: string, forPassphrase: boolean): boolean =>
  isToken(value) || (forPassphrase && isPassphrase(value));

const LONG_WORD = new RegExp(`\\S{${MIN_SECRET_LENGTH}}`);

/** False when nothing in the value is long enough to be a secret. */
export const mayHoldSecret = (value: Json | undefined): boolean =>
  someString(value, (text) => LONG_WORD.test(text));
