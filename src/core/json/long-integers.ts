// JavaScript rounds integers above 2^53, and the ids that a model passes to a tool may be that long.
import { isUnsafeNumber, parseText, replaceSpans, tokensIn } from "./text.js";
import { type Json, mapStrings } from "./values.js";

const LONG_DIGITS = /(?<!["\d])\d{16}/;

const isLong = (token: string): boolean => /^-?\d+$/.test(token) && isUnsafeNumber(Number(token));

/** Reads JSON as `parseText` does, but keeps a long integer as a string of its digits and an `n`. */
export function parseWithLongIntegers(text: string): Json | undefined {
  const value = parseText(text);
  if (value === undefined || !LONG_DIGITS.test(text)) return value;
  return JSON.parse(
    replaceSpans(text, tokensIn(text), ({ value }) => (isLong(value) ? `"${value}n"` : value)),
  );
}

/** Writes the marked integers in a report or a JSON text as the numbers that they were. */
export const withPlainIntegers = (text: string): string => text.replace(/(?<!\\)"(-?\d{16,})n"(?!:)/g, "$1");

/** Writes the marked integers as numbers also in the JSON texts that a JSON text holds, such as a tool's arguments. */
export const withPlainIntegersWithin = (text: string): string =>
  text.replace(/(?<!\\)(\\*)"(-?\d{16,})n\1"(?!:)/g, "$2");

/** Gives each marked integer as a string of its digits. */
export const withIntegersAsText = (value: Json): Json =>
  mapStrings(value, (text) => text.replace(/^(-?\d{16,})n$/, "$1"));

/** Writes a value from `parseWithLongIntegers` as JSON, with its integers as they were. */
export const writeWithLongIntegers = (value: Json): string => withPlainIntegers(JSON.stringify(value));
