import type { Delta } from "../../core/dialect.js";
import { isEventStream, type RecordedResponse } from "../../core/http/exchange.js";
import { eventsOf, frameEvent } from "../../core/http/sse.js";
import { asObject, asObjects, asString, type Json, type JsonObject, omit } from "../../core/json/values.js";
import { parsedArguments } from "../../core/reply-writer.js";
import { deltaAt } from "../../core/streamed-text.js";
import { blockDeltas, endsMessage, foldMessage } from "../anthropic/stream.js";
import { grown } from "../folding.js";
import { eventName, exceptionIn, readable } from "./frames.js";

const EVENTS = [
  "messageStart",
  "contentBlockStart",
  "contentBlockDelta",
  "contentBlockStop",
  "messageStop",
  "metadata",
];

/** Under `invoke`, Nova sends the events of Converse, each under its name. */
export const converseEvent = (event: JsonObject): JsonObject =>
  EVENTS.map((name) => asObject(event[name])).find(Boolean) ?? event;

export function eventDeltas(event: JsonObject): Delta[] {
  if (event.type !== undefined) return blockDeltas(event);
  const { delta, contentBlockIndex } = converseEvent(event);
  const holder = asObject(delta);
  return [
    ...deltaAt(holder, "text", contentBlockIndex),
    ...deltaAt(asObject(holder?.reasoningContent), "text", "reasoning", contentBlockIndex),
    ...deltaAt(asObject(holder?.toolUse), "input", contentBlockIndex),
  ];
}

/** Whichever the model is, Bedrock adds these metrics to the last event of an `invoke` stream. */
const LAST_CHUNK = '"amazon-bedrock-invocationMetrics"';

export const endsStream = (frame: string): boolean =>
  eventName(frame) === "metadata" ||
  frame.includes(LAST_CHUNK) ||
  endsMessage(frame) ||
  Boolean(exceptionIn(frame));

const EVERY_FIELD = /^/;

/** Gives a delta the shape of the block that it belongs to. */
function asBlock({ toolResult, citation, ...delta }: JsonObject): JsonObject {
  if (toolResult) return { toolResult: { content: toolResult } };
  return citation ? { citations: [citation] } : delta;
}

/** Gives a block that was put together from deltas the shape that it has in a plain reply. */
function finished(block: JsonObject): JsonObject {
  const { text, citations } = block;
  const [call, reasoning] = [asObject(block.toolUse), asObject(block.reasoningContent)];
  if (call) return { toolUse: { ...call, input: parsedArguments(asString(call.input)) } };
  if (reasoning && !reasoning.redactedContent) return { reasoningContent: { reasoningText: reasoning } };
  return citations ? { citationsContent: { content: [{ text }], citations } } : block;
}

function foldConverse(events: JsonObject[]): JsonObject {
  const blocks = new Map<Json | undefined, JsonObject>();
  let facts: JsonObject = {};
  for (const { contentBlockIndex, start, delta, ...event } of events.map(converseEvent)) {
    const added = asObject(start) ?? (asObject(delta) && asBlock(asObject(delta) ?? {}));
    if (added) blocks.set(contentBlockIndex, grown(blocks.get(contentBlockIndex) ?? {}, added, EVERY_FIELD));
    facts = { ...facts, ...omit(event, ["p"]) };
  }
  const { role, ...rest } = facts;
  if (role === undefined) return rest;
  return { output: { message: { role, content: [...blocks.values()].map(finished) } }, ...rest };
}

export const isClaudes = (reply: JsonObject | undefined): boolean => typeof reply?.type === "string";

export function foldReply(given: RecordedResponse): JsonObject | undefined {
  const response = readable(given);
  if (response.encoding || !isEventStream(response)) return foldMessage(response);
  const events = eventsOf(response.body.filter((frame) => !exceptionIn(frame)));
  const reply = isClaudes(events[0]) ? foldMessage(response) : foldConverse(events);
  const failed = response.body.find(exceptionIn);
  if (!failed) return reply;
  const type = exceptionIn(failed);
  return { ...reply, error: { type, message: frameEvent(failed)?.message ?? type } };
}

export const holdsException = (response: RecordedResponse): boolean =>
  isEventStream(response) && response.body.some(exceptionIn);

export const contentOf = (reply: JsonObject): JsonObject[] =>
  asObjects(asObject(asObject(reply.output)?.message)?.content);
