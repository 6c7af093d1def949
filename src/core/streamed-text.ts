// A stream splits a text across its events, which hides a secret or a variable from a search. This file joins such
// texts, and splits them again once they have been edited.

import { groupBy } from "./collections.js";
import { commonEnds } from "./common-ends.js";
import type { Delta, Dialect } from "./dialect.js";
import { isEventStream, isStream, type RecordedResponse, splitLines } from "./http/exchange.js";
import { frameData, withData } from "./http/sse.js";
import { reprinted } from "./json/spelling.js";
import { MAX_JSON_DEPTH, parseText } from "./json/text.js";
import { asString, isObject, type Json, type JsonObject, parseJson } from "./json/values.js";

/** Describes `holder[field]` as a delta, if it is a text. `place` tells that text from the others in its stream. */
export function deltaAt(holder: JsonObject | undefined, field: string, ...place: unknown[]): Delta[] {
  return typeof holder?.[field] === "string" ? [{ channel: [field, ...place].join(), holder, field }] : [];
}

/** One piece of a split text, with the position of its event in the stream. */
type Piece = Delta & { event: number };

/** The pieces of each text, in order, by channel. */
type Texts = Map<string, Piece[]>;

interface Events {
  values: Json[];
  /** Returns the body with the events at these positions written anew. */
  print(changed: ReadonlySet<number>): string[];
}

