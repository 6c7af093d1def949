// JavaScript rounds integers above 2^53, and the ids that a model passes to a tool may be that long.
import { isUnsafeNumber, parseText, stringEnd } from "./text.js";
import type { Json } from "./values.js";

const LONG_DIGITS = /\d{16}/;

/** Reads JSON as `parseText` does, but keeps a long integer as a string of its digits and an `n`. */
export function parseWithLongIntegers(text: string): Json | undefined {
  const value = parseText(text);
  if (value === undefined || !LONG_DIGITS.test(text)) return value;
  const tokens = /"|-?\d[\d.eE+-]*/g;
  let [marked, copied] = ["", 0];
  for (let found = tokens.exec(text); found; found = tokens.exec(text)) {
    const [token] = found;
    if (token === '"') tokens.lastIndex = stringEnd(text, found.index);
    else if (/^-?\d+$/.test(token) && isUnsafeNumber(Number(token))) {
      marked += `${text.slice(copied, found.index)}"${token}n"`;
      copied = tokens.lastIndex;
    }
  }
  return JSON.parse(marked + text.slice(copied));
}

/** Writes a value from `parseWithLongIntegers` as JSON, with its integers as they were. */
export const writeWithLongIntegers = (value: Json): string =>
  JSON.stringify(value).replace(/(?<!\\)"(-?\d{16,})n"(?!:)/g, "$1");
