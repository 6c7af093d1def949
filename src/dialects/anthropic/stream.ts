import { withoutNulls } from "../../core/collections.js";
import type { Delta } from "../../core/dialect.js";
import { frameEvent } from "../../core/http/sse.js";
import { asObject, asObjects, asString, type Json, type JsonObject, omit } from "../../core/json/values.js";
import { parsedArguments } from "../../core/reply-writer.js";
import { deltaAt } from "../../core/streamed-text.js";
import { folding, grown } from "../folding.js";

export function blockDeltas(event: JsonObject): Delta[] {
  const holder = asObject(event.delta ?? event.content_block);
  return [
    ...["text", "thinking", "partial_json"].flatMap((field) => deltaAt(holder, field, event.index)),
    ...deltaAt(event, "completion"),
  ];
}

export function endsMessage(frame: string): boolean {
  const event = /message_stop|error|"completion"/.test(frame) ? frameEvent(frame) : undefined;
  // The older text completions end with the event that has a reason.
  return event?.type === "message_stop" || event?.type === "error" || Boolean(event?.stop_reason);
}

/** A signature or a compaction comes whole. */
const GROWING = /^(text|thinking|partial_json|citations|completion)$/;

const withDelta = (block: JsonObject, { type: _type, citation, ...delta }: JsonObject): JsonObject =>
  grown(block, citation ? { citations: [citation] } : delta, GROWING);

function withInput({ partial_json, ...block }: JsonObject): JsonObject {
  const text = asString(partial_json);
  return text ? { ...block, input: parsedArguments(text) } : block;
}

function foldEvents(events: JsonObject[]): JsonObject | undefined {
  let message: JsonObject | undefined;
  const blocks = new Map<Json | undefined, JsonObject>();
  for (const { type, index, ...event } of events) {
    const delta = asObject(event.delta) ?? {};
    if (type === "message_start") {
      message = asObject(event.message);
      for (const [at, block] of asObjects(message?.content).entries()) blocks.set(at, block);
    } else if (type === "content_block_start") {
      const block = asObject(event.content_block) ?? {};
      blocks.set(index, block);
      // The stream began under the name of the model that has now declined.
      if (block.type === "fallback") message = { ...message, model: asObject(block.to)?.model };
    } else if (type === "content_block_delta") blocks.set(index, withDelta(blocks.get(index) ?? {}, delta));
    else if (type === "content_block_stop" && event.incomplete) blocks.delete(index);
    else if (type === "message_delta") {
      // The counts are totals so far, and null stands for one that has not changed.
      const usage = { ...asObject(message?.usage), ...withoutNulls(asObject(event.usage) ?? {}) };
      message = { ...message, ...delta, ...withoutNulls(omit(event, ["delta"])), usage };
    } else if (type === "error") message = { ...message, error: event.error };
    else if (type === "completion") message = grown(message ?? {}, { type, ...event }, GROWING);
  }
  return blocks.size > 0 ? { ...message, content: [...blocks.values()].map(withInput) } : message;
}

export const foldMessage = folding(foldEvents);
