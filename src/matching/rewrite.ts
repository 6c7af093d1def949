import { gatherDeltas } from "../protocol/deltas.js";
import { isEventStream, type RecordedResponse, splitLines } from "../protocol/exchange.js";
import { type Json, mapStrings, parseJson } from "../protocol/json.js";
import { stringValues } from "../protocol/json-text.js";
import { frameData, withData } from "../protocol/sse.js";
import type { Finder, Match } from "./search.js";

/** One search and replace. Secrets, variables and sanitized values are each one of these. */
export interface Rewriter {
  find: Finder;
  /** Called in text order. */
  replace(match: Match): string;
  /** Fields of the API's own structure to leave alone. */
  skips?: ReadonlySet<string>;
}

const MEDIA_FIELDS = new Set([
  "file_data",
  "b64_json",
  "partial_image_b64",
  "result",
  "data",
  "embedding",
  "audio",
  "base64",
  "delta",
]);

/** Ciphertext and media hold every short pattern by chance, and one changed byte ruins them. */
function isOpaque(field: string, text: string): boolean {
  if (field === "encrypted_content") return true;
  if (text.startsWith("data:")) return /^data:[^,\s]*;base64,\S*$/.test(text);
  return text.length >= 64 && MEDIA_FIELDS.has(field) && /^[A-Za-z0-9+/\\]*={0,2}$/.test(text);
}

/** A span of a text. One without a match is closed to matches. */
interface Span {
  start: number;
  end: number;
  match?: Match;
  /** How many JSON strings enclose it, and so how often its replacement is escaped. */
  depth: number;
}

const isJsonText = (text: string): boolean => /^\s*[[{"]/.test(text) && parseJson(text) !== undefined;

/** The earliest wins an overlap, then the longest, then the first listed. */
function withoutOverlaps(spans: Span[]): Span[] {
  let reached = 0;
  return spans
    .sort((a, b) => a.start - b.start || b.end - a.end)
    .filter((span) => {
      if (span.start < reached) return false;
      reached = span.end;
      return span.match !== undefined;
    });
}

/** Searches what the string values of a JSON text say, and gives positions in the text as written. */
function locateInValues(json: string, find: Finder, skips?: ReadonlySet<string>): Span[] {
  const spans: Span[] = [];
  for (const { start, end, field } of stringValues(json)) {
    const written = json.slice(start + 1, end - 1);
    if (isOpaque(field, written) || skips?.has(field)) {
      spans.push({ start, end, depth: 0 });
      continue;
    }
    let read = 0;
    let at = 0;
    const writtenOffset = (offset: number): number => {
      for (; read < offset; read++) at += written[at] !== "\\" ? 1 : written[at + 1] === "u" ? 6 : 2;
      return start + 1 + at;
    };
    for (const span of locate(written.includes("\\") ? JSON.parse(`"${written}"`) : written, find)) {
      spans.push({
        ...span,
        start: writtenOffset(span.start),
        end: writtenOffset(span.end),
        depth: span.depth + 1,
      });
    }
  }
  return spans;
}

/** Tool arguments and results are JSON inside a string, where escapes hide values and their boundaries. */
function locate(text: string, find: Finder): Span[] {
  const matches = find(text);
  if (matches.length === 0 && !text.includes("\\")) return [];
  const spans = matches.map((match) => ({ start: match.start, end: match.end, match, depth: 0 }));
  if (!isJsonText(text)) return withoutOverlaps(spans);
  return withoutOverlaps([
    ...locateInValues(text, find),
    ...spans.filter(({ start }) => text[start - 1] !== "\\"),
  ]);
}

function splice(text: string, spans: Span[], rewriter: Rewriter): string {
  let result = "";
  let copied = 0;
  for (const { start, end, match, depth } of spans) {
    let replacement = match ? rewriter.replace(match) : "";
    for (let level = 0; level < depth; level++) replacement = JSON.stringify(replacement).slice(1, -1);
    result += text.slice(copied, start) + replacement;
    copied = end;
  }
  return copied ? result + text.slice(copied) : text;
}

export const rewriteText = (text: string, rewriter: Rewriter): string =>
  splice(text, locate(text, rewriter.find), rewriter);

export function rewriteJson<T extends Json | undefined>(value: T, rewriter: Rewriter): T {
  if (value === undefined) return value;
  return mapStrings(value, (text, field) =>
    isOpaque(field, text) || rewriter.skips?.has(field) ? text : rewriteText(text, rewriter),
  ) as T;
}

/** In a reply only string values change, so its structure survives any pattern. */
function rewriteDocument(text: string, rewriter: Rewriter): string {
  if (!isJsonText(text)) return rewriteText(text, rewriter);
  return splice(text, withoutOverlaps(locateInValues(text, rewriter.find, rewriter.skips)), rewriter);
}

function rewriteFrame(frame: string, rewriter: Rewriter): string {
  const data = frameData(frame);
  return data ? withData(frame, rewriteDocument(data, rewriter)) : rewriteText(frame, rewriter);
}

/** Returns the same object when there is nothing to replace. */
export function rewriteResponse(response: RecordedResponse, rewriter: Rewriter): RecordedResponse {
  if (response.encoding) return response;
  const before = response.body.join("");
  let body: string[];
  if (isEventStream(response)) {
    const { frames, spread } = gatherDeltas(response.body);
    body = spread(frames.map((frame) => rewriteFrame(frame, rewriter)));
  } else {
    body = splitLines(rewriteDocument(before, rewriter));
  }
  return body.join("") === before ? response : { ...response, body };
}
