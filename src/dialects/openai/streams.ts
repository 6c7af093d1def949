import type { Delta } from "../../core/dialect.js";
import {
  editDocuments,
  isEventStream,
  isJsonLines,
  type RecordedRequest,
  type RecordedResponse,
} from "../../core/http/exchange.js";
import { eventsOf, frameData, frameEvent, frameName } from "../../core/http/sse.js";
import { reprinted } from "../../core/json/spelling.js";
import {
  asNumber,
  asObject,
  asObjects,
  asString,
  type Json,
  type JsonObject,
  parseJson,
} from "../../core/json/values.js";
import { deltaAt } from "../../core/streamed-text.js";
import { errorIn } from "../outcome.js";

const ITEM_DONE = "response.output_item.done";
const TERMINAL_TYPE =
  /^(error|response\.(completed|incomplete|failed|cancelled|error)|speech\.audio\.done|transcript\.text\.done|image_(generation|edit)\.completed|agent\.session\.(idle|failed|expired|budget_reached))$/;

// Spares parsing the deltas, which are nearly all of a stream.
const MAY_BE_TERMINAL = /error|completed|incomplete|failed|cancelled|\.done|idle|expired|budget/;

export const isTerminalEvent = (event: JsonObject): boolean => TERMINAL_TYPE.test(asString(event.type) ?? "");

export function holdsTerminalEvent(frame: string): boolean {
  const event = MAY_BE_TERMINAL.test(frame) ? frameEvent(frame) : undefined;
  return event !== undefined && isTerminalEvent(event);
}

export const isDoneFrame = (frame: string): boolean =>
  frame.includes("[DONE]") && frameData(frame).trim() === "[DONE]";

export const endsStream = (frame: string): boolean => isDoneFrame(frame) || holdsTerminalEvent(frame);

/** Some compatible servers send no `[DONE]`. Then every choice must have its finish, and the usage that was asked for. */
function choicesAreWhole(chunks: JsonObject[], request: RecordedRequest | undefined): boolean {
  const { n, stream_options } = asObject(request?.body) ?? {};
  const choices = chunks.flatMap((chunk) => asObjects(chunk.choices));
  const indexes = (some: JsonObject[]): number => new Set(some.map(({ index }) => index ?? 0)).size;
  const finished = indexes(choices.filter(({ finish_reason }) => finish_reason));
  const lacksUsage = asObject(stream_options)?.include_usage && !chunks.some(({ usage }) => usage);
  return finished >= Math.max(indexes(choices), asNumber(n) ?? 1) && !lacksUsage;
}

/** Some compatible servers give no reason for a finish, but end with the usage. */
function choicesHaveEnded(chunks: JsonObject[]): boolean {
  if (!chunks.some(({ choices }) => Array.isArray(choices))) return true;
  if (chunks.at(-1)?.usage || choicesAreWhole(chunks, undefined)) return true;
  return chunks.some((chunk) => errorIn(chunk));
}

/** An agent session's stream stands open. It is whole whenever a turn has been, and the session has come to rest. */
function sessionIsAtRest(events: JsonObject[]): boolean {
  const lastTurn = events.findLastIndex(({ type }) => asString(type)?.startsWith("agent.session.turn."));
  const ends = events.slice(lastTurn + 1).filter(isTerminalEvent);
  return ends.some(({ type }) => lastTurn >= 0 || type !== "agent.session.idle");
}

const isFinished = (frame = ""): boolean => /(\r\n|\n|\r(?!\n))(\r\n|\n|\r)$/.test(frame.slice(-4));

/** Tells the kind of stream by its events. With `mayJustStop`, one of no known kind needs only to end between events. */
export function isWholeStream(frames: string[], request?: RecordedRequest, mayJustStop = false): boolean {
  const kindOf = (frame: string): string => asString(frameEvent(frame)?.type) ?? frameName(frame) ?? "";
  const first = frames.find(frameData);
  if (first === undefined || isDoneFrame(first)) return false;
  const kind = kindOf(first);
  if (kind.startsWith("agent.")) return sessionIsAtRest(eventsOf(frames));
  // A gateway may close a broken stream with [DONE], so that alone proves nothing.
  if (kind.startsWith("response.")) return frames.findLast(holdsTerminalEvent) !== undefined;
  const end = frames.findLast(endsStream);
  if (end) return !isDoneFrame(end) || choicesHaveEnded(eventsOf(frames));
  if (!isFinished(frames.at(-1))) return false;
  const events = eventsOf(frames);
  if (events.some(({ choices }) => Array.isArray(choices))) return choicesAreWhole(events, request);
  return mayJustStop || events.some((event) => errorIn(event));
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
  const drop = (key: string, value: Json): Json =>
    key !== "logprobs" ? value : Array.isArray(value) ? [] : null;
  const body = editDocuments(response, (text) => {
    if (!/"logprobs":\s*(\{|\[\s*\{)/.test(text) || parseJson(text) === undefined) return text;
    return reprinted(JSON.parse(text, drop), text) + (isJsonLines(response) ? "\n" : "");
  });
  return { ...response, body };
}

/** Each item as the event that ended it had it, which is the form that clients send back. */
export function doneItems(response: RecordedResponse): JsonObject[] {
  const frames = isEventStream(response) ? response.body.filter((frame) => frame.includes(ITEM_DONE)) : [];
  return asObjects(eventsOf(frames).map(({ type, item }) => type === ITEM_DONE && item));
}
