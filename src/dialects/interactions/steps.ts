// An interaction's steps as items in the Responses shape.
import { asList, asObjects, asString, type Json, type JsonObject, omit } from "../../core/json/values.js";
import { argumentsText } from "../../core/reply-writer.js";
import { textOf } from "../items/read.js";
import { callItem, dataUrl, messageItems, reasoningItem, resultItem, textPart } from "../message-items.js";

const CONTENT_TYPES = ["text", "image", "audio", "video", "document"];

const isContent = ({ type }: JsonObject): boolean => CONTENT_TYPES.includes(asString(type) ?? "");

const contentOf = (content: Json | undefined): JsonObject[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : asObjects(asList(content));

/** A request's `input` is a list of steps, or else the content of one user's message. */
export function inputSteps(input: Json | undefined): JsonObject[] {
  const entries = contentOf(input);
  return entries.length > 0 && entries.every(isContent)
    ? [{ type: "user_input", content: entries }]
    : entries;
}

function partOf(content: JsonObject, role: string): JsonObject {
  const { type, text, annotations, data, mime_type, uri } = content;
  if (type === "text") return textPart(role, text, annotations);
  const inline = typeof data === "string" ? dataUrl(asString(mime_type), data) : undefined;
  if (type === "image") return { type: "input_image", image_url: inline ?? uri };
  return isContent(content) ? { type: "input_file", file_data: inline, file_url: uri } : content;
}

function resultOf(result: Json | undefined): Json {
  const parts = asObjects(result);
  if (parts.length > 0 && parts.every(isContent)) return parts.map((part) => partOf(part, "user"));
  return argumentsText(result ?? "");
}

function toolItem(step: JsonObject, family: string, isCall: boolean): JsonObject {
  const { id, call_id, name = family, result, is_error } = step;
  if (!isCall)
    return resultItem(`${family}_call_output`, { call_id, name, output: resultOf(result) }, is_error);
  const input = step.arguments ?? omit(step, ["type", "id", "name", "signature"]);
  return callItem(`${family}_call`, { id, name, input });
}

export function itemsOf(step: JsonObject): JsonObject[] {
  if (step.type === "thought") return [reasoningItem(textOf(step.summary), step.signature)];
  const [, family, kind] = /^(\w+)_(call|result)$/.exec(asString(step.type) ?? "") ?? [];
  if (family) return [toolItem(step, family, kind === "call")];
  // Earlier clients sent turns with a role in the place of steps.
  const role = step.type === "model_output" || step.role === "model" ? "assistant" : "user";
  if (step.content === undefined) return step.type === "model_output" ? [] : [step];
  return messageItems(
    role,
    contentOf(step.content).map((content) =>
      isContent(content) ? { part: partOf(content, role) } : { items: itemsOf(content) },
    ),
  );
}
