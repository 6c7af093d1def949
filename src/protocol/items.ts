import { asObjects, asString, type Json, type JsonObject } from "./json.js";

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

export const isPending = (response: JsonObject): boolean =>
  response.status === "queued" || response.status === "in_progress";
