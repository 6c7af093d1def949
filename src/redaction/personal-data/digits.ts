import { hash } from "node:crypto";

export const digitsOf = (text: string): string => text.replace(/\D/g, "");

/**
 * A few digits that depend on the value alone, so that replicas agree without sharing a key. They are far too few to
 * lead back to it: whoever tries every possible value finds a great many that fit.
 */
export function shortHash(value: string, length: number): string {
  const number = Number.parseInt(hash("sha256", value).slice(0, 12), 16);
  return String(number % 10 ** length).padStart(length, "0");
}

/** Replaces the last digits of a number, and keeps its spaces, dashes and brackets. */
export function withLastDigits(written: string, digits: string): string {
  let at = digits.length - digitsOf(written).length;
  return written.replace(/\d/g, (digit) => digits[at++] ?? digit);
}

/** Digits that carry on a word, a decimal or an id such as `ORD-…` are no number of their own. An escape is no word. */
export const NUMBER_STARTS = String.raw`(?=[\d(])(?:(?<![\w+])(?<!\w-)(?<!\d[./])|(?<=\\[nrt]|%20))`;
export const NUMBER_ENDS = String.raw`(?!\w|-\w|\.\d)`;

/** What stands between a word or a field's name and the number that it names, also in JSON. */
export const BEFORE_VALUE = String.raw`[\s\\"':=.#[]{1,9}`;

/** How many numbers a finder remembers from earlier texts. */
export const REMEMBERED_NUMBERS = 10_000;
