import { deltaAt } from "../../core/deltas.js";
import type { Delta, ReplyOutcome } from "../../core/dialect.js";
import {
  isEventStream,
  isTransientStatus,
  type RecordedResponse,
  responseBytes,
  splitLines,
} from "../../core/exchange.js";
import {
  asNumber,
  asObject,
  asObjects,
  asString,
  type Json,
  type JsonObject,
  parseJson,
} from "../../core/json.js";
import { eventsOf, frameData, frameEvent, splitFrames, withData } from "../../core/sse.js";

const ITEM_DONE = "response.output_item.done";
const TERMINAL_TYPE =
  /^(error|response\.(completed|incomplete|failed|cancelled|error)|speech\.audio\.done|transcript\.text\.done|image_(generation|edit)\.completed)$/;

// Spares parsing the deltas, which are nearly all of a stream.
const MAY_BE_TERMINAL = /error|completed|incomplete|failed|cancelled|\.done/;

export const isTerminalEvent = (event: JsonObject): boolean => TERMINAL_TYPE.test(asString(event.type) ?? "");

export function holdsTerminalEvent(frame: string): boolean {
  const event = MAY_BE_TERMINAL.test(frame) ? frameEvent(frame) : undefined;
  return event !== undefined && isTerminalEvent(event);
}

export const isDoneFrame = (frame: string): boolean =>
  frame.includes("[DONE]") && frameData(frame).trim() === "[DONE]";

/** The HTTP status that an error inside a stream stands for, where it tells. */
export function statusOfEvent(event: JsonObject): number | undefined {
  const error = asObject(event.error) ?? asObject(asObject(event.response)?.error) ?? event;
  if (error.code === "rate_limit_exceeded" || error.code === "insufficient_quota") return 429;
  if (event.type !== "error" && !event.error) return undefined;
  return (
    asNumber(event.status) ??
    (error.code === "server_error" || error.type === "server_error" ? 500 : undefined)
  );
}

/** Judges a reply by its status, by the errors among its last events, and by whether its stream has an end. */
export function judgeReply(
  response: RecordedResponse,
  endsStream?: (frame: string) => boolean,
): ReplyOutcome {
  if (isTransientStatus(response.status)) return "transient";
  if (!isEventStream(response)) return "answer";
  const frames = response.encoding ? splitFrames(responseBytes(response).toString()) : response.body;
  if (endsStream && response.status < 400 && !frames.findLast(endsStream)) return "cut";
  const status = eventsOf(frames.slice(-3)).map(statusOfEvent).findLast(Boolean);
  return status && isTransientStatus(status) ? "transient" : "answer";
}

/** The texts in an event whose type ends in `.delta`. */
export function typedDeltas(event: JsonObject): Delta[] {
  const type = asString(event.type) ?? "";
  if (!type.endsWith(".delta") || type.endsWith("audio.delta")) return [];
  const { item_id, output_index, content_index, summary_index, command_index } = event;
  const place = [type, item_id, output_index, content_index, summary_index, command_index];
  return [
    ...deltaAt(event, "delta", place),
    ...["stdout", "stderr"].flatMap((field) => deltaAt(asObject(event.delta), field, place)),
  ];
}

export const isAudioDelta = (frame: string): boolean => /"type":\s*"[\w.]*audio\.delta"/.test(frame);

/** Log probabilities spell the text out token by token. */
export function withoutLogprobs(response: RecordedResponse): RecordedResponse {
  const strip = (text: string): string => {
    if (!/"logprobs":\s*(\{|\[\s*\{)/.test(text)) return text;
    const drop = (key: string, value: Json): Json =>
      key !== "logprobs" ? value : Array.isArray(value) ? [] : null;
    return JSON.stringify(parseJson(text), drop) ?? text;
  };
  const body = isEventStream(response)
    ? response.body.map((frame) => withData(frame, strip(frameData(frame))))
    : splitLines(strip(response.body.join("")));
  return { ...response, body };
}

/** Each item as the event that ended it had it, which is the form that clients send back. */
export function doneItems(response: RecordedResponse): JsonObject[] {
  const frames = isEventStream(response) ? response.body.filter((frame) => frame.includes(ITEM_DONE)) : [];
  return asObjects(eventsOf(frames).map(({ type, item }) => type === ITEM_DONE && item));
}
