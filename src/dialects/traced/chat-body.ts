// Writes a prompt, which is in the terms of the Responses API, as the body of a chat request.
import { asObject, asObjects, type Json, type JsonObject } from "../../core/json/values.js";
import { isMessage, textOf } from "../items/read.js";
import type { Prompt } from "./payloads.js";

function chatPart({ type, ...part }: JsonObject): JsonObject {
  if (type === "input_text" || type === "output_text") return { type: "text", text: part.text };
  if (type === "input_image") return { type: "image_url", image_url: { url: part.image_url } };
  return type === "input_file" ? { type: "file", file: part } : { type, ...part };
}

function chatContent(content: Json | undefined): Json | undefined {
  if (!Array.isArray(content)) return content;
  const parts = asObjects(content).map(chatPart);
  return parts.length === 1 && parts[0]?.type === "text" ? parts[0].text : parts;
}

function chatMessages(items: JsonObject[]): JsonObject[] {
  const messages: JsonObject[] = [];
  // One reply is one message, with its reasoning, its text and its calls.
  const answer = (): JsonObject => {
    if (messages.at(-1)?.role !== "assistant") messages.push({ role: "assistant", content: null });
    return messages.at(-1) as JsonObject;
  };
  for (const item of items) {
    const { type, role, content, call_id: id } = item;
    if (type === "function_call") {
      const call = { id, type: "function", function: { name: item.name, arguments: item.arguments } };
      answer().tool_calls = [...asObjects(answer().tool_calls), call];
    } else if (type === "function_call_output")
      messages.push({ role: "tool", tool_call_id: id, content: chatContent(item.output) });
    else if (type === "reasoning") {
      const thoughts = [answer().reasoning_content, textOf(content) || textOf(item.summary)];
      answer().reasoning_content = thoughts.filter(Boolean).join("\n\n") || undefined;
    } else if (role === "assistant" && answer().content === null) answer().content = chatContent(content);
    else if (isMessage(item)) messages.push({ role, content: chatContent(content) });
    // Chat has no form for the rest, such as a search that the provider ran, so it is kept as a part.
    else messages.push({ role: "assistant", content: [item] });
  }
  return messages;
}

/** Chat puts the details of a tool, a choice or a format under the name of its type. */
function nested(flat: Json | undefined, kind: string): Json | undefined {
  const { type, ...details } = asObject(flat) ?? {};
  return type === kind ? { type, [kind]: details } : flat;
}

export function chatBody(prompt: Omit<Prompt, "parameters">, settings: JsonObject): JsonObject {
  const { instructions, items, tools } = prompt;
  const { max_output_tokens, reasoning, text, tool_choice, ...shared } = settings;
  return {
    messages: [...(instructions ? [{ role: "system", content: instructions }] : []), ...chatMessages(items)],
    tools: tools.length > 0 ? tools.map((tool) => nested(tool, "function") ?? null) : undefined,
    tool_choice: nested(tool_choice, "function"),
    response_format: nested(asObject(text)?.format, "json_schema"),
    max_completion_tokens: max_output_tokens,
    reasoning_effort: asObject(reasoning)?.effort,
    ...shared,
  };
}
