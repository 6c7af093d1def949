import { asObjects, asString, type JsonObject } from "../../core/json.js";
import { formatFrame } from "../../core/sse.js";

function* itemEvents(item: JsonObject, output_index: number): Generator<JsonObject> {
  const at = { item_id: item.id, output_index };
  const empty =
    item.type === "message" ? { content: [] } : item.type === "function_call" ? { arguments: "" } : {};
  yield { type: "response.output_item.added", output_index, item: { ...item, ...empty } };
  if (item.type === "function_call") {
    yield { type: "response.function_call_arguments.delta", ...at, delta: item.arguments };
    yield { type: "response.function_call_arguments.done", ...at, arguments: item.arguments };
  }
  for (const [content_index, part] of (item.type === "message" ? asObjects(item.content) : []).entries()) {
    const [kind, field] = part.type === "refusal" ? ["refusal", "refusal"] : ["output_text", "text"];
    yield { type: "response.content_part.added", ...at, content_index, part: { ...part, [field]: "" } };
    yield { type: `response.${kind}.delta`, ...at, content_index, delta: part[field] };
    yield { type: `response.${kind}.done`, ...at, content_index, [field]: part[field] };
    yield { type: "response.content_part.done", ...at, content_index, part };
  }
  yield { type: "response.output_item.done", output_index, item };
}

/** Frames for a finished response that was recorded without streaming. Each text is one delta. */
export function syntheticFrames(response: JsonObject): string[] {
  const begun = { ...response, status: "in_progress", output: [], usage: null };
  const events: JsonObject[] = [
    { type: "response.created", response: begun },
    { type: "response.in_progress", response: begun },
    ...asObjects(response.output).flatMap((item, index) => [...itemEvents(item, index)]),
    {
      type: `response.${response.status === "cancelled" ? "incomplete" : (response.status ?? "completed")}`,
      response,
    },
  ];
  return events.map((event, sequence_number) =>
    formatFrame(asString(event.type), JSON.stringify({ ...event, sequence_number })),
  );
}
