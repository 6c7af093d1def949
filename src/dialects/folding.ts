// Makes of a streamed reply the one object that a plain call would have got.
import type { Reader } from "../core/dialect.js";
import { isEventStream } from "../core/http/exchange.js";
import { eventsOf } from "../core/http/sse.js";
import { asList, asObject, asString, isObject, type JsonObject, parseJson } from "../core/json/values.js";

/** Builds a dialect's `fold`. Frames that match `skipped` are not parsed. */
export const folding =
  (foldEvents: (events: JsonObject[]) => JsonObject | undefined, skipped?: RegExp): Reader["fold"] =>
  (response) => {
    const { encoding, body } = response;
    if (encoding) return undefined;
    if (!isEventStream(response)) return asObject(parseJson(body.join("")));
    return foldEvents(eventsOf(body.filter((frame) => !skipped?.test(frame))));
  };

/**
 * Adds a piece of a stream to what has come before it, at any depth. The texts and lists in the fields that match
 * `growing` run on from piece to piece. Of any other field the last value counts.
 */
export function grown(before: JsonObject, piece: JsonObject, growing: RegExp): JsonObject {
  const sum = { ...before, ...piece };
  for (const [field, more] of Object.entries(piece)) {
    const sofar = before[field];
    if (isObject(sofar) && isObject(more)) sum[field] = grown(sofar, more, growing);
    if (!growing.test(field)) continue;
    if (typeof sofar === "string") sum[field] = sofar + (asString(more) ?? "");
    if (Array.isArray(sofar)) sum[field] = [...sofar, ...asList(more)];
  }
  return sum;
}
