// Reads off what a request has in the places where a recording has placeholders.
import { unescape as decoded } from "node:querystring";
import {
  hasGeneratedPart,
  isDistinctive,
  isOneWordOrNumber,
  looksLikeId,
  looksLikePassphrase,
  looksRandom,
} from "../core/credentials.js";
import type { Json, JsonObject } from "../core/json/values.js";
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

/** What kind of value a secret is. Ids and words are everyday text too, so their length is a part of their form. */
function formOf(value: string): string | undefined {
  const plain = decoded(value);
  if (/^[\w+/=.~-]+$/.test(plain) && looksRandom(plain))
    return looksLikeId(plain) ? `id ${plain.length}` : "token";
  if (/\s/.test(value)) return undefined;
  if (looksLikePassphrase(value)) return `words ${value.length}`;
  if (!isDistinctive(plain)) return undefined;
  return `${isOneWordOrNumber(plain) ? "words" : "password"} ${plain.length}`;
}

/** Tells whether a machine that does not know this secret can still match a recording that hides it. */
export const canBeGuessed = (value: string): boolean => formOf(value) !== undefined;

/** The forms of the secrets behind a recording's placeholders. Words count only if a variable or the config holds them. */
export function formsOf(values: readonly string[], knows: (value: string) => boolean): string[] {
  const forms = values.flatMap((value) => {
    const form = formOf(value);
    const isKnown = knows(value) || knows(decoded(value));
    return form && (isKnown || !/^(words|password)/.test(form)) ? form : [];
  });
  return [...new Set(forms)].sort();
}

/** An unknown value must have a recorded secret's form, or an edited prompt could pass for a new password. */
export function hasRecordedForm(value: string, recorded: readonly string[] | undefined): boolean {
  const form = formOf(value);
  if (form === undefined) return false;
  if (form === "token") return true;
  if (recorded) return recorded.includes(form);
  // No form is stored for a URL, nor for what `rekey` redacted.
  return form.startsWith("id") || (form.startsWith("password") && hasGeneratedPart(decoded(value)));
}
