import { asObjects, asString, isObject, type Json, type JsonObject, omit } from "../core/json.js";
import { CHAT, takesResponsesInput } from "../dialects/responses/routes.js";
import { withoutCredentials } from "./credential-fields.js";

/** Labels and cache hints. On other routes, such as a conversation's update, `metadata` is the point. */
const CANNOT_CHANGE_ANSWER = [
  "metadata",
  "client_metadata",
  "user",
  "safety_identifier",
  "prompt_cache_key",
  "prompt_cache_retention",
];
const TAKES_USER = /^\/v1\/(completions|embeddings|images\/\w+)$/;

/** Items that say everything themselves. The id of any other, such as a hosted call, points at server state. */
const SELF_CONTAINED = /^(message|function_call|custom_tool_call|\w+_call_output)$/;

function numberer(prefix: string): (id: string) => string {
  const numbers = new Map<string, string>();
  return (id) => {
    let number = numbers.get(id);
    if (number === undefined) {
      number = `${prefix}#${numbers.size + 1}`;
      numbers.set(id, number);
    }
    return number;
  };
}

/** Parallel tools finish in any order, so each run of neighbouring results is sorted by its calls. */
function sortResults(items: Json[], callOf: (item: Json) => string | undefined): Json[] {
  const sorted: Json[] = [];
  let results: [string, Json][] = [];
  const flush = (): void => {
    if (results.length > 1) results.sort(([a], [b]) => a.length - b.length || (a < b ? -1 : Number(a > b)));
    for (const [, result] of results) sorted.push(result);
    results = [];
  };
  for (const item of items) {
    const call = callOf(item);
    if (call !== undefined) results.push([call, item]);
    else {
      if (results.length) flush();
      sorted.push(item);
    }
  }
  flush();
  return sorted;
}

const isResult = (item: JsonObject): boolean => asString(item.type)?.endsWith("_output") ?? false;

function normaliseInput(input: Json[]): Json[] {
  const numberCall = numberer("call");
  const numberItem = numberer("item");
  const calls = new Map<Json | undefined, string>();
  for (const item of asObjects(input)) {
    if (typeof item.call_id === "string" && !isResult(item))
      calls.set(item.call_id, numberCall(item.call_id));
  }
  // A result whose call is not in this request answers one that the server holds, so its id stays.
  const paired = input.map((item) =>
    isObject(item) && calls.has(item.call_id) ? { ...item, call_id: calls.get(item.call_id) } : item,
  );
  return sortResults(paired, (item) =>
    isObject(item) && isResult(item) ? asString(item.call_id) : undefined,
  ).map((item) => {
    if (!isObject(item) || typeof item.id !== "string") return item;
    const whole = item.role || item.encrypted_content || SELF_CONTAINED.test(asString(item.type) ?? "");
    return whole ? { ...item, id: numberItem(item.id) } : item;
  });
}

function normaliseMessages(messages: Json[]): Json[] {
  const numberCall = numberer("call");
  const numbered = (holder: Json, field: string): Json => {
    const id = isObject(holder) ? holder[field] : undefined;
    return isObject(holder) && typeof id === "string" ? { ...holder, [field]: numberCall(id) } : holder;
  };
  const paired = messages.map((message) =>
    isObject(message) && Array.isArray(message.tool_calls)
      ? { ...message, tool_calls: message.tool_calls.map((call) => numbered(call, "id")) }
      : numbered(message, "tool_call_id"),
  );
  return sortResults(paired, (message) => (isObject(message) ? asString(message.tool_call_id) : undefined));
}

/** The body less what cannot change the answer. Only the key sees this. */
export function normaliseBody(path: string, body: Json): Json {
  if (!isObject(body)) return body;
  if (path !== CHAT && !takesResponsesInput(path)) return TAKES_USER.test(path) ? omit(body, ["user"]) : body;
  const kept = { ...omit(body, CANNOT_CHANGE_ANSWER) };
  if (Array.isArray(kept.input)) kept.input = normaliseInput(kept.input);
  if (Array.isArray(kept.messages)) kept.messages = normaliseMessages(kept.messages);
  return withoutCredentials(kept);
}
