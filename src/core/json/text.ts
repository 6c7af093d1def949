import { asObject, isObject, type Json, parseJson } from "./values.js";
/** Returns the index just past the JSON string that opens at `start`. */
export function stringEnd(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); quote !== -1; quote = text.indexOf('"', quote + 1)) {
    let slashes = 0;
    while (text.charCodeAt(quote - slashes - 1) === 0x5c) slashes++;
    if (slashes % 2 === 0) return quote + 1;
  }
  return text.length;
}

export interface StringToken {
  /** Bounds of the token, quotes included. */
  start: number;
  end: number;
  /** The last key before this value. */
  field: string;
}

const COLON_NEXT = /\s*:/y;

/** Lists the positions of a JSON text's string values, so that one can change while every other byte stays. */
export function* stringValues(text: string): Generator<StringToken> {
  let field = "";
  for (let start = text.indexOf('"'); start !== -1; ) {
    const end = stringEnd(text, start);
    COLON_NEXT.lastIndex = end;
    if (COLON_NEXT.test(text)) field = text.slice(start + 1, end - 1);
    else yield { start, end, field };
    start = text.indexOf('"', end);
  }
}

/** A key, a string or a number of a JSON text. */
interface Token {
  kind: "key" | "string" | "number";
  /** As it is written, quotes and escapes included. */
  value: string;
  start: number;
  end: number;
}

export function* tokensIn(json: string): Generator<Token> {
  const next = /"|-?\d[\d.eE+-]*/g;
  for (let found = next.exec(json); found; found = next.exec(json)) {
    let kind: Token["kind"] = "number";
    if (found[0] === '"') {
      next.lastIndex = COLON_NEXT.lastIndex = stringEnd(json, found.index);
      kind = COLON_NEXT.test(json) ? "key" : "string";
    }
    yield { kind, value: json.slice(found.index, next.lastIndex), start: found.index, end: next.lastIndex };
  }
}

/** Replaces the spans, which are in order and apart. One for which `replace` gives nothing stays as it is. */
export function replaceSpans<Span extends { start: number; end: number }>(
  text: string,
  spans: Iterable<Span>,
  replace: (span: Span) => string | undefined,
): string {
  let result = "";
  let copied = 0;
  for (const span of spans) {
    const replacement = replace(span);
    if (replacement === undefined) continue;
    result += text.slice(copied, span.start) + replacement;
    copied = span.end;
  }
  return result + text.slice(copied);
}

/** Whether a text nests deeper than `maxDepth`, found without parsing it. */
export function nestsDeeper(text: string, maxDepth: number): boolean {
  let depth = 0;
  for (let at = 0; at < text.length && depth <= maxDepth; at++) {
    const code = text.charCodeAt(at);
    if (code === 0x22) at = stringEnd(text, at) - 1;
    else if (code === 0x5b || code === 0x7b) depth++;
    else if (code === 0x5d || code === 0x7d) depth--;
  }
  return depth > maxDepth;
}

export const isUnsafeNumber = (value: unknown): value is number =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;

/** The keyword under which a JSON Schema lists an object's properties. */
export const PROPERTIES = "properties";

/** JavaScript puts names such as `"2"` first and in rising order, however they were written. */
export function hasReorderedNames(value: unknown): boolean {
  for (const first in asObject(value)) return /^\d+$/.test(first) && Object.keys(value as object).length > 1;
  return false;
}

export function hasNumberedProperties(value: Json | undefined): boolean {
  if (typeof value !== "object" || value === null) return false;
  return hasReorderedNames(asObject(value)?.[PROPERTIES]) || Object.values(value).some(hasNumberedProperties);
}

export const PREFIX = "_";

/** Parses a text so that nothing is lost: each name has a prefix, and each number is a string of its digits. */
export function parseLiterally(text: string): Json {
  const literal = replaceSpans(text, tokensIn(text), ({ kind, value }) =>
    kind === "number" ? `"${value}"` : `"${PREFIX}${value.slice(1)}`,
  );
  return JSON.parse(literal);
}

/** Finds the large integers and the orders of properties that parsing `text` into `value` lost. */
export function lostInParsing(
  text: string,
  value: Json,
): { exactIntegers?: string[]; propertyOrders?: number[][] } {
  const integers: string[] = [];
  const orders: number[][] = [];
  const compare = (parsed: Json | undefined, literal: Json | undefined, name?: string): void => {
    if (isUnsafeNumber(parsed) && /^-?\d+$/.test(`${literal}`)) integers.push(`${literal}`.replace("-", ""));
    if (Array.isArray(parsed) && Array.isArray(literal))
      for (const [index, entry] of parsed.entries()) compare(entry, literal[index]);
    if (!isObject(parsed) || !isObject(literal)) return;
    if (name === PROPERTIES && hasReorderedNames(parsed)) {
      const positions = new Map(Object.keys(parsed).map((key, index) => [PREFIX + key, index]));
      orders.push(Object.keys(literal).map((key) => positions.get(key) ?? -1));
    }
    for (const key in parsed) compare(parsed[key], literal[PREFIX + key], key);
  };
  compare(value, parseLiterally(text));
  const isReordered = orders.some((order) => order.some((position, index) => position !== index));
  return {
    ...(integers.length > 0 && { exactIntegers: integers }),
    ...(isReordered && { propertyOrders: orders }),
  };
}

/**
 * Tells whether the text that `value` was parsed from needs a closer look: it may nest too deep, or parsing may have
 * lost something. Walking the value is quicker than scanning the text.
 */
export function needsSurvey(value: unknown, maxDepth: number): boolean {
  if (typeof value !== "object" || value === null) return isUnsafeNumber(value);
  if (maxDepth === 0) return true;
  // Most entries are strings, and in code that is not yet optimised a call for each would be most of the work.
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++)
      if (typeof value[index] !== "string" && needsSurvey(value[index], maxDepth - 1)) return true;
    return false;
  }
  for (const key in value) {
    const entry = (value as Record<string, unknown>)[key];
    if (typeof entry === "string") continue;
    if (needsSurvey(entry, maxDepth - 1) || (key === PROPERTIES && hasReorderedNames(entry))) return true;
  }
  return false;
}

export const MAX_JSON_DEPTH = 200;

/** Parses the JSON that a model or a tool wrote. JSON that nests too deeply to be walked counts as plain text. */
export function parseText(text: string): Json | undefined {
  const value = parseJson(text);
  return typeof value === "object" && nestsDeeper(text, MAX_JSON_DEPTH) ? undefined : value;
}
