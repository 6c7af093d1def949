// What keeps the ids of tool calls, and the order in which their results came, out of a key.
import type { Json } from "../core/json/values.js";

/** Gives each distinct id the next number. */
export function numberer(prefix: string): (id: string) => string {
  const numbers = new Map<string, string>();
  return (id) => {
    let number = numbers.get(id);
    if (number === undefined) {
      number = `${prefix}#${numbers.size + 1}`;
      numbers.set(id, number);
    }
    return number;
  };
}

/** Parallel tools finish in any order, so each run of neighbouring results is sorted by its calls. */
export function sortResults(items: Json[], callOf: (item: Json) => string | undefined): Json[] {
  const sorted: Json[] = [];
  let results: [string, Json][] = [];
  const flush = (): void => {
    if (results.length > 1) results.sort(([a], [b]) => a.length - b.length || (a < b ? -1 : Number(a > b)));
    for (const [, result] of results) sorted.push(result);
    results = [];
  };
  for (const item of items) {
    const call = callOf(item);
    if (call !== undefined) results.push([call, item]);
    else {
      if (results.length) flush();
      sorted.push(item);
    }
  }
  flush();
  return sorted;
}
