// What keeps the ids of tool calls, and the order in which their results came, out of a key.

import { getOrInsert } from "../core/collections.js";
import type { Json } from "../core/json/values.js";

/** Gives each distinct id the next number. */
export function numberer(prefix: string): (id: string) => string {
  const numbers = new Map<string, string>();
  return (id) => getOrInsert(numbers, id, () => `${prefix}#${numbers.size + 1}`);
}

/** Parallel tools finish in any order, so each run of neighbouring results is sorted by its calls. */
export function sortResults(items: Json[], callOf: (item: Json) => string | undefined): Json[] {
  const byCall = (first: Json, second: Json): number => {
    const [a = "", b = ""] = [callOf(first), callOf(second)];
    return a.length - b.length || (a < b ? -1 : Number(a > b));
  };
  const calls = items.map(callOf);
  const sorted = [...items];
  let start = 0;
  while (start < items.length) {
    let end = start;
    while (calls[end] !== undefined) end++;
    if (end - start > 1) {
      const results = items.slice(start, end).sort(byCall);
      for (const [offset, result] of results.entries()) sorted[start + offset] = result;
    }
    start = end + 1;
  }
  return sorted;
}
