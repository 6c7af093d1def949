import { asObjects, asString, type JsonObject } from "../../core/json/values.js";
import { piecesOf } from "../../core/reply-writer.js";
import { namedFrame } from "../styles.js";

/** For each type of item or part that holds a text: the name of its events, and the field. */
const TEXTS = new Map<unknown, [event: string, field: string]>([
  ["output_text", ["output_text", "text"]],
  ["refusal", ["refusal", "refusal"]],
  ["reasoning_text", ["reasoning_text", "text"]],
  ["summary_text", ["reasoning_summary_text", "text"]],
  ["function_call", ["function_call_arguments", "arguments"]],
  ["custom_tool_call", ["custom_tool_call_input", "input"]],
  ["mcp_call", ["mcp_call_arguments", "arguments"]],
]);

/** An item's lists of parts, each with the name of its events. */
const LISTS = [
  ["summary", "reasoning_summary_part"],
  ["content", "content_part"],
] as const;

const listsOf = (item: JsonObject) =>
  /^(message|reasoning)$/.test(asString(item.type) ?? "") ? LISTS.filter(([list]) => item[list]) : [];

/** An item or a part before its first delta. */
function begun(holder: JsonObject): JsonObject {
  const [, field] = TEXTS.get(holder.type) ?? [];
  return {
    ...holder,
    ...(field && { [field]: "" }),
    ...(holder.annotations && { annotations: [] }),
    ...(holder.logprobs && { logprobs: [] }),
    ...(holder.status && { status: "in_progress" }),
    ...Object.fromEntries(listsOf(holder).map(([list]) => [list, []])),
  };
}

function* textEvents(holder: JsonObject, at: JsonObject): Generator<JsonObject> {
  const [event, field] = TEXTS.get(holder.type) ?? [];
  if (!field) return;
  const isText = holder.type === "output_text";
  for (const delta of piecesOf(holder[field]))
    yield { type: `response.${event}.delta`, ...at, delta, ...(isText && { logprobs: [] }) };
  for (const [annotation_index, annotation] of asObjects(holder.annotations).entries())
    yield { type: "response.output_text.annotation.added", ...at, annotation_index, annotation };
  const logprobs = isText ? (holder.logprobs ?? []) : undefined;
  yield { type: `response.${event}.done`, ...at, name: holder.name, [field]: holder[field], logprobs };
}

function* itemEvents(item: JsonObject, output_index: number): Generator<JsonObject> {
  const at = { item_id: item.id, output_index };
  yield { type: "response.output_item.added", output_index, item: begun(item) };
  yield* textEvents(item, at);
  for (const [list, event] of listsOf(item)) {
    for (const [index, part] of asObjects(item[list]).entries()) {
      const place = { ...at, [`${list}_index`]: index };
      yield { type: `response.${event}.added`, ...place, part: begun(part) };
      yield* textEvents(part, place);
      yield { type: `response.${event}.done`, ...place, part };
    }
  }
  yield { type: "response.output_item.done", output_index, item };
}

/** The frames of a finished response. */
export function responseFrames(response: JsonObject): string[] {
  const started = { ...response, status: "in_progress", incomplete_details: null, output: [], usage: null };
  const events: JsonObject[] = [
    { type: "response.created", response: started },
    { type: "response.in_progress", response: started },
    ...asObjects(response.output).flatMap((item, index) => [...itemEvents(item, index)]),
    {
      type: `response.${response.status === "cancelled" ? "incomplete" : (response.status ?? "completed")}`,
      response,
    },
  ];
  return events.map((event, sequence_number) => namedFrame({ ...event, sequence_number }));
}
