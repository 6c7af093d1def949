// Every dialect converts its messages to items in the shape of the Responses API, and this reads them.
import { asObjects, asString, type Json, type JsonObject, omit } from "../../core/json/values.js";
import type { CallItem, Item, ToolKind } from "../../core/turn.js";
import { readParts, textOfParts } from "./parts.js";

/** `type` is optional on a reference, so a bare id is one too. */
export const isItemReference = (item: JsonObject): boolean =>
  item.type === "item_reference" || (item.type == null && item.role == null && typeof item.id === "string");

/** A request's `input` as items. A bare string is one user message. */
export function inputItems(input: Json | undefined): JsonObject[] {
  return typeof input === "string" ? [{ role: "user", content: input }] : asObjects(input);
}

/** Most clients leave `type` out of messages. */
export const isMessage = (item: JsonObject): boolean =>
  item.type === "message" || (item.type == null && item.role != null);

/** The text of a message's content or a tool's output, whether a string or a list of parts. */
export function textOf(content: Json | undefined): string {
  if (typeof content === "string") return content;
  return asObjects(content)
    .map((part) => asString(part.text) ?? asString(part.refusal) ?? "")
    .join("");
}

/** The texts of a list of parts that each stand by themselves. */
export const paragraphsOf = (parts: Json | undefined): string =>
  asObjects(parts)
    .map((part) => textOf([part]))
    .join("\n\n");

const TOOL_KINDS = new Map<string, ToolKind>([
  ["function_call", "function"],
  ["custom_tool_call", "custom"],
  ["mcp_call", "mcp"],
]);
const BOOKKEEPING = ["id", "type", "status", "call_id", "execution", "caller", "created_by"];
/** Where a tool that OpenAI runs leaves its result, inside the call's own item. */
export const OWN_RESULT_FIELDS = ["output", "outputs", "result", "results"];

const isCallType = (type: string): boolean => type.endsWith("_call") || type === "program";
const isResultType = (type: string): boolean =>
  type.endsWith("_call_output") || type === "tool_search_output" || type === "program_output";

/** `shell` for both `shell_call` and `shell_call_output`. */
export const toolFamily = (type: string): string => type.replace(/(_call)?(_output)?$/, "");

function readCall(raw: JsonObject, type: string): Pick<CallItem, "tool" | "callId" | "name" | "arguments"> {
  const tool = TOOL_KINDS.get(type) ?? "hosted";
  const given = tool === "custom" ? raw.input : raw.arguments;
  const inputs = tool === "hosted" ? omit(raw, [...BOOKKEEPING, ...OWN_RESULT_FIELDS, "error"]) : undefined;
  return {
    tool,
    callId: asString(raw.call_id) ?? asString(raw.id) ?? "",
    name: asString(raw.name) ?? toolFamily(type),
    arguments: asString(given) ?? JSON.stringify(given ?? inputs) ?? "",
  };
}

const outputOf = (raw: JsonObject): Json => (raw.output === undefined ? omit(raw, BOOKKEEPING) : raw.output);

/** Reads an item in the Responses shape. No shape is an error. */
function readItem(raw: JsonObject, origin: Item["origin"]): Item {
  const id = asString(raw.id);
  if (isMessage(raw)) {
    const parts = readParts(raw.content);
    const role = asString(raw.role) ?? "user";
    return { kind: "message", type: "message", id, origin, role, parts, text: textOfParts(parts), raw };
  }
  if (isItemReference(raw)) return { kind: "reference", type: "item_reference", id, origin, raw };
  const type = asString(raw.type) ?? "unknown";
  if (type === "reasoning") {
    const text = textOf(raw.content) || paragraphsOf(raw.summary);
    return { kind: "reasoning", type, id, origin, text, encrypted: Boolean(raw.encrypted_content), raw };
  }
  if (isCallType(type)) return { kind: "call", type, id, origin, ...readCall(raw, type), raw };
  if (isResultType(type)) {
    // This one type names its call in `id`.
    const callId = asString(raw.call_id) ?? (type === "local_shell_call_output" ? id : undefined) ?? "";
    const parts = readParts(raw.output);
    const text = textOfParts(parts);
    return { kind: "result", type, id, origin, callId, output: outputOf(raw), parts, text, raw };
  }
  return { kind: type === "compaction" ? "compaction" : "other", type, id, origin, raw };
}

export const readItems = (items: JsonObject[], origin: Item["origin"]): Item[] =>
  items.map((raw) => readItem(raw, origin));
