import { hash } from "node:crypto";
import { groupBy } from "../core/collections.js";
import { isUnsafeNumber, parseText, stringEnd } from "../core/json/text.js";
import { type Json, mapStrings } from "../core/json/values.js";
import { formatBytes } from "./format.js";

const BLOB = /(?<![\w+/=-])(?:data:[^,\s]{0,100},)?[\w+/=-]{800}[\w+/=-]*/g;

/** The hash tells apart two blobs of one size. */
const abridged = (blob: string): string =>
  `${blob.slice(0, 48)}… (${formatBytes(blob.length)}, sha256 ${hash("sha256", blob).slice(0, 8)})`;

/** Images and encrypted reasoning would bury what a person came to read. */
export const withoutBlobs = (text: string): string => text.replace(BLOB, abridged);

function* tokensOf(json: string): Generator<string> {
  const start = /\[\s*\]|\{\s*\}|["[\]{},:]|[^\s"[\]{},:]+/g;
  for (let found = start.exec(json); found; found = start.exec(json)) {
    if (found[0] === '"') start.lastIndex = stringEnd(json, found.index);
    yield json.slice(found.index, start.lastIndex);
  }
}

const isNumber = (token: string): boolean => /^-?\d/.test(token);

/** Indents a JSON text. Parsing it would round long numbers, turn `19.90` into `19.9`, and reorder some names. */
function indented(json: string, spell = (number: string): string => number): string {
  let shown = "";
  let margin = "\n";
  for (const token of tokensOf(json)) {
    if (token === "{" || token === "[") margin += "  ";
    if (token === "}" || token === "]") {
      margin = margin.slice(0, -2);
      shown += margin + token;
    } else if (token === "{" || token === "[" || token === ",") shown += token + margin;
    else if (token === ":") shown += ": ";
    else if (token.startsWith('"')) shown += JSON.stringify(withoutBlobs(JSON.parse(token)));
    else shown += isNumber(token) ? spell(token) : token.replace(/\s/g, "");
  }
  return shown;
}

/** A text that is JSON, laid out for reading, with its numbers as they were written. */
export const shownText = (text: string): string | undefined =>
  parseText(text) === undefined ? undefined : indented(text);

export const numbersIn = (json: string): string[] => [...tokensOf(json)].filter(isNumber);

/** `written` has the value's numbers as they were before it was parsed, in order. */
export function shownJson(value: Json | undefined, written: string[] = []): string {
  if (value === undefined) return "";
  if (written.length === 0) return JSON.stringify(mapStrings(value, withoutBlobs), null, 2);
  const byValue = new Map(
    Array.from(
      groupBy(written, (digits) => Math.abs(Number(digits))),
      ([size, all]) => [size, { all, isOneWay: new Set(all).size === 1 }],
    ),
  );
  return indented(JSON.stringify(value), (number) => {
    const size = Math.abs(Number(number));
    const { all = [], isOneWay } = byValue.get(size) ?? {};
    // Long integers that parse alike are told apart by their order.
    const digits = isOneWay ? all[0] : isUnsafeNumber(size) && all.shift();
    return digits ? number.replace(/\d.*/, digits.replace(/^-/, "")) : number;
  });
}
