import type { RecordedRequest } from "../../../core/exchange.js";
import { asString, canonicalJson, type JsonObject, omit } from "../../../core/json.js";
import { inputItems, isMessage } from "../items.js";
import { bodyOf, conversationOf, isItemReference } from "../routes.js";
import type { Archive } from "./archive.js";
import { storedConversation } from "./conversations.js";
import type { HeldItem } from "./item-shapes.js";
import { chainOf } from "./responses.js";

function earlierItems(archive: Archive, request: RecordedRequest): HeldItem[] | undefined {
  const previous = asString(bodyOf(request).previous_response_id);
  if (previous) return chainOf(archive, previous, true);
  const conversation = conversationOf(request);
  return conversation ? storedConversation(archive, conversation)?.items : [];
}

/** The ids of the items that followed a reasoning item would make the upstream ask for it, so they go too. */
const withoutReasoning = (items: JsonObject[]): JsonObject[] =>
  items
    .filter(({ type }) => type !== "reasoning")
    .map((item) =>
      isMessage(item) || /^(function|custom_tool)_call/.test(asString(item.type) ?? "")
        ? omit(item, ["id"])
        : item,
    );

/**
 * Bodies that say the same as the request and need no state, best first. None when the history is not all there.
 * Reasoning travels only while it is stored or in encrypted form, and only within the account that made it.
 */
export function inlinedBodies(archive: Archive, request: RecordedRequest): JsonObject[] {
  const body = bodyOf(request);
  const earlier = earlierItems(archive, request);
  if (!earlier) return [];
  const items = [
    ...earlier.map(({ item }) => item),
    ...inputItems(body.input).map((item) => archive.resolve(item)),
  ];
  if (items.some(isItemReference)) return [];
  const tried = new Set([canonicalJson(body)]);
  return [items, withoutReasoning(items)]
    .map((input) => ({ ...omit(body, ["previous_response_id", "conversation"]), input }))
    .filter((inlined) => tried.size < tried.add(canonicalJson(inlined)).size);
}
