import { deltaAt } from "../../core/deltas.js";
import type { Delta } from "../../core/dialect.js";
import type { RecordedResponse } from "../../core/exchange.js";
import { asNumber, asObject, asObjects, asString, type JsonObject } from "../../core/json.js";
import { eventsOf } from "../../core/sse.js";
import { foldResponseEvents, foldWith } from "../openai/replies.js";

const TEXTS = ["content", "refusal", "reasoning_content", "reasoning"];

export function choiceDeltas(event: JsonObject): Delta[] {
  return asObjects(event.choices).flatMap((choice) => {
    const delta = asObject(choice.delta);
    return [
      ...deltaAt(choice, "text", choice.index),
      ...TEXTS.flatMap((field) => deltaAt(delta, field, choice.index)),
      ...deltaAt(asObject(delta?.function_call), "arguments", choice.index),
      ...deltaAt(asObject(delta?.audio), "transcript", choice.index),
      ...asObjects(delta?.tool_calls).flatMap((call) => [
        ...deltaAt(asObject(call.function), "arguments", choice.index, call.index),
        ...deltaAt(asObject(call.custom), "input", choice.index, call.index),
      ]),
    ];
  });
}

/** A stream that fails at once has events and no chunk. */
export const foldChunksOrEvents = (response: RecordedResponse): JsonObject | undefined =>
  foldWith(response, (frames) => {
    const events = eventsOf(frames);
    return events.some((event) => event.choices) ? foldChatChunks(events) : foldResponseEvents(events);
  });

interface FoldedChoice {
  choice: JsonObject;
  message: JsonObject;
  calls: Map<number, JsonObject>;
}

function foldChatChunks(chunks: JsonObject[]): JsonObject {
  const completion: JsonObject = {};
  const choices = new Map<number, FoldedChoice>();
  for (const { choices: parts, ...rest } of chunks) {
    for (const [field, value] of Object.entries(rest)) completion[field] = value ?? completion[field];
    for (const part of asObjects(parts)) {
      const index = asNumber(part.index) ?? 0;
      const folded: FoldedChoice = choices.get(index) ?? {
        choice: { index },
        message: { role: "assistant" },
        calls: new Map(),
      };
      choices.set(index, folded);
      folded.choice.finish_reason = part.finish_reason ?? folded.choice.finish_reason ?? null;
      if (typeof part.text === "string") appendDelta(folded.choice, { text: part.text });
      const { tool_calls, ...delta } = asObject(part.delta) ?? {};
      appendDelta(folded.message, delta);
      for (const { index: position, ...piece } of asObjects(tool_calls)) {
        const slot = asNumber(position) ?? folded.calls.size;
        folded.calls.set(slot, appendDelta(folded.calls.get(slot) ?? {}, piece));
      }
    }
  }
  return {
    ...completion,
    object: asString(completion.object)?.replace(/\.chunk$/, ""),
    choices: [...choices.values()].map(({ choice, message, calls }) => ({
      ...choice,
      message: { content: null, ...message, ...(calls.size > 0 && { tool_calls: [...calls.values()] }) },
    })),
  };
}

const REPEATED_WHOLE = new Set(["role", "id", "type", "name"]);

function appendDelta(target: JsonObject, delta: JsonObject): JsonObject {
  for (const [field, value] of Object.entries(delta)) {
    if (value == null || field === "__proto__") continue;
    const nested = asObject(value);
    const sofar = target[field];
    if (nested) target[field] = appendDelta(asObject(sofar) ?? {}, nested);
    else if (typeof value !== "string") target[field] = value;
    else if (REPEATED_WHOLE.has(field)) target[field] = value || sofar;
    else target[field] = (asString(sofar) ?? "") + value;
  }
  return target;
}
