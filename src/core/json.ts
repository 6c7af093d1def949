export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json | undefined };

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

// Wire data is loose, so these read a field as the expected type or as nothing.
export const asObject = (value: unknown): JsonObject | undefined => (isObject(value) ? value : undefined);
export const asObjects = (value: unknown): JsonObject[] =>
  Array.isArray(value) ? value.filter(isObject) : [];
export const asString = (value: unknown): string | undefined =>
  typeof value === "string" ? value : undefined;
export const asNumber = (value: unknown): number | undefined =>
  typeof value === "number" ? value : undefined;

/** The value, or `undefined` when the text is not JSON. */
export function parseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Compact JSON with sorted keys. Keys are hashed from this text, so it is part of the format. */
export function canonicalJson(value: Json | undefined): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "null";
  let text = "";
  if (Array.isArray(value)) {
    for (const entry of value) text += `${text && ","}${canonicalJson(entry)}`;
    return `[${text}]`;
  }
  for (const key of Object.keys(value).sort()) {
    const entry = value[key];
    if (entry !== undefined) text += `${text && ","}${JSON.stringify(key)}:${canonicalJson(entry)}`;
  }
  return `{${text}}`;
}

export function omit(object: JsonObject, keys: readonly string[]): JsonObject {
  if (!keys.some((key) => key in object)) return object;
  return Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));
}

/**
 * Maps every string, visiting keys in sorted order so that the order on the wire never matters.
 * `field` is the nearest key above the string. Parts that do not change are shared, not copied.
 */
export function mapStrings(value: Json, change: (text: string, field: string) => string, field = ""): Json {
  if (typeof value === "string") return change(value, field);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    const mapped = value.map((entry) => mapStrings(entry, change, field));
    return mapped.every((entry, index) => entry === value[index]) ? value : mapped;
  }
  let copy: JsonObject | undefined;
  for (const key of Object.keys(value).sort()) {
    const entry = value[key];
    const mapped = entry === undefined ? entry : mapStrings(entry, change, key);
    if (mapped === entry) continue;
    copy ??= { ...value };
    copy[key] = mapped;
  }
  return copy ?? value;
}

export function stringsOf(value: Json | undefined): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsOf) : [];
}

const FEW = 12;

/** The same order as `sort()`, which is several times slower on the few keys that most objects have. */
export function sortedKeys(object: object): string[] {
  const keys = Object.keys(object);
  if (keys.length > FEW) return keys.sort();
  for (let next = 1; next < keys.length; next++) {
    const key = keys[next] as string;
    let at = next;
    for (; at > 0 && (keys[at - 1] as string) > key; at--) keys[at] = keys[at - 1] as string;
    keys[at] = key;
  }
  return keys;
}
