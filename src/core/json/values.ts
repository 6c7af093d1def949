export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json | undefined };

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

// Wire data is loose, so these read a field as the expected type or as nothing.
export const asObject = (value: unknown): JsonObject | undefined => (isObject(value) ? value : undefined);
export const asObjects = (value: unknown): JsonObject[] =>
  Array.isArray(value) ? value.filter(isObject) : [];
/** For a field that holds either a list or a single entry. */
export const asList = (value: Json | undefined): Json[] =>
  Array.isArray(value) ? value : value == null ? [] : [value];

export const asString = (value: unknown): string | undefined =>
  typeof value === "string" ? value : undefined;
export const asNumber = (value: unknown): number | undefined =>
  typeof value === "number" ? value : undefined;

const camelCase = (name: string): string => name.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase());

/** Gives an object's fields in camel case, for a format that allows snake case too. Any other value has no fields. */
export const fieldsOf = (value: Json | undefined): JsonObject =>
  isObject(value)
    ? Object.fromEntries(Object.entries(value).map(([name, entry]) => [camelCase(name), entry]))
    : {};

/** Returns `undefined` when the text is not JSON. */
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

/** A field may be named `constructor`, which every object inherits. */
export const ownField = <T>(object: Readonly<Record<string, T>> | undefined, key: string): T | undefined =>
  object && Object.hasOwn(object, key) ? object[key] : undefined;

/** Whether `canonicalJson` would write both alike. It copies nothing, and ends at the first difference. */
export function isSameJson(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((entry, at) => isSameJson(entry, b[at]));
  if (!isObject(a) || !isObject(b)) return false;
  for (const key in a) if (!isSameJson(a[key], ownField(b, key))) return false;
  for (const key in b) if (b[key] !== undefined && ownField(a, key) === undefined) return false;
  return true;
}

export function omit(object: JsonObject, keys: readonly string[]): JsonObject {
  if (!keys.some((key) => key in object)) return object;
  // Assigning `__proto__` would not make a field of it.
  if (Object.hasOwn(object, "__proto__"))
    return Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));
  const rest: JsonObject = {};
  for (const key in object) if (!keys.includes(key)) rest[key] = object[key];
  return rest;
}

/** The strings, numbers, booleans and nulls in a value. */
export function leavesOf(value: Json | undefined): (Json | undefined)[] {
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(leavesOf) : [value];
}

export const stringsOf = (value: Json | undefined): string[] =>
  leavesOf(value).filter((leaf) => typeof leaf === "string");

/** Renames an object's keys. When two get the same name, the second is numbered, so that no entry is lost. */
function renameKeys(object: JsonObject, names: Map<string, string>): JsonObject {
  const renamed = new Map<string, Json | undefined>();
  for (const [key, value] of Object.entries(object)) {
    const name = names.get(key) ?? key;
    renamed.set(renamed.has(name) ? `${name} ${renamed.size + 1}` : name, value);
  }
  return Object.fromEntries(renamed);
}

/**
 * Maps every string, and with `changeKey` every key. It visits keys in sorted order, so that the order on the wire
 * never matters. `field` is the nearest key above the string.
 * It is empty in an object under one of `dataFields`, whose keys are the app's. Parts that do not change are shared, not copied.
 */
export function mapStrings(
  value: Json,
  change: (text: string, field: string) => string,
  changeKey?: (key: string) => string,
  dataFields?: ReadonlySet<string>,
  field = "",
): Json {
  if (typeof value === "string") return change(value, field);
  if (typeof value !== "object" || value === null) return value;
  if (dataFields?.has(field) && isObject(value))
    return mapStrings(value, (text) => change(text, ""), changeKey);
  if (Array.isArray(value)) {
    const entries = value.map((entry) => mapStrings(entry, change, changeKey, dataFields, field));
    return entries.every((entry, index) => entry === value[index]) ? value : entries;
  }
  let result = value;
  let names: Map<string, string> | undefined;
  for (const key of Object.keys(value).sort()) {
    const name = changeKey?.(key) ?? key;
    if (name !== key) names = (names ?? new Map<string, string>()).set(key, name);
    const entry = value[key];
    const mapped = entry === undefined ? entry : mapStrings(entry, change, changeKey, dataFields, key);
    if (mapped === entry) continue;
    if (result === value) result = { ...value };
    result[key] = mapped;
  }
  return names ? renameKeys(result, names) : result;
}

/** Whether any key or string passes the test, but for strings under a `skipped` key. It sorts and copies nothing. */
export function someString(
  value: Json | undefined,
  test: (text: string) => boolean,
  skipped?: ReadonlySet<string>,
): boolean {
  if (typeof value === "string") return test(value);
  if (typeof value !== "object" || value === null) return false;
  if (Array.isArray(value)) return value.some((entry) => someString(entry, test, skipped));
  for (const key in value) {
    const entry = value[key];
    if (typeof entry !== "string") {
      if (test(key) || someString(entry, test, skipped)) return true;
    } else if (!skipped?.has(key) && (test(key) || test(entry))) return true;
  }
  return false;
}
