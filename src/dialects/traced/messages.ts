// A trace holds messages in the shape of whichever library wrote it. This turns them all into items in the Responses shape.

import { parseWithLongIntegers, writeWithLongIntegers } from "../../core/json/long-integers.js";
import {
  asList,
  asObject,
  asObjects,
  asString,
  isObject,
  type Json,
  type JsonObject,
} from "../../core/json/values.js";
import { itemsOf as anthropicItems } from "../anthropic/blocks.js";
import { itemsOf as geminiItems } from "../gemini/parts.js";
import { isMessage } from "../items/read.js";
import { type Converted, dataUrl, messageItems, reasoningItem, textPart } from "../message-items.js";

const ROLES = new Map([
  ["model", "assistant"],
  ["ai", "assistant"],
  ["human", "user"],
  ["function", "tool"],
]);

/** The types of the Responses API's items, other than messages. */
const ITEM_TYPE = /_call(_output)?$|^(reasoning|item_reference|compaction)$|^mcp_/;

/** Reads a value that may be JSON text. Any other text stays as it is. Long integers stay marked until they are stored. */
export const parsed = (value: Json | undefined): Json | undefined =>
  typeof value === "string" && /^\s*[[{]/.test(value) ? (parseWithLongIntegers(value) ?? value) : value;

const asText = (value: Json): string => asString(value) ?? writeWithLongIntegers(value);

function callItem(call: JsonObject): JsonObject {
  const named = asObject(call.function) ?? call;
  return {
    type: "function_call",
    call_id: asString(call.call_id ?? call.toolCallId ?? call.id) || undefined,
    name: asString(named.name ?? named.toolName ?? named["tool.name"]) ?? "",
    arguments: asText(named.arguments ?? named.input ?? named.args ?? named["tool.args"] ?? {}),
  };
}

const isTextParts = (value: Json | undefined): value is JsonObject[] =>
  Array.isArray(value) &&
  value.length > 0 &&
  value.every((part) => isObject(part) && part.type === "text" && typeof part.text === "string");

/** The AI SDK says beside a tool's value what kind of value it is. */
const OUTPUT_KINDS = ["text", "json", "content", "error-text", "error-json"];

export function resultItem(callId: Json | undefined, name: Json | undefined, given: Json = ""): JsonObject {
  const { type, value } = asObject(given) ?? {};
  const isWrapped = OUTPUT_KINDS.includes(String(type)) && value !== undefined;
  const output = isWrapped ? value : given;
  return {
    type: "function_call_output",
    call_id: asString(callId) || undefined,
    name: asString(name),
    output: type !== "json" && isTextParts(output) ? output.map(({ text }) => text).join("") : asText(output),
    ...(isWrapped && String(type).startsWith("error") && { status: "failed" }),
  };
}

function mediaPart(part: JsonObject): JsonObject {
  const mediaType = asString(part.mediaType ?? part.mime_type ?? part.media_type);
  const source = part.image_url ?? part.image ?? part.uri ?? part.url ?? part.data ?? part.content;
  const given = asString(asObject(asObject(source)?.image ?? source)?.url ?? source);
  const url = given === undefined || /^[a-z]+:/i.test(given) ? given : dataUrl(mediaType, given);
  if (/^image/.test(mediaType ?? String(part.modality ?? part.type)))
    return { type: "input_image", image_url: url };
  const place = url?.startsWith("data:") ? { file_data: url } : { file_url: url };
  return { type: "input_file", filename: part.filename, ...place, ...asObject(part.file) };
}

/** Takes what a dialect made of a message with one part. */
function fromDialect(items: JsonObject[]): Converted {
  const [part] = asObjects(items.find(isMessage)?.content);
  return part ? { part } : { items };
}

function convertPart(part: Json, role: string): Converted {
  if (!isObject(part)) return part === "" ? { items: [] } : { part: textPart(role, asText(part)) };
  const text = asString(part.text ?? part.content ?? part.thinking);
  switch (part.source ? "a block of Anthropic's" : part.type) {
    case "text":
    case "input_text":
    case "output_text":
      return text ? { part: textPart(role, text) } : { items: [] };
    case "refusal":
      return { part: { type: "refusal", refusal: part.refusal ?? text } };
    case "reasoning":
    case "thinking":
      return { items: text ? [reasoningItem(text, undefined)] : [] };
    case "tool_call":
    case "tool-call":
      return { items: [callItem(part)] };
    case "tool_call_response":
    case "tool-result": {
      const { call_id, toolCallId, id, name, toolName, response, result, output } = part;
      return {
        items: [resultItem(call_id ?? toolCallId ?? id, name ?? toolName, response ?? result ?? output)],
      };
    }
    case "image":
    case "image_url":
    case "image-url":
    case "file":
    case "blob":
    case "uri":
      return { part: mediaPart(part) };
    case undefined:
      return fromDialect(geminiItems({ role: role === "assistant" ? "model" : "user", parts: [part] }));
    default:
      return fromDialect(anthropicItems({ role, content: [part] }));
  }
}

/** Some libraries write a reply's calls where its text belongs. */
function callsAsContent(content: Json | undefined): JsonObject[] | undefined {
  const calls = asObjects(parsed(content));
  const isCall = (call: JsonObject): boolean =>
    "tool.name" in call || asObject(call.function)?.arguments !== undefined;
  return calls.length > 0 && calls.every(isCall) ? calls.map(callItem) : undefined;
}

function itemsOfMessage(message: JsonObject, role: string): JsonObject[] {
  const { content, parts, refusal } = message;
  const callId = message.tool_call_id ?? message.id;
  const inContent =
    role === "assistant" || (role === "tool" && !callId) ? callsAsContent(content) : undefined;
  if (inContent) return inContent;
  const converted = asList(parts ?? content).map((part) => convertPart(part, role));
  if (role === "tool" && !converted.some((each) => "items" in each && each.items.length > 0)) {
    const output = parts ? converted.map((each) => ("part" in each ? each.part.text : "")).join("") : content;
    const failure = message.status === "error" && { status: "failed" };
    return [{ ...resultItem(callId, message.name, output ?? ""), ...failure }];
  }
  const thought = asString(message.reasoning_content ?? message.reasoning);
  const calls = [message.tool_calls, asObject(message.additional_kwargs)?.tool_calls]
    .map((list) => asObjects(parsed(list)))
    .find((list) => list.length > 0);
  return [
    ...(thought ? [reasoningItem(thought, undefined)] : []),
    ...messageItems(role, [...converted, ...(refusal ? [{ part: { type: "refusal", refusal } }] : [])]),
    ...(calls ?? asObjects([message.function_call])).map(callItem),
  ];
}

/** Tells a reply from an answer that is JSON itself: somewhere a reply names its speaker, or holds a call or an item. */
export function holdsReply(value: Json | undefined): boolean {
  if (Array.isArray(value)) return callsAsContent(value) !== undefined || value.some(holdsReply);
  if (!isObject(value)) return false;
  const { role, type, object, lc, text, ...rest } = value;
  return (
    /^(assistant|model|ai|tool)$/.test(asString(role ?? type) ?? "") ||
    /^(response|text_completion)$/.test(asString(object) ?? "") ||
    ITEM_TYPE.test(asString(type) ?? "") ||
    (type === "text" && text !== undefined && Object.keys(rest).length === 0) ||
    lc !== undefined ||
    Object.values(rest).some(holdsReply)
  );
}

/** Converts a text, a message, an item or a list of those. `usualRole` is the speaker where none is named. */
export function itemsIn(value: Json | undefined, usualRole: string): JsonObject[] {
  if (typeof value === "string") return itemsOfMessage({ content: value }, usualRole);
  if (Array.isArray(value))
    return callsAsContent(value) ?? value.flatMap((entry) => itemsIn(entry, usualRole));
  if (!isObject(value)) return [];
  // LangChain wraps a message in its constructor's arguments, and names the speaker in `type`.
  if (value.lc) return itemsIn(value.kwargs, usualRole);
  const type = asString(value.type);
  const speaker = asString(value.role) ?? (/^(human|ai|system|tool)$/.test(type ?? "") ? type : undefined);
  if (speaker) return itemsOfMessage(value, ROLES.get(speaker) ?? speaker);
  if (value.parts) return itemsOfMessage(value, usualRole);
  if (type === "text") return itemsOfMessage({ content: [value] }, usualRole);
  return ITEM_TYPE.test(type ?? "") ? [value] : [];
}
