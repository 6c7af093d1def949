// JavaScript reads `20.0` as `20`, and puts names such as "2" first. In other languages both make a difference, and
// a tool's result goes into the next prompt as text.

import { PREFIX, parseLiterally } from "./text.js";
import { asObject, isObject, type Json } from "./values.js";

/**
 * How a value was written, where JavaScript would write it otherwise: a number's digits, or the order of an object's
 * members. A place is a list of positions, such as `/0/2`, so that no name or string of the value stands here.
 */
export type Spelling = Record<string, string | number[]>;

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

const spells = (digits: unknown, value: Json): digits is string =>
  typeof digits === "string" && JSON_NUMBER.test(digits) && Number(digits) === value;

const isOrderOf = (order: unknown, names: string[]): order is number[] =>
  Array.isArray(order) &&
  order.length === names.length &&
  order.toSorted((a, b) => a - b).every((position, index) => position === index);

/**
 * Finds how the member `name` of the JSON object `text` spells `value`. A part that has changed since gets no
 * spelling.
 */
export function spellingOf(value: Json | undefined, text: string, name: string): Spelling | undefined {
  const spelling: Spelling = {};
  const compare = (part: Json | undefined, literal: Json | undefined, place: string): void => {
    if (typeof part === "number" && spells(literal, part) && literal !== String(part))
      spelling[place] = literal;
    if (Array.isArray(part) && Array.isArray(literal))
      for (const [index, entry] of part.entries()) compare(entry, literal[index], `${place}/${index}`);
    if (!isObject(part) || !isObject(literal)) return;
    const names = Object.keys(part);
    const positions = new Map(names.map((each, index) => [PREFIX + each, index]));
    const order = Object.keys(literal).map((each) => positions.get(each) ?? -1);
    if (isOrderOf(order, names) && order.some((position, index) => position !== index))
      spelling[place] = order;
    for (const [index, each] of names.entries())
      compare(part[each], literal[PREFIX + each], `${place}/${index}`);
  };
  compare(value, asObject(parseLiterally(text))?.[PREFIX + name], "");
  return Object.keys(spelling).length > 0 ? spelling : undefined;
}

/** Writes a value as JSON, using those of the spellings that still fit it. */
export function spelled(value: Json, spelling: Spelling, place = ""): string {
  const own = spelling[place];
  if (Array.isArray(value))
    return `[${value.map((entry, index) => spelled(entry, spelling, `${place}/${index}`))}]`;
  if (!isObject(value)) return spells(own, value) ? own : JSON.stringify(value);
  const members = Object.entries(value).map(
    ([name, entry], index) =>
      `${JSON.stringify(name)}:${spelled(entry ?? null, spelling, `${place}/${index}`)}`,
  );
  return `{${isOrderOf(own, members) ? own.map((position) => members[position]) : members}}`;
}

/** Keeps only the spellings that still fit, so that the digits of a removed number are removed too. */
export const stillFitting = (spelling: Spelling | undefined, value: Json | undefined): Spelling | undefined =>
  spelling && spellingOf(value, `{"value":${spelled(value ?? null, spelling)}}`, "value");

/** Finds a number that may be an integer above 2^53, or that is written like `20.0`. */
const FRAGILE_NUMBER = /[:,[]\s*-?(\d{16}|\d+\.0\b)/;

/** Writes a value that was parsed from `text` and then edited, so that the numbers which remain keep their digits. */
export function reprinted(value: Json, text: string, indent?: number): string {
  const spelling = FRAGILE_NUMBER.test(text) && spellingOf(value, `{"value":${text}}`, "value");
  return spelling ? spelled(value, spelling) : JSON.stringify(value, null, indent);
}
