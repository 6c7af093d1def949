// One spelling for requests that OpenAI's API takes to mean the same. Whatever does not change is shared, not copied.
import { isObject, type Json, type JsonObject, omit } from "../../core/json/values.js";

/** Only these: the API refuses a field that it does not know, even when that is null. */
const NULL_IS_ABSENT = new Set(
  `audio background context_management conversation frequency_penalty function_call functions include instructions
  logit_bias logprobs max_completion_tokens max_output_tokens max_tokens max_tool_calls modalities moderation n
  parallel_tool_calls prediction presence_penalty previous_response_id prompt prompt_cache_options reasoning
  reasoning_effort response_format seed service_tier stop store stream stream_options temperature text tool_choice
  tools top_logprobs top_p truncation verbosity`.split(/\s+/),
);
const IN_CHAT_MESSAGE = new Set(["audio", "content", "function_call", "name", "refusal", "tool_calls"]);
const IN_REASONING = new Set(["effort", "generate_summary", "summary"]);

const withoutCacheHint = (part: JsonObject): JsonObject =>
  part.prompt_cache_breakpoint === undefined ? part : omit(part, ["prompt_cache_breakpoint"]);

function withoutNulls(object: JsonObject, names: ReadonlySet<string>): JsonObject {
  let nulls: string[] | undefined;
  for (const name in object) if (object[name] === null && names.has(name)) nulls = [...(nulls ?? []), name];
  return nulls ? omit(object, nulls) : object;
}

function mapShared(list: Json[], change: (entry: JsonObject) => Json): Json[] {
  let changed = list;
  for (let index = 0; index < list.length; index++) {
    const entry = list[index];
    const plain = isObject(entry) && change(entry);
    if (!plain || plain === entry) continue;
    if (changed === list) changed = [...list];
    changed[index] = plain;
  }
  return changed;
}

/** A list of parts less their cache hints, or the text alone when one plain part of `textType` is all. */
function withPlainParts(holder: JsonObject, field: string, textType: string): JsonObject {
  const given = holder[field];
  if (!Array.isArray(given)) return holder;
  const parts = mapShared(given, withoutCacheHint);
  const [only] = parts;
  const isText =
    parts.length === 1 &&
    isObject(only) &&
    only.type === textType &&
    typeof only.text === "string" &&
    Object.keys(only).length === 2;
  if (isText) return { ...holder, [field]: only.text };
  return parts === given ? holder : { ...holder, [field]: parts };
}

function withPlainOptions(body: JsonObject): JsonObject {
  const plain = withoutNulls(body, NULL_IS_ABSENT);
  const { prompt_cache_options: cache, reasoning } = plain;
  if (!isObject(cache) && !isObject(reasoning)) return plain;
  // Its other options stop the model from answering, or add to the reply.
  const counted = isObject(cache) ? omit(cache, ["mode", "ttl"]) : cache;
  return {
    ...plain,
    prompt_cache_options: isObject(counted) && Object.keys(counted).length === 0 ? undefined : counted,
    reasoning: isObject(reasoning) ? withoutNulls(reasoning, IN_REASONING) : reasoning,
  };
}

export function respellChat(keyed: JsonObject): JsonObject {
  const body = withPlainOptions(keyed);
  if (!Array.isArray(body.messages)) return body;
  const messages = mapShared(body.messages, (message) =>
    withPlainParts(withoutNulls(message, IN_CHAT_MESSAGE), "content", "text"),
  );
  return { ...body, messages };
}

function plainItem(item: JsonObject): JsonObject {
  if (item.role === undefined) return withPlainParts(item, "output", "input_text");
  const message = item.type === "message" ? { ...item, type: undefined } : item;
  return withPlainParts(message, "content", item.role === "assistant" ? "output_text" : "input_text");
}

export function respellResponses(keyed: JsonObject): JsonObject {
  const body = withPlainOptions(keyed);
  const { input } = body;
  if (typeof input === "string") return { ...body, input: [{ role: "user", content: input }] };
  return Array.isArray(input) ? { ...body, input: mapShared(input, plainItem) } : body;
}
