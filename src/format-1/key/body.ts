// What format 1 counted of a body. Frozen: see index.ts.

import type { RecordedRequest } from "../../core/http/exchange.js";
import { parsePath, updateAt } from "../../core/json/paths.js";
import {
  asObject,
  asObjects,
  asString,
  isObject,
  type Json,
  type JsonObject,
  omit,
} from "../../core/json/values.js";
import { TOOLS } from "./secrets.js";

function counter(prefix: string): (id: string) => string {
  const ids = new Map<string, number>();
  return (id) => `${prefix}#${ids.set(id, ids.get(id) ?? ids.size + 1).get(id)}`;
}

function withSortedResults(items: Json[], callOf: (item: JsonObject) => Json | undefined): Json[] {
  const runs: { call?: string; item: Json }[][] = [];
  for (const item of items) {
    const call = isObject(item) ? asString(callOf(item)) : undefined;
    if (call !== undefined && runs.at(-1)?.[0]?.call !== undefined) runs.at(-1)?.push({ call, item });
    else runs.push([{ call, item }]);
  }
  const byCall = (a = "", b = ""): number => a.length - b.length || (a < b ? -1 : Number(a > b));
  return runs.flatMap((run) => run.sort((a, b) => byCall(a.call, b.call)).map(({ item }) => item));
}

function pairedInput(input: Json[]): Json[] {
  const [nextCall, nextItem] = [counter("call"), counter("item")];
  const isOutput = ({ type }: JsonObject): boolean => typeof type === "string" && type.endsWith("_output");
  const calls = new Map<Json | undefined, string>(
    asObjects(input).flatMap((item) =>
      typeof item.call_id === "string" && !isOutput(item) ? [[item.call_id, nextCall(item.call_id)]] : [],
    ),
  );
  const standsByItself = ({ role, encrypted_content, type }: JsonObject): boolean =>
    Boolean(role || encrypted_content) ||
    /^(message|function_call|custom_tool_call|\w+_call_output)$/.test(asString(type) ?? "");
  return withSortedResults(
    input.map((item) =>
      isObject(item) && calls.has(item.call_id) ? { ...item, call_id: calls.get(item.call_id) } : item,
    ),
    (item) => isOutput(item) && item.call_id,
  ).map((item) =>
    isObject(item) && typeof item.id === "string" && standsByItself(item)
      ? { ...item, id: nextItem(item.id) }
      : item,
  );
}

function pairedMessages(messages: Json[]): Json[] {
  const nextCall = counter("call");
  const number = (id: Json): Json => (typeof id === "string" ? nextCall(id) : id);
  const paired = messages.map((message) => {
    const hasCalls = Array.isArray(asObject(message)?.tool_calls);
    return updateAt(message, hasCalls ? ["tool_calls", "*", "id"] : ["tool_call_id"], number);
  });
  return withSortedResults(paired, (message) => message.tool_call_id);
}

const LABELS =
  "metadata client_metadata user safety_identifier prompt_cache_key prompt_cache_retention api_key";

function withoutToolCredentials(tool: Json): Json {
  if (!isObject(tool)) return tool;
  const kept = Object.entries(asObject(tool.headers) ?? {}).filter(
    ([name]) => !/auth|key|token|secret|cookie|password|signature/i.test(name),
  );
  return {
    ...omit(tool, ["authorization", "headers"]),
    ...(kept.length ? { headers: Object.fromEntries(kept) } : {}),
  };
}

export function countedBody({ path, body }: RecordedRequest): Json | undefined {
  if (!isObject(body)) return body;
  if (/^\/v1\/(completions|embeddings|images\/\w+)$/.test(path)) return omit(body, ["user"]);
  const isChat = path === "/v1/chat/completions";
  if (!isChat && !/^\/v1\/responses(\/compact|\/input_tokens)?$/.test(path)) return body;
  const paired = updateAt(omit(body, LABELS.split(" ")), [isChat ? "messages" : "input"], (items) =>
    Array.isArray(items) ? (isChat ? pairedMessages : pairedInput)(items) : items,
  );
  return TOOLS.reduce((rest, tools) => updateAt(rest, parsePath(tools), withoutToolCredentials), paired);
}

export function lastQuestion(keyed: Json | undefined): string {
  const input = isObject(keyed) ? (keyed.input ?? keyed.messages ?? keyed.prompt) : keyed;
  const content = asString(input) ?? asObjects(input).findLast(({ role }) => role === "user")?.content;
  const parts = asObjects(content).map(({ text, refusal }) => asString(text) ?? asString(refusal) ?? "");
  return asString(content) ?? parts.join("");
}