/** Parses a stream of SSE frames, of JSON lines, or of one JSON list that arrives entry by entry. */
function eventsIn(response: RecordedResponse): Events | undefined {
  const { body } = response;
  if (isEventStream(response)) {
    const data = body.map(frameData);
    const values = data.map((text) => (/^\s*[[{"]/.test(text) ? parseJson(text) : undefined) ?? text);
    const printed = (index: number, value = values[index] ?? null): string =>
      typeof value === "string" && !data[index]?.startsWith('"')
        ? value
        : reprinted(value, data[index] ?? "");
    return {
      values,
      print: (changed) => body.map((frame, at) => (changed.has(at) ? withData(frame, printed(at)) : frame)),
    };
  }
  const list = /^\s*\[\s*\{/.test(body.slice(0, 3).join("")) && parseText(body.join(""));
  if (Array.isArray(list))
    return { values: list, print: () => splitLines(reprinted(list, body.join(""), 2)) };
  if (body.length < 2 || !isObject(parseJson(body[0] ?? ""))) return undefined;
  const values = body.map((line) => parseText(line) ?? null);
  return {
    values,
    print: (changed) =>
      body.map((line, at) => (changed.has(at) ? `${reprinted(values[at] ?? null, line)}\n` : line)),
  };
}

/** Finds the pieces that the dialect knows of. It knows only those in SSE frames and JSON lines. */
function deltasIn({ values }: Events, response: RecordedResponse, dialect: Dialect): Piece[] {
  if (!isStream(response)) return [];
  return values.flatMap((value, event) =>
    isObject(value) ? dialect.text.deltas(value).map((delta) => ({ ...delta, event })) : [],
  );
}

const TELLS_APART = /(^|_)(type|id|index)$/;
/** An event whose type ends like this repeats a whole text. */
const IS_WHOLE = /[._](done|completed)$/;

const marksOf = (holder: JsonObject): string =>
  Object.keys(holder)
    .filter((name) => TELLS_APART.test(name) && typeof holder[name] !== "object")
    .map((name) => holder[name])
    .join();

/**
 * Finds the strings that recur at one path, which may be a text that is split in a way that no dialect knows of.
 * Ids and indexes may tell two texts apart or merely count events. So each string is listed twice: first in a series
 * that heeds them, and after all those in a series that does not.
 */
function recurringIn(
  { values }: Events,
  deltas: Piece[],
  response: RecordedResponse,
  dialect: Dialect,
): Piece[][] {
  const deltasByEvent = groupBy(deltas, ({ event }) => event);
  const pieces: (Piece & { marks: string })[] = [];
  for (const [event, root] of values.entries()) {
    if (isObject(root) && typeof root.type === "string" && IS_WHOLE.test(root.type)) continue;
    if (dialect.text.isMediaFrame?.(response.body[event] ?? "")) continue;
    const visit = (
      parent: Json[] | JsonObject,
      field: string,
      path: string,
      marks: string,
      depth: number,
    ): void => {
      const holder = parent as JsonObject;
      const value = holder[field];
      if (typeof value === "string") {
        if (TELLS_APART.test(field) || dialect.text.fields.opaque.has(field)) return;
        if (deltasByEvent.get(event)?.some((delta) => delta.holder === holder && delta.field === field))
          return;
        pieces.push({ event, holder, field, channel: path, marks });
      } else if (typeof value === "object" && value !== null && depth < MAX_JSON_DEPTH) {
        const within = isObject(value) ? `${marks} ${marksOf(value)}` : marks;
        for (const name of Object.keys(value)) visit(value, name, `${path}.${name}`, within, depth + 1);
      }
    };
    visit(values, String(event), "", "", 0);
  }
  const narrow = groupBy(pieces, ({ channel, marks }) => channel + marks);
  const wide = groupBy(pieces, ({ channel }) => channel);
  return [...narrow.values(), ...wide.values()].filter((series) => series.length > 1);
}

/** Finds the texts that a stream may have split. */
function textsIn(
  events: Events,
  response: RecordedResponse,
  dialect: Dialect,
  withRecurring: boolean,
): { known: Texts; recurring: Texts } {
  const deltas = deltasIn(events, response, dialect);
  const series = withRecurring ? recurringIn(events, deltas, response, dialect) : [];
  return {
    known: groupBy(deltas, ({ channel }) => channel),
    // A series is named by its position, since an edit may change its path. If an edit regroups the series, no name
    // is found again, and the texts stay whole.
    recurring: new Map(series.map((pieces, index) => [`${index} of ${series.length}`, pieces])),
  };
}

const read = (pieces: Piece[]): string[] => pieces.map(({ holder, field }) => asString(holder[field]) ?? "");

function write(pieces: Piece[], texts: string[]): void {
  for (const [index, { holder, field }] of pieces.entries()) holder[field] = texts[index] ?? "";
}

const positionsOf = (pieces: Piece[]): Set<number> => new Set(pieces.map(({ event }) => event));

/** Tells whether each event repeats the text so far, in which case nothing is split. */
const areSnapshots = (texts: string[]): boolean =>
  texts.every((text, index) => text.startsWith(texts[index - 1] ?? "")) && (texts[0]?.length ?? 0) > 0;

/** Cuts `text` as `pieces` were cut, so that pieces before and after the change stay as they were. */
function cutLike(pieces: string[], text: string): string[] {
  const old = pieces.join("");
  if (old === text) return pieces;
  const { suffix } = commonEnds(old, text);
  let oldEnd = 0;
  let end = 0;
  return pieces.map((piece) => {
    const start = end;
    oldEnd += piece.length;
    end =
      oldEnd >= old.length - suffix
        ? oldEnd + text.length - old.length
        : Math.min(oldEnd, text.length - suffix);
    if (/[\ud800-\udbff]/.test(text[end - 1] ?? "")) end++;
    end = Math.max(start, end);
    return text.slice(start, end);
  });
}

export interface GatheredText {
  /** The body with each text whole in its first piece, and its other pieces empty. */
  body: string[];
  /** Splits the texts of an edited body again as the stream had split them. */
  spread(edited: string[]): string[];
}

/**
 * Joins the dialect's deltas, and any other series of strings for which `isWanted` holds.
 * A reply with nothing to join passes through unchanged.
 */
export function gatherText(
  response: RecordedResponse,
  dialect: Dialect,
  isWanted?: (texts: string[]) => boolean,
): GatheredText {
  const unchanged: GatheredText = { body: response.body, spread: (edited) => edited };
  const events = eventsIn(response);
  if (!events) return unchanged;
  const { known, recurring } = textsIn(events, response, dialect, isWanted !== undefined);
  const cuts = new Map<string, string[]>();
  const joined = new Set<Piece>();
  const join = (name: string, pieces: Piece[]): void => {
    const texts = read(pieces);
    cuts.set(name, texts);
    write(pieces, [texts.join("")]);
    for (const piece of pieces) joined.add(piece);
  };
  for (const [name, pieces] of recurring) {
    if (pieces.some((piece) => joined.has(piece))) continue;
    const texts = read(pieces);
    if (!areSnapshots(texts) && isWanted?.(texts)) join(name, pieces);
  }
  const withRecurring = positionsOf([...joined]);
  for (const [name, pieces] of known) join(name, pieces);
  if (joined.size === 0) return unchanged;
  const body = events.print(positionsOf([...joined]));

  const spread = (edited: string[]): string[] => {
    if (edited.length === body.length && edited.every((frame, at) => frame === body[at]))
      return response.body;
    const editedResponse = { ...response, body: edited };
    const again = eventsIn(editedResponse);
    if (!again) return edited;
    const found = textsIn(again, editedResponse, dialect, withRecurring.size > 0);
    for (const [name, pieces] of [...found.known, ...found.recurring]) {
      const texts = cuts.get(name);
      if (texts?.length === pieces.length) write(pieces, cutLike(texts, read(pieces).join("")));
    }
    const withDeltas = positionsOf([...found.known.values()].flat());
    // Printing can change a frame's spacing, so a frame of deltas that says the same as before gets its bytes back.
    // The events of a recurring series stay as printed, which is how recordings have always stored them.
    const unedited = eventsIn(response)?.print(positionsOf([...known.values()].flat()));
    const asSent = new Map(unedited?.map((frame, at) => [frame, response.body[at]]));
    return again
      .print(new Set([...withDeltas, ...withRecurring]))
      .map((frame, at) =>
        withRecurring.has(at) || !isStream(response) ? frame : (asSent.get(frame) ?? frame),
      );
  };
  return { body, spread };
}
