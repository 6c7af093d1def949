import type { Json } from "../core/json/values.js";

function kindOf(value: unknown): string {
  if (typeof value === "number" || value === undefined) return String(value);
  const kind = typeof value === "object" ? (value?.constructor?.name ?? "object") : typeof value;
  return `${/^[aeio]/i.test(kind) ? "an" : "a"} ${kind}`;
}

const MAX_DEPTH = 190;

/** Judged by the length of the prototype chain, since a test runner may give the app another realm's `Object`. */
function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Says where a value would not come back from JSON as it went in, or nothing when it would. */
export function findNonJson(value: unknown, path: string, ancestors: unknown[] = []): string | undefined {
  if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value))
    return undefined;
  if (ancestors.includes(value)) return `${path} is a circular reference`;
  if (ancestors.length > MAX_DEPTH) return `it nests deeper than ${MAX_DEPTH} levels`;
  let entries: [string, unknown][];
  if (Array.isArray(value)) entries = Array.from(value, (entry, index) => [`${path}[${index}]`, entry]);
  else if (isPlainObject(value))
    entries = Object.entries(value).flatMap(([key, entry]) =>
      entry === undefined ? [] : [[`${path}.${key}`, entry]],
    );
  else return `${path} is ${kindOf(value)}`;
  const inside = [...ancestors, value];
  for (const [entryPath, entry] of entries) {
    const found = findNonJson(entry, entryPath, inside);
    if (found) return found;
  }
  return undefined;
}

/** For values that `findNonJson` accepts. Unlike `structuredClone` it reads through a framework's proxies. */
export const copyJson = (value: unknown): Json | undefined =>
  value === undefined ? undefined : JSON.parse(JSON.stringify(value));
