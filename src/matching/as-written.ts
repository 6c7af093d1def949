// What a request's text says and its parsed value does not, and the orders that a user waives.
import { groupBy, increment, mapValues } from "../core/collections.js";
import type { RecordedRequest } from "../core/http/exchange.js";
import { parsePath, updateAt } from "../core/json/paths.js";
import { hasReorderedNames, isUnsafeNumber, PROPERTIES } from "../core/json/text.js";
import { canonicalJson, isObject, type Json, type JsonObject, leavesOf, omit } from "../core/json/values.js";

// A mark travels with its value through normalising, `ignore` and `unordered`, and so ends up in that value's place.
const DIGITS = "\0digits";
const ORDER = "\0order";

function mapEntries(value: Json[] | JsonObject, change: (entry: Json, name: string) => Json): Json {
  if (Array.isArray(value)) return value.map((entry, index) => change(entry, `[${index}]`));
  return mapValues(value, (entry, name) => (entry === undefined ? entry : change(entry, name)));
}

/** Gives each rounded number its digits, in the order of the body. */
function digitsFor({ body, exactIntegers = [] }: RecordedRequest): (rounded: number) => string {
  const places = groupBy(leavesOf(body).filter(isUnsafeNumber), Math.abs);
  const candidates = groupBy(exactIntegers, Number);
  const used = new Map<number, number>();
  return (rounded) => {
    const size = Math.abs(rounded);
    const digits = candidates.get(size) ?? [];
    const index = increment(used, size) - 1;
    // Once `sanitize` has taken one out, the others' places are unknown, and all of them count.
    const isInStep = digits.length === (places.get(size)?.length ?? 0);
    return isInStep ? (digits[index] ?? "") : index === 0 ? digits.join(" ") : "";
  };
}

export function withMarks(request: RecordedRequest): RecordedRequest {
  const { body, exactIntegers, propertyOrders = [] } = request;
  if (body === undefined || (!exactIntegers && propertyOrders.length === 0)) return request;
  const digitsOf = digitsFor(request);
  let next = 0;
  const mark = (value: Json, name: string): Json => {
    if (isUnsafeNumber(value)) return { [DIGITS]: digitsOf(value), value };
    if (typeof value !== "object" || value === null) return value;
    const order = name === PROPERTIES && hasReorderedNames(value) ? propertyOrders[next++] : undefined;
    const marked = mapEntries(value, mark);
    const isSorted = order?.every((position, index) => position === index) ?? true;
    return isObject(marked) && !isSorted ? { ...marked, [ORDER]: order } : marked;
  };
  return { ...request, body: mark(body, "") };
}

export interface Unmarked {
  value: Json;
  /** By path. */
  integers: Map<string, { digits: string; rounded: number }>;
  orders: JsonObject;
}

export function withoutMarks(marked: Json): Unmarked {
  const integers: Unmarked["integers"] = new Map();
  const orders: JsonObject = {};
  const unmark = (value: Json, path: string): Json => {
    if (typeof value !== "object" || value === null) return value;
    if (isObject(value) && typeof value[DIGITS] === "string" && typeof value.value === "number") {
      if (value[DIGITS]) integers.set(path, { digits: value[DIGITS], rounded: value.value });
      return value.value;
    }
    if (isObject(value) && value[ORDER]) orders[path] = value[ORDER];
    const separator = path && isObject(value) ? "." : "";
    return mapEntries(isObject(value) ? omit(value, [ORDER]) : value, (entry, name) =>
      unmark(entry, path + separator + name),
    );
  };
  return { value: unmark(marked, ""), integers, orders };
}

function sorted(value: Json): Json {
  if (isObject(value))
    return Object.fromEntries(
      Object.keys(omit(value, [ORDER]))
        .sort()
        .map((name) => [name, value[name]]),
    );
  if (!Array.isArray(value)) return value;
  return value
    .map((entry) => ({ entry, text: canonicalJson(entry) }))
    .sort((a, b) => (a.text < b.text ? -1 : Number(a.text > b.text)))
    .map(({ entry }) => entry);
}

/** Sorts the lists and objects at these paths. Inner ones go first, since they decide the order of outer ones. */
export function withSorted(value: Json, paths: readonly string[]): Json {
  return paths
    .map(parsePath)
    .sort((a, b) => b.length - a.length)
    .reduce<Json>((rest, path) => updateAt(rest, path, sorted), value);
}
