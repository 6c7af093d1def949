// Content blocks as items in the Responses shape.
import { asObject, asObjects, asString, type Json, type JsonObject } from "../../core/json/values.js";
import {
  type Converted,
  callItem,
  dataUrl,
  messageItems,
  reasoningItem,
  resultItem,
  textPart,
} from "../message-items.js";

/** A string stands for one text block. */
export const blocksOf = (content: Json | undefined): JsonObject[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : asObjects(content);

function partOf(block: JsonObject, role: string): JsonObject {
  if (block.type === "text") return textPart(role, block.text, block.citations);
  const { type, media_type, data, url, file_id } = asObject(block.source) ?? {};
  const inline = type === "base64" ? dataUrl(asString(media_type), asString(data)) : undefined;
  if (block.type === "image") return { type: "input_image", image_url: inline ?? url, file_id };
  if (block.type !== "document" || type === "content") return block;
  if (type === "text") return textPart(role, data);
  return { type: "input_file", filename: block.title, file_data: inline, file_url: url, file_id };
}

function resultOf(type: string, block: JsonObject, output: Json | undefined): JsonObject {
  const failed = block.is_error === true || asString(asObject(block.content)?.type)?.endsWith("_error");
  return resultItem(type, { call_id: block.tool_use_id, output: output ?? "" }, failed);
}

function convert(block: JsonObject, role: string): Converted {
  const { content } = block;
  const type = asString(block.type) ?? "";
  switch (type) {
    case "thinking":
    case "redacted_thinking":
      return { items: [reasoningItem(block.thinking, block.signature ?? block.data)] };
    case "fallback":
      // It only marks where another model took over, and the reply names that model.
      return { items: [] };
    case "compaction":
      return { items: [block] };
    case "tool_use":
      return { items: [callItem("function_call", block)] };
    case "mcp_tool_use":
      return { items: [{ ...callItem("mcp_call", block), server_label: block.server_name }] };
    case "server_tool_use":
      return { items: [callItem(`${asString(block.name)}_call`, block)] };
    case "tool_result": {
      const parts = blocksOf(content).map((part) => partOf(part, role));
      const text = parts.length <= 1 ? asString((parts[0] ?? { text: "" }).text) : undefined;
      return { items: [resultOf("function_call_output", block, text ?? parts)] };
    }
  }
  if (!type.endsWith("_tool_result")) return { part: partOf(block, role) };
  // A server tool's result may come a turn after its call, so it is an item of its own. Its id marks it as the model's.
  const result = resultOf(type.replace(/_tool_result$/, "_call_output"), block, content);
  return { items: [{ ...result, id: block.tool_use_id }] };
}

export function itemsOf(message: JsonObject): JsonObject[] {
  const role = asString(message.role) ?? "user";
  return messageItems(
    role,
    blocksOf(message.content).map((block) => convert(block, role)),
  );
}
