import type { Dialect } from "../core/dialect.js";
import { stringEnd, stringValues } from "../core/json/text.js";
import { parseJson } from "../core/json/values.js";
import type { Finder, Match } from "./search.js";

/** A span of a text. One without a match is closed to matches. */
export interface Span {
  start: number;
  end: number;
  match?: Match;
  /** How many JSON strings enclose it, and so how often its replacement is escaped. */
  depth: number;
}

const MIN_MEDIA_LENGTH = 64;
const MAX_TOKEN_LENGTH = 2048;
const NOT_BASE64 = /[^A-Za-z0-9+/=]/;
const DATA_URL = /data:[\w.+/;=-]{0,200};base64,[\w+/=-]*/g;

/** What to look for, and in whose messages. Without a dialect no field is special. */
export interface Search {
  find: Finder;
  dialect?: Dialect;
}

/** Ciphertext and media hold every short pattern by chance, and one changed byte ruins them. */
function isOpaque(field: string, text: string, { find, dialect }: Search): boolean {
  if (!dialect) return false;
  const { opaque, media, mediaOrData } = dialect.text.fields;
  if (opaque.has(field)) return true;
  if (media.has(field)) return text.length >= MIN_MEDIA_LENGTH / 2 && isMedia(text, find);
  return mediaOrData.has(field) && text.length >= MIN_MEDIA_LENGTH && isMedia(text, find);
}

/** A token can look like base64 too, but then it is a match from end to end. */
const isMedia = (text: string, find: Finder): boolean =>
  !NOT_BASE64.test(text) &&
  (text.length > MAX_TOKEN_LENGTH || !find(text).some(({ value }) => value.length === text.length));

export const isJsonText = (text: string): boolean => /^\s*[[{"]/.test(text) && parseJson(text) !== undefined;

/** The earliest wins an overlap, then the longest, then the first listed. */
function withoutOverlaps(spans: Span[]): Span[] {
  let reached = 0;
  return spans
    .sort((a, b) => a.start - b.start || b.end - a.end)
    .filter((span) => {
      if (span.start < reached) return false;
      reached = span.end;
      return true;
    });
}

const OBJECT_UNDER_KEY = /"(\w+)"\s*:\s*\{/g;

function objectEnd(json: string, start: number): number {
  for (let at = start, depth = 0; at < json.length; at++) {
    if (json[at] === '"') at = stringEnd(json, at) - 1;
    else if (json[at] === "{") depth++;
    else if (json[at] === "}" && --depth === 0) return at;
  }
  return json.length;
}

/** Tells, for rising positions, whether one is in a tool's arguments. An `id` there is the app's, and not the server's. */
export function argumentsTest(json: string, dialect: Dialect | undefined): (position: number) => boolean {
  const starts = [...json.matchAll(OBJECT_UNDER_KEY)]
    .filter(([, name = ""]) => dialect?.text.fields.toolArguments.has(name))
    .map(({ 0: opening, index }) => index + opening.length - 1)
    .reverse();
  let end = 0;
  return (position) => {
    while ((starts.at(-1) ?? position) < position) {
      const start = starts.pop() ?? 0;
      if (start >= end) end = objectEnd(json, start);
    }
    return position < end;
  };
}

/** Searches what the string values of a JSON text say, and gives positions in the text as written. */
export function locateInValues(json: string, search: Search, skips?: ReadonlySet<string>): Span[] {
  const spans: Span[] = [];
  const isInArguments = skips?.size ? argumentsTest(json, search.dialect) : undefined;
  for (const { start, end, field } of stringValues(json)) {
    if (skips?.has(field) && !isInArguments?.(start)) continue;
    const written = json.slice(start + 1, end - 1);
    let read = 0;
    let at = 0;
    const writtenOffset = (offset: number): number => {
      for (; read < offset; read++) at += written[at] !== "\\" ? 1 : written[at + 1] === "u" ? 6 : 2;
      return start + 1 + at;
    };
    const isEscaped = written.includes("\\");
    for (const span of locate(isEscaped ? JSON.parse(`"${written}"`) : written, search, field)) {
      spans.push({
        match: span.match,
        start: isEscaped ? writtenOffset(span.start) : start + 1 + span.start,
        end: isEscaped ? writtenOffset(span.end) : start + 1 + span.end,
        depth: span.depth + 1,
      });
    }
  }
  return spans;
}

/** The matches in the string that `field` holds, in order and apart, with the closed spans among them. */
export function locate(text: string, search: Search, field = ""): Span[] {
  if (isOpaque(field, text, search)) return [{ start: 0, end: text.length, depth: 0 }];
  const media = text.includes(";base64,")
    ? [...text.matchAll(DATA_URL)].map(({ 0: url, index }) => ({
        start: index,
        end: index + url.length,
        depth: 0,
      }))
    : [];
  if (media[0]?.start === 0 && media[0].end === text.length) return media;
  const matches = search.find(text);
  if (matches.length === 0 && !text.includes("\\")) return media;
  const spans = matches.map((match) => ({ start: match.start, end: match.end, match, depth: 0 }));
  if (!isJsonText(text)) return withoutOverlaps([...media, ...spans]);

  // Tool arguments and results are JSON inside a string, where escapes hide values and their boundaries.
  const inValues = locateInValues(text, search);
  // Seen from outside, `token=\S+` would run on past its closing quote.
  const found = new Set(inValues.map(({ start, match }) => `${start} ${match?.name}`));
  return withoutOverlaps([
    ...inValues,
    ...spans.filter(({ start, match }) => text[start - 1] !== "\\" && !found.has(`${start} ${match.name}`)),
  ]);
}
