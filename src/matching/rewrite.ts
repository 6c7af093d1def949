import { gatherDeltas } from "../core/deltas.js";
import { isEventStream, type RecordedResponse, splitLines } from "../core/exchange.js";
import { type Json, type JsonObject, sortedKeys } from "../core/json.js";
import { stringValues } from "../core/json-text.js";
import { frameData, withData } from "../core/sse.js";
import { isJsonText, locate, locateInValues, type Span } from "./locate.js";
import type { Finder, Match } from "./search.js";

/** One search and replace. Secrets, variables and sanitized values are each one of these. */
export interface Rewriter {
  find: Finder;
  /** Called in text order. */
  replace(match: Match): string;
  /** A quick test that is false only when the text holds no match, however it is escaped. */
  mayMatch?: (text: string) => boolean;
  /** Fields of the API's own structure to leave alone. */
  skips?: ReadonlySet<string>;
  /** Also search the keys of objects. */
  inKeys?: boolean;
}

function splice(text: string, spans: Span[], rewriter: Rewriter): string {
  let result = "";
  let copied = 0;
  for (const { start, end, match, depth } of spans) {
    if (!match) continue;
    let replacement = rewriter.replace(match);
    for (let level = 0; level < depth; level++) replacement = JSON.stringify(replacement).slice(1, -1);
    result += text.slice(copied, start) + replacement;
    copied = end;
  }
  return copied ? result + text.slice(copied) : text;
}

/** `field` is the nearest key above the text, if it came from JSON. */
export function rewriteText(text: string, rewriter: Rewriter, field = ""): string {
  if (field === "encrypted_content" || rewriter.skips?.has(field) || rewriter.mayMatch?.(text) === false)
    return text;
  return splice(text, locate(text, rewriter.find, field), rewriter);
}

/** Two keys can become one, and neither entry may be lost. */
function renameKeys(object: JsonObject, names: Map<string, string>): JsonObject {
  const renamed = new Map<string, Json | undefined>();
  for (const [key, value] of Object.entries(object)) {
    const name = names.get(key) ?? key;
    renamed.set(renamed.has(name) ? `${name} ${renamed.size + 1}` : name, value);
  }
  return Object.fromEntries(renamed);
}

/** Keys are visited in sorted order, so that their order on the wire never matters. Unchanged parts are shared. */
function rewriteValue(value: Json, rewriter: Rewriter, field: string): Json {
  if (typeof value === "string") return rewriteText(value, rewriter, field);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    const entries = value.map((entry) => rewriteValue(entry, rewriter, field));
    return entries.every((entry, index) => entry === value[index]) ? value : entries;
  }
  let result = value;
  let names: Map<string, string> | undefined;
  for (const key of sortedKeys(value)) {
    const name = rewriter.inKeys ? rewriteText(key, rewriter) : key;
    if (name !== key) names = (names ?? new Map<string, string>()).set(key, name);
    const entry = value[key];
    const rewritten = entry === undefined ? entry : rewriteValue(entry, rewriter, key);
    if (rewritten === entry) continue;
    if (result === value) result = { ...value };
    result[key] = rewritten;
  }
  return names ? renameKeys(result, names) : result;
}

/** Nearly every request holds no secret, and this tells without sorting or copying anything. */
function someText(value: Json | undefined, test: (text: string) => boolean): boolean {
  if (typeof value === "string") return test(value);
  if (typeof value !== "object" || value === null) return false;
  if (Array.isArray(value)) return value.some((entry) => someText(entry, test));
  for (const key in value) {
    const isBlob = key === "encrypted_content" && typeof value[key] === "string";
    if (!isBlob && (test(key) || someText(value[key], test))) return true;
  }
  return false;
}

export function rewriteJson<T extends Json | undefined>(value: T, rewriter: Rewriter): T {
  if (value === undefined || (rewriter.mayMatch && !someText(value, rewriter.mayMatch))) return value;
  return rewriteValue(value, rewriter, "") as T;
}

function rewriteKeys(json: string, rewriter: Rewriter): string {
  let result = "";
  let copied = 0;
  const copyUpTo = (end: number): string =>
    json.slice(copied, end).replace(/"(?:[^"\\]|\\.)*"/g, (key) => {
      const name: string = JSON.parse(key);
      const rewritten = rewriteText(name, rewriter);
      return rewritten === name ? key : JSON.stringify(rewritten);
    });
  // Every string between two values is a key.
  for (const { start, end } of stringValues(json)) {
    result += copyUpTo(start) + json.slice(start, end);
    copied = end;
  }
  return result + copyUpTo(json.length);
}

/** In a reply only strings change, so its structure survives any pattern. */
function rewriteDocument(text: string, rewriter: Rewriter): string {
  if (rewriter.mayMatch?.(text) === false) return text;
  if (!isJsonText(text)) return rewriteText(text, rewriter);
  const rewritten = splice(text, locateInValues(text, rewriter.find, rewriter.skips), rewriter);
  return rewriter.inKeys ? rewriteKeys(rewritten, rewriter) : rewritten;
}

const AUDIO_DELTA = /"type":\s*"[\w.]*audio\.delta"/;

function rewriteFrame(frame: string, rewriter: Rewriter): string {
  if (rewriter.mayMatch?.(frame) === false || AUDIO_DELTA.test(frame)) return frame;
  const data = frameData(frame);
  return data ? withData(frame, rewriteDocument(data, rewriter)) : rewriteText(frame, rewriter);
}

/** Returns the same object when there is nothing to replace. */
export function rewriteResponse(response: RecordedResponse, rewriter: Rewriter): RecordedResponse {
  if (response.encoding) return response;
  if (!isEventStream(response)) {
    const before = response.body.join("");
    const after = rewriteDocument(before, rewriter);
    return after === before ? response : { ...response, body: splitLines(after) };
  }
  const { frames, spread } = gatherDeltas(response.body);
  const edited = frames.map((frame) => rewriteFrame(frame, rewriter));
  return edited.every((frame, index) => frame === frames[index])
    ? response
    : { ...response, body: spread(edited) };
}
