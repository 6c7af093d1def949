// Works back from what a model was told to what the tool gave the app.
import { isUnsafeNumber, parseText } from "../../core/json/text.js";
import {
  asObject,
  asString,
  isObject,
  type Json,
  type JsonObject,
  leavesOf,
} from "../../core/json/values.js";
import type { ToolError, ToolResult } from "../../core/recording.js";
import type { Part, ResultItem, ToolCall } from "../../core/turn.js";

/** Text stays text unless it is JSON that JavaScript can hold without rounding. */
export function valueOfText(text: string): Json {
  const value = parseText(text);
  return value === undefined || leavesOf(value).some(isUnsafeNumber) ? text : value;
}

/** These are MCP's blocks. For text, they are also what chat completions, Anthropic and the Agents SDK take. */
function blockOf(part: Part): Json {
  if (part.type === "text") return { type: "text", text: part.text };
  const [, mimeType, data] =
    /^data:([^;,]+);base64,(.*)$/s.exec((part.type === "image" && part.url) || "") ?? [];
  return data ? { type: "image", data, mimeType } : part.type === "other" ? part.raw : { ...part };
}

/** Gemini takes only objects, so the AI SDK sends a tool's result as `content`, beside the tool's `name`. */
export const aiSdkWrapper = (value: Json): JsonObject | undefined =>
  isObject(value) && Object.keys(value).sort().join() === "content,name" ? value : undefined;

/** Other apps and SDKs put the result into one field. */
function unwrapped(value: Json): Json {
  const wrapper = asObject(value) ?? {};
  const fields = Object.keys(wrapper).join();
  const inner = /^(output|result)$/.test(fields) ? wrapper[fields] : aiSdkWrapper(value)?.content;
  return inner === undefined ? value : inner;
}

/** An app that prints an error puts its class before its message, and will do so again. */
function thrownAs({ message }: ToolError): ToolError {
  const [, type, rest] = /^(\w*Error): (.*)$/s.exec(message) ?? [];
  return { message: rest ?? message, type, handled: true };
}

/** `api` is that of the turn which made the call. */
export function inferResult({ error }: ToolCall, { output, parts }: ResultItem, api: string): ToolResult {
  const given = Array.isArray(output) ? parts.map(blockOf) : output;
  const text = asString(given);
  const value = text === undefined ? given : valueOfText(text);
  // A failure shows there only as a field of the result, which the tool may well have returned.
  if (api === "gemini") return { output: unwrapped(value) };
  return error ? { output: given, error: thrownAs(error) } : { output: value };
}

/** The fields of a request in which some protocol carries a tool's result. */
const RESULT_FIELDS = new Set(["output", "content"]);

/** Replaces each tool result in a request's body that `wordings` has under its JSON text. */
export function withWordings(body: Json, wordings: ReadonlyMap<string, Json>): Json {
  return JSON.parse(JSON.stringify(body), (field, value: Json) => {
    if (!RESULT_FIELDS.has(field)) return value;
    return wordings.get(asString(value) ?? JSON.stringify(value)) ?? value;
  });
}
