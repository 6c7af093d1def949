// What only an item's `raw` form tells.

import { asObject, asString, type Json, type JsonObject, omit } from "../../core/json/values.js";
import type { ToolError } from "../../core/recording.js";
import type { CallItem, Item, ResultItem } from "../../core/turn.js";
import { OWN_RESULT_FIELDS, paragraphsOf, textOf } from "./read.js";

// All that the wire shows of an exception inside the Agents SDK.
const AGENTS_TOOL_FAILURE = /^An error occurred while running the tool\. Please try again\.(?: Error: )?/;

/** The app's name for the person who is talking, from a request's parameters. */
export const endUserOf = ({ user, safety_identifier, metadata }: JsonObject = {}): string | undefined =>
  asString(user ?? safety_identifier ?? asObject(metadata)?.user_id);

/** The Agents SDK offers a handoff to the model as a tool with such a name, and answers the call itself. */
export const isHandoff = (toolName: string): boolean => toolName.startsWith("transfer_to_");

export function reportedError(
  { raw, name }: CallItem,
  result: ResultItem | undefined,
): ToolError | undefined {
  if (raw.error) {
    const { message, type } = asObject(raw.error) ?? { message: raw.error };
    return { message: asString(message) ?? JSON.stringify(raw.error), type: asString(type) };
  }
  if (raw.status === "failed" || result?.raw.status === "failed")
    return { message: result?.text || `${name} failed.` };
  if (result && AGENTS_TOOL_FAILURE.test(result.text))
    return { message: result.text.replace(AGENTS_TOOL_FAILURE, "") || result.text };
  return undefined;
}

/** A built-in tool that the provider runs gets no result item, and so has no `call_id` to match one. */
export function ranAtProvider({ tool, raw }: CallItem): boolean {
  if (tool === "function" || tool === "custom" || raw.call_id) return false;
  return (
    raw.result != null || !["in_progress", "searching", "calling", "incomplete"].includes(String(raw.status))
  );
}

/** The result that a built-in tool leaves inside its call. */
export const ownResult = ({ raw }: CallItem): Json | undefined =>
  OWN_RESULT_FIELDS.map((field) => raw[field]).find((value) => value != null) ?? undefined;

/** Clients swap a call's two ids, so they are alike. */
export const bothIdsOf = ({ id, raw }: CallItem): (string | undefined)[] => [id, asString(raw.call_id)];

export const isAppToolResult = ({ type }: ResultItem): boolean =>
  type === "function_call_output" || type === "custom_tool_call_output";

/** The item without what changes when a client sends it again. */
export const stableContent = ({ raw }: Item): JsonObject => omit(raw, ["id", "status", "created_by"]);

/** A call, or a request for leave to make one, as its full name and what the model chose to give it. */
export function intendedCall(item: Item): { name: string; given?: Json } | undefined {
  const { raw, type } = item;
  if (!/_call$|^mcp_approval_request$/.test(type)) return undefined;
  const name = asString(raw.name) ?? type.replace(/_call$/, "");
  const within = asString(raw.namespace) ?? asString(raw.server_label);
  return {
    name: within ? `${within}.${name}` : name,
    given: raw.arguments ?? raw.input ?? raw.action ?? raw.operation ?? raw.queries ?? raw.code,
  };
}

/** A built-in tool has no name, and goes by its item's type. */
export const calledName = ({ raw, type }: CallItem): string => asString(raw.name) ?? type;

/** The MCP server that a call went to. */
export const serverOf = ({ raw }: CallItem): Json | undefined => raw.server_label;

/** Whether a message is a remark along the way or the final answer, where the model says so. */
export const phaseOf = ({ raw }: Item): Json | undefined => raw.phase;

export const isCommentary = (item: Item): boolean => phaseOf(item) === "commentary";

export const generatesImage = ({ type }: CallItem): boolean => type === "image_generation_call";

/** The image that such a call drew, as a `data:` URL. */
export function generatedImage(call: CallItem): string | undefined {
  const data = generatesImage(call) && asString(call.raw.result);
  return data ? `data:image/${asString(call.raw.output_format) ?? "png"};base64,${data}` : undefined;
}

/** What to call one of a turn's `tools`. An MCP server goes by its label, and a built-in tool by its type. */
export const offeredName = (tool: JsonObject): string | undefined =>
  asString(tool.name ?? tool.server_label ?? tool.type);

/** The name by which a message tells its speaker from others in the same role. */
export const speakerOf = ({ raw }: Item): string | undefined => asString(raw.name);

/** How far the provider says that an item got, such as `completed`. */
export const statedStatus = ({ raw }: Item): Json | undefined => raw.status;

/** The error that a built-in tool leaves inside its call. */
export const ownFailure = ({ raw }: CallItem): Json | undefined => raw.error;

/** The model asks for leave to call a remote tool. */
export const awaitsApproval = ({ type }: Item): boolean => type === "mcp_approval_request";

/** The summary of a reasoning whose `text` is the reasoning itself. */
export const summaryBeside = ({ raw }: Item): string | undefined =>
  (textOf(raw.content) && paragraphsOf(raw.summary)) || undefined;

/** What names the source of a citation. Chat completions nest that under the annotation's type. */
export function citedSource(annotation: JsonObject): string[] {
  const source = asObject(annotation[String(annotation.type)]) ?? annotation;
  return ["title", "document_title", "filename", "url", "file_id"].flatMap(
    (field) => asString(source[field]) || [],
  );
}
