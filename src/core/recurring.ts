// Texts that are split across a stream's events in a way that no dialect knows of.
import { cutLike } from "./deltas.js";
import type { Dialect } from "./dialect.js";
import { isEventStream, type RecordedResponse, splitLines } from "./http/exchange.js";
import { frameData, withData } from "./http/sse.js";
import { parseText } from "./json/text.js";
import { isObject, type Json, type JsonObject, parseJson } from "./json/values.js";

interface Piece {
  event: number;
  read(): string;
  write(text: string): void;
}

interface Events {
  values: Json[];
  /** The body, with these events written anew. */
  body(changed: ReadonlySet<number>): string[];
}

/** A stream of frames, of JSON lines, or one JSON list that arrives entry by entry. */
function eventsIn(response: RecordedResponse, body: readonly string[]): Events | undefined {
  if (isEventStream(response)) {
    const data = body.map(frameData);
    const values = data.map((text) => (/^\s*[[{"]/.test(text) ? parseText(text) : undefined) ?? text);
    const printed = (index: number, value = values[index]): string =>
      typeof value === "string" && !data[index]?.startsWith('"') ? value : JSON.stringify(value);
    return {
      values,
      body: (changed) => body.map((frame, at) => (changed.has(at) ? withData(frame, printed(at)) : frame)),
    };
  }
  const list = /^\s*\[\s*\{/.test(body.slice(0, 3).join("")) && parseText(body.join(""));
  if (Array.isArray(list)) return { values: list, body: () => splitLines(JSON.stringify(list, null, 2)) };
  if (body.length < 2 || !isObject(parseJson(body[0] ?? ""))) return undefined;
  const values = body.map((line) => parseText(line) ?? null);
  return {
    values,
    body: (changed) => body.map((line, at) => (changed.has(at) ? `${JSON.stringify(values[at])}\n` : line)),
  };
}

const TELLS_APART = /(^|_)(type|id|index)$/;
/** An event of such a kind repeats a whole text. */
const IS_WHOLE = /[._](done|completed)$/;

const marksOf = (holder: JsonObject): string =>
  Object.keys(holder)
    .filter((name) => TELLS_APART.test(name) && typeof holder[name] !== "object")
    .map((name) => holder[name])
    .join();

/**
 * The strings that recur at one path, but for the dialect's own deltas. Ids and indexes may tell two texts apart
 * or merely count events, so each string is in one series that heeds them and, after all those, in one that does not.
 */
function seriesIn(values: Json[], response: RecordedResponse, dialect: Dialect): Piece[][] {
  const [narrow, wide] = [new Map<string, Piece[]>(), new Map<string, Piece[]>()];
  const add = (series: Map<string, Piece[]>, name: string, piece: Piece): void => {
    if (!series.get(name)?.push(piece)) series.set(name, [piece]);
  };
  for (const [event, root] of values.entries()) {
    if (isObject(root) && typeof root.type === "string" && IS_WHOLE.test(root.type)) continue;
    if (dialect.text.isMediaFrame?.(response.body[event] ?? "")) continue;
    // Only in frames are the dialect's deltas gathered already.
    const known = isEventStream(response) && isObject(root) ? dialect.text.deltas(root) : [];
    const visit = (parent: Json[] | JsonObject, field: string, path: string, marks: string): void => {
      const holder = parent as JsonObject;
      const value = holder[field];
      if (typeof value === "string") {
        if (TELLS_APART.test(field) || dialect.text.fields.opaque.has(field)) return;
        if (known.some((delta) => delta.holder === holder && delta.field === field)) return;
        const write = (text: string): void => void Object.assign(holder, { [field]: text });
        const piece = { event, read: () => holder[field] as string, write };
        add(narrow, path + marks, piece);
        add(wide, path, piece);
      } else if (typeof value === "object" && value !== null) {
        const within = isObject(value) ? `${marks} ${marksOf(value)}` : marks;
        for (const name of Object.keys(value)) visit(value, name, `${path}.${name}`, within);
      }
    };
    visit(values, String(event), "", "");
  }
  return [...narrow.values(), ...wide.values()].filter((pieces) => pieces.length > 1);
}

/** Events that each repeat the text so far split nothing. */
const areSnapshots = (texts: string[]): boolean =>
  texts.every((text, index) => text.startsWith(texts[index - 1] ?? "")) && (texts[0]?.length ?? 0) > 0;

/**
 * Makes each series for which `isWanted` holds whole in its first event. `spread` deals an edited body's texts out again.
 * Nothing when there is no such series.
 */
export function gatherRecurring(
  response: RecordedResponse,
  dialect: Dialect,
  isWanted: (texts: string[]) => boolean,
): { body: string[]; spread(edited: readonly string[]): string[] } | undefined {
  const events = eventsIn(response, response.body);
  if (!events) return undefined;
  const all = seriesIn(events.values, response, dialect);
  const cuts = new Map<number, string[]>();
  const taken = new Set<Piece>();
  for (const [number, pieces] of all.entries()) {
    if (pieces.some((piece) => taken.has(piece))) continue;
    const texts = pieces.map((piece) => piece.read());
    if (areSnapshots(texts) || !isWanted(texts)) continue;
    cuts.set(number, texts);
    for (const [index, piece] of pieces.entries()) {
      piece.write(index === 0 ? texts.join("") : "");
      taken.add(piece);
    }
  }
  if (cuts.size === 0) return undefined;
  const changed = new Set([...taken].map(({ event }) => event));
  const spread = (edited: readonly string[]): string[] => {
    const again = eventsIn(response, edited);
    const series = again ? seriesIn(again.values, response, dialect) : [];
    // An edit of a key or an id can regroup them. The texts are then right, and stay whole.
    if (!again || series.length !== all.length) return [...edited];
    for (const [number, texts] of cuts) {
      const pieces = series[number] ?? [];
      if (pieces.length !== texts.length) continue;
      const cut = cutLike(texts, pieces.map((piece) => piece.read()).join(""));
      for (const [index, piece] of pieces.entries()) piece.write(cut[index] ?? "");
    }
    return again.body(changed);
  };
  return { body: events.body(changed), spread };
}
