// For protocols whose messages mix text, reasoning and calls in one list of parts.
import { asObjects, asString, type Json, type JsonObject } from "../core/json/values.js";
import { argumentsText } from "../core/reply-writer.js";

/** A part of a message's content, or else items of their own. All in the Responses shape. */
export type Converted = { part: JsonObject } | { items: JsonObject[] };

/** A citation splits a sentence into parts. They become one text again, and each citation keeps its place. */
function addPart(content: JsonObject[], part: JsonObject): void {
  if (part.type !== "output_text") return void content.push(part);
  const before = content.at(-1)?.type === part.type ? content.pop() : undefined;
  const start = asString(before?.text) ?? "";
  const text = start + (asString(part.text) ?? "");
  const cited = asObjects(part.annotations).map((source) => ({
    start_index: start.length,
    end_index: text.length,
    ...source,
  }));
  content.push(textPart("assistant", text, [...asObjects(before?.annotations), ...cited]));
}

/** Neighbouring parts become one message. */
export function messageItems(role: string, converted: Converted[]): JsonObject[] {
  const items: JsonObject[] = [];
  let content: JsonObject[] | undefined;
  for (const next of converted) {
    if ("items" in next) {
      items.push(...next.items);
      if (next.items.length > 0) content = undefined;
    } else if (content) addPart(content, next.part);
    else {
      content = [];
      addPart(content, next.part);
      items.push({ type: "message", role, content });
    }
  }
  return items;
}

export const textPart = (role: string, text: Json | undefined, annotations?: Json): JsonObject => ({
  type: role === "assistant" ? "output_text" : "input_text",
  text,
  ...(asObjects(annotations).length > 0 && { annotations }),
});

export const reasoningItem = (text: Json | undefined, signature: Json | undefined): JsonObject => ({
  type: "reasoning",
  content: text ? [{ type: "reasoning_text", text }] : [],
  ...(signature && { encrypted_content: signature }),
});

/** `input` is the call's arguments, or their text. */
export const callItem = (type: string, { id, name, input }: JsonObject): JsonObject => ({
  type,
  call_id: id,
  name,
  arguments: argumentsText(input ?? {}),
});

/** `failure` is the protocol's sign that the tool failed, if it gave one. */
export const resultItem = (type: string, fields: JsonObject, failure: Json | undefined): JsonObject =>
  failure ? { type, ...fields, status: "failed" } : { type, ...fields };

export const dataUrl = (mediaType = "application/octet-stream", base64 = ""): string =>
  `data:${mediaType};base64,${base64}`;
