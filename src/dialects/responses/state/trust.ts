import type { RecordedRequest } from "../../../core/exchange.js";
import { asString, canonicalJson, type JsonObject } from "../../../core/json.js";
import { inputItems } from "../items.js";
import { bodyOf, conversationOf, isItemReference } from "../routes.js";
import { Archive } from "./archive.js";
import { differsUpstream, storedConversation } from "./conversations.js";
import { chainOf, storedResponse, wasNeverStored } from "./responses.js";

export interface Doubt {
  reason: string;
  /** Whether the recordings prove it. */
  isCertain(): boolean;
}

function distrustConversation(archive: Archive, id: string): Doubt | undefined {
  const { conversations, deleted } = archive.run.state;
  const state = conversations.get(id);
  if (deleted.has(id) || (state?.created && !state.diverged)) return undefined;
  const doubt = {
    reason: "The upstream's copy of the conversation may hold other items than this run put there.",
    isCertain: () => differsUpstream(archive, id),
  };
  if (state?.diverged) return doubt;
  // Another run made it, and turns that this one has not made went to the upstream's copy.
  return doubt.isCertain() && storedConversation(archive, id)?.deleted === false ? doubt : undefined;
}

/** Why the upstream's history would be the wrong one even if it still has it. */
export function distrust(archive: Archive, request: RecordedRequest): Doubt | undefined {
  const { run, upstream } = archive;
  const conversation = conversationOf(request);
  if (conversation) return distrustConversation(archive, conversation);
  const previous = asString(bodyOf(request).previous_response_id);
  if (!previous || run.rebinding.isEmpty || run.state.deleted.has(previous)) return undefined;
  const itemsIn = (view: Archive): string =>
    canonicalJson(chainOf(view, previous, true)?.map(({ item }) => item));
  if (itemsIn(archive) === itemsIn(new Archive(run, upstream, "recorded"))) return undefined;
  return {
    reason: "The upstream's copy of the earlier turns holds the recorded values of variables.",
    isCertain: () => false,
  };
}

/** A reference to an item that was never stored, or reasoning that is not as the model gave it. */
function isUnusable(archive: Archive, item: JsonObject, overSocket: boolean): boolean {
  const id = asString(item.id);
  if (id === undefined || !(isItemReference(item) || item.type === "reasoning")) return false;
  const sources = archive.find(id, (found) => found.length > 0);
  if (sources.length === 0) return !isItemReference(item);
  const blob = asString(item.encrypted_content);
  if (blob)
    return !sources.some(({ recording }) => recording.response.body.some((line) => line.includes(blob)));
  return !overSocket && sources.every(wasNeverStored);
}

/** Whether the upstream would refuse the call in a live run too. Resending it would hide a bug of the app's. */
export function isAppsOwnFault(archive: Archive, request: RecordedRequest, overSocket: boolean): boolean {
  const { previous_response_id, input } = bodyOf(request);
  const previous = asString(previous_response_id);
  if (archive.run.state.deleted.has(conversationOf(request) ?? previous ?? "")) return true;
  const creation = previous ? storedResponse(archive, previous)?.creation : undefined;
  if (creation && wasNeverStored(creation) && !overSocket) return true;
  return inputItems(input).some((item) => isUnusable(archive, item, overSocket));
}
