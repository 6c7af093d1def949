import { hash } from "node:crypto";
import { asObjects, asString, type Json, type JsonObject, omit } from "../../../core/json/values.js";
import { isMessage } from "../../items/read.js";

/** An item as it was sent or generated, with the id that listings give it. */
export interface HeldItem {
  id: string;
  item: JsonObject;
}

/** OpenAI invents ids for input items. Ours come from where the item stands, so they never change. */
export function holdItems(items: JsonObject[], origin: string): HeldItem[] {
  return items.map((item, index) => {
    const prefix = isMessage(item) ? "msg" : asString(item.type)?.startsWith("function_call") ? "fc" : "item";
    return {
      id: asString(item.id) ?? `${prefix}_${hash("sha256", `${origin}/${index}`).slice(0, 50)}`,
      item,
    };
  });
}

function listedPart(part: JsonObject, include: readonly string[]): JsonObject {
  if (part.type === "output_text") return { type: part.type, annotations: [], logprobs: [], ...part };
  if (part.type === "input_file") return { type: part.type, file_id: null, ...omit(part, ["file_data"]) };
  if (part.type !== "input_image") return part;
  const url = include.includes("message.input_image.image_url") ? part.image_url : null;
  return { type: part.type, detail: "auto", file_id: null, ...part, image_url: url ?? null };
}

function listedContent({ content, role }: JsonObject, include: readonly string[]): Json {
  const type = role === "assistant" ? "output_text" : "input_text";
  const parts = typeof content === "string" ? [{ type, text: content }] : asObjects(content);
  return parts.map((part) => listedPart(part, include));
}

/** The item as OpenAI lists it: typed, with an id and a status, and without inline media unless included. */
export function listedItem({ id, item }: HeldItem, include: readonly string[]): JsonObject {
  if (isMessage(item)) {
    return {
      id,
      type: "message",
      status: "completed",
      ...omit(item, ["id", "type"]),
      content: listedContent(item, include),
    };
  }
  const status = /_call(_output)?$/.test(asString(item.type) ?? "") ? "completed" : undefined;
  return { id, type: item.type, status, ...omit(item, ["id"]) };
}

export function listOf(data: JsonObject[], hasMore: boolean): JsonObject {
  return {
    object: "list",
    data,
    first_id: data[0]?.id ?? null,
    has_more: hasMore,
    last_id: data.at(-1)?.id ?? null,
  };
}
