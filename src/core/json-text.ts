import { type Json, parseJson } from "./json.js";
/** The index just past the JSON string that opens at `start`. */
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

/** The string values of a JSON text by position, so that one can change while every other byte stays. */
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

const INTEGER = /\d+(?![\d.eE])/y;
const NUMBER_REST = /[\d.eE+-]*/y;

/** What `JSON.parse` does not tell: how deep a text nests, and which integers it would round. */
export function surveyJson(text: string, maxDepth: number): { tooDeep: boolean; roundedIntegers: string[] } {
  const roundedIntegers: string[] = [];
  let depth = 0;
  for (let at = 0; at < text.length && depth <= maxDepth; at++) {
    const code = text.charCodeAt(at);
    if (code === 0x22) at = stringEnd(text, at) - 1;
    else if (code === 0x5b || code === 0x7b) depth++;
    else if (code === 0x5d || code === 0x7d) depth--;
    else if (code >= 0x30 && code <= 0x39) {
      INTEGER.lastIndex = NUMBER_REST.lastIndex = at;
      const digits = INTEGER.exec(text)?.[0];
      if (digits && !Number.isSafeInteger(Number(digits))) roundedIntegers.push(digits);
      NUMBER_REST.test(text);
      at = NUMBER_REST.lastIndex - 1;
    }
  }
  return { tooDeep: depth > maxDepth, roundedIntegers };
}

/** Whether a survey of the text behind `value` could find anything. It is several times quicker than the survey. */
export function needsSurvey(value: unknown, maxDepth: number): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (typeof value !== "object" || value === null) return false;
  if (maxDepth === 0) return true;
  if (Array.isArray(value)) return value.some((entry) => needsSurvey(entry, maxDepth - 1));
  for (const key in value)
    if (needsSurvey((value as Record<string, unknown>)[key], maxDepth - 1)) return true;
  return false;
}

export const MAX_JSON_DEPTH = 200;

/** The JSON that a model or a tool wrote. What nests too deeply to be walked counts as plain text. */
export function parseText(text: string): Json | undefined {
  const value = parseJson(text);
  return typeof value === "object" && surveyJson(text, MAX_JSON_DEPTH).tooDeep ? undefined : value;
}
