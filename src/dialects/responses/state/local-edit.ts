import type { RecordedRequest } from "../../../core/exchange.js";
import type { JsonObject } from "../../../core/json.js";
import { inputItems } from "../items.js";
import { bodyOf, conversationRoute, responseRoute } from "../routes.js";
import type { Archive } from "./archive.js";
import { storedConversation } from "./conversations.js";
import { holdItems, listedItem, listOf } from "./item-shapes.js";

/**
 * The answer to a deletion, or to an edit of a conversation's items, that the upstream had nothing to apply to.
 * Later turns are resent from the recordings anyway, so it needs no more than the right shape.
 */
export function localEdit(archive: Archive, request: RecordedRequest): JsonObject | undefined {
  const { method, path } = request;
  const response = responseRoute(path);
  if (response)
    return method === "DELETE" ? { id: response.id, object: "response", deleted: true } : undefined;
  const { id = "", items, itemId } = conversationRoute(path) ?? {};
  if (!items) return method === "DELETE" ? { id, object: "conversation.deleted", deleted: true } : undefined;
  const held = storedConversation(archive, id)?.items;
  if (!held || method === "GET") return undefined;
  if (itemId) return held.some((item) => item.id === itemId) ? { id, object: "conversation" } : undefined;
  const origin = `${id}/${archive.run.state.conversations.get(id)?.held}`;
  const added = inputItems(bodyOf(request).items).map((item) => archive.resolve(item));
  return listOf(
    holdItems(added, origin).map((item) => listedItem(item, [])),
    false,
  );
}
