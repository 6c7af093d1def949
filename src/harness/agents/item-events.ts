import {
  type JsonValue,
  normalizeContent,
  normalizeMetadata,
  type TranscriptEvent,
} from "vitest-evals/harness";
import {
  asObject,
  asObjects,
  asString,
  isObject,
  type JsonObject,
  mapStrings,
  omit,
  parseJson,
} from "../../core/json/values.js";
import { toolFamily } from "../../dialects/items/read.js";
import { dataPlaceholder, eventRole } from "../build-run.js";

export type CallEvent = Extract<TranscriptEvent, { type: "tool_call" }>;
export type ResultEvent = Extract<TranscriptEvent, { type: "tool_result" }>;

// The SDK's items are a wide union that grows with each release, so they are read as loose JSON.

export function asArguments(value: unknown): CallEvent["arguments"] {
  const parsed = typeof value === "string" ? (parseJson(value) ?? value) : value;
  if (parsed === undefined) return undefined;
  return normalizeContent(isObject(parsed) ? parsed : { input: parsed }) as Record<string, JsonValue>;
}

/** A tool's result as the model reads it, so a Date is its text. */
export function asContent(value: unknown): JsonValue | undefined {
  try {
    return value === undefined ? undefined : JSON.parse(JSON.stringify(value));
  } catch {
    return normalizeContent(value);
  }
}

const INLINE_DATA = /^data:[^,]*;base64,|^[\w+/=-]{1000}/;

export const withoutInlineData = (value: JsonValue | undefined): JsonValue | undefined =>
  value &&
  (mapStrings(value, (text) => (INLINE_DATA.test(text) ? dataPlaceholder(text) : text)) as JsonValue);

function messageContent(content: unknown): JsonValue | undefined {
  const texts = asObjects(content).map((part) => asString(part.text ?? part.refusal ?? part.transcript));
  if (!Array.isArray(content)) return normalizeContent(content);
  return texts.includes(undefined) ? withoutInlineData(normalizeContent(content)) : texts.join("");
}

/** What an event's metadata says of its item. `itemType` is the type of the SDK's wrapper around it, if it has one. */
export const itemMetadata = ({ id, status, type, providerData }: JsonObject, itemType: unknown = type) =>
  normalizeMetadata({
    id,
    status,
    itemType,
    rawType: type,
    providerData: withoutInlineData(asContent(providerData)),
  });

export const callIdOf = (item: JsonObject): string | undefined =>
  asString(item.callId ?? item.call_id ?? asObject(item.providerData)?.call_id ?? item.id);

function failureOf(item: JsonObject): ResultEvent["error"] {
  const { error } = asObject(item.providerData) ?? {};
  if (!error && item.status !== "failed") return undefined;
  return { message: asString(asObject(error)?.message ?? error ?? item.output) ?? "The tool call failed." };
}

export function resultEvent(item: JsonObject, toolCallId: string, given?: unknown): ResultEvent {
  const stated = asObject(item.output)?.type === "text" ? asObject(item.output)?.text : item.output;
  const content = asContent(given === undefined ? (stated ?? item.tools) : given);
  return { type: "tool_result", toolCallId, name: asString(item.name), content, error: failureOf(item) };
}

const HOSTED_RESULT_FIELDS = ["results", "outputs", "tools"];

/** A hosted call holds its own result. */
function hostedEvents(item: JsonObject, id: string): TranscriptEvent[] {
  const data = asObject(item.providerData) ?? {};
  const name = asString(item.name) ?? "hosted_tool_call";
  const request = omit(data, ["id", "type", "status", "error", ...HOSTED_RESULT_FIELDS]);
  const call: CallEvent = {
    type: "tool_call",
    id,
    name,
    arguments: asArguments(item.arguments ?? data.arguments ?? data.action ?? request),
    metadata: normalizeMetadata({ kind: toolFamily(name), server: data.server_label, tool: data.name }),
  };
  const isPending =
    name === "mcp_approval_request" || !/^(completed|failed)$/.test(`${item.status ?? "completed"}`);
  const isImage = name === "image_generation_call";
  const found = item.output ?? HOSTED_RESULT_FIELDS.map((field) => data[field]).find(Boolean);
  return isPending
    ? [call]
    : [call, resultEvent(item, id, isImage ? dataPlaceholder(asString(found)) : found)];
}

export const isResultItem = ({ type }: JsonObject): boolean => /_(result|output)$/.test(String(type));

function bareEvents(item: JsonObject): TranscriptEvent[] {
  const type = asString(item.type) ?? "message";
  if (type === "message" && item.role === "tool")
    return [resultEvent(item, callIdOf(item) ?? type, messageContent(item.content))];
  if (type === "message") {
    return [{ type, role: eventRole(item.role), content: messageContent(item.content) }];
  }
  const id = callIdOf(item) ?? type;
  if (type === "hosted_tool_call") return hostedEvents(item, id);
  if (isResultItem(item)) return [resultEvent(item, id)];
  if (!type.endsWith("_call") && type !== "program") return [];
  return [
    {
      type: "tool_call",
      id,
      name: asString(item.name) ?? (type === "tool_search_call" ? "tool_search" : type),
      arguments: asArguments(item.arguments ?? item.actions ?? item.action ?? item.operation ?? item.code),
      metadata: normalizeMetadata({ kind: toolFamily(type), namespace: item.namespace }),
    },
  ];
}

/** The events of one item. Reasoning and other bookkeeping have none. */
export function itemEvents(value: unknown, itemType?: string): TranscriptEvent[] {
  const item = asObject(value) ?? {};
  return bareEvents(item).map((event) => ({
    ...event,
    metadata: normalizeMetadata({ ...itemMetadata(item, itemType), ...event.metadata }),
  }));
}

/** The events of one item of a model's reply. */
export function replyEvents(value: unknown): TranscriptEvent[] {
  const type = asString(asObject(value)?.type) ?? "message";
  if (type.startsWith("tool_search_")) return itemEvents(value, `${type}_item`);
  return itemEvents(value, type === "message" ? "message_output_item" : "tool_call_item");
}
