import { isEventStream, type RecordedResponse } from "../core/exchange.js";
import { asNumber, asObject, asObjects, asString, type JsonObject, parseJson } from "../core/json.js";
import { eventsOf } from "../core/sse.js";

/** A reply as the object that it would have been without streaming. */
export function foldReply(response: RecordedResponse): JsonObject | undefined {
  if (response.encoding) return undefined;
  if (!isEventStream(response)) return asObject(parseJson(response.body.join("")));
  const events = eventsOf(response.body);
  return events.some((event) => event.choices) ? foldChatChunks(events) : foldResponseEvents(events);
}

function foldResponseEvents(events: JsonObject[]): JsonObject | undefined {
  const streamed = new Map<number, JsonObject>();
  let response: JsonObject | undefined;
  let error: JsonObject | undefined;
  for (const event of events) {
    response = asObject(event.response) ?? response;
    if (event.type === "error") error = asObject(event.error) ?? event;
    const item = asObject(event.item);
    if (item) streamed.set(asNumber(event.output_index) ?? streamed.size, item);
  }
  if (!response) return error ? { error } : events.at(-1);
  // Some servers end with an empty `output` and leave the items to their own events.
  const final = asObjects(response.output);
  const output = final.length ? final : [...streamed].sort(([a], [b]) => a - b).map(([, item]) => item);
  return { ...response, output, ...(error && !response.error && { status: "failed", error }) };
}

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
