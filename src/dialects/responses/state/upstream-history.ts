import { bodyOf, type RecordedRequest } from "../../../core/http/exchange.js";
import { asString, canonicalJson, type JsonObject } from "../../../core/json/values.js";
import { inputItems, isItemReference } from "../../items/read.js";
import { conversationOf, previousOf } from "../routes.js";
import { Archive } from "./archive.js";
import { chainOf, differsUpstream, storedConversation, storedResponse, wasNeverStored } from "./history.js";
import { pointsAtStub } from "./stubbed.js";

export interface HistoryMismatch {
  reason: string;
  /** Whether the recordings prove it. */
  isCertain(): boolean;
}

function checkConversation(archive: Archive, id: string): HistoryMismatch | undefined {
  const { conversations, deleted } = archive.ledger;
  const state = conversations.get(id);
  if (deleted.has(id) || (state?.created && !state.diverged)) return undefined;
  const mismatch = {
    reason: "The upstream's copy of the conversation may hold other items than this run put there.",
    isCertain: () => differsUpstream(archive, id),
  };
  if (state?.diverged) return mismatch;
  // Another run made it, and turns that this one has not made went to the upstream's copy.
  return mismatch.isCertain() && storedConversation(archive, id)?.deleted === false ? mismatch : undefined;
}

/** Whether the response is from before this run, and the recordings hold all that led up to it. */
function isReplayedChain(archive: Archive, id: string): boolean {
  const recordedAt = storedResponse(archive, id, true)?.creation?.recording.recordedAt;
  return Date.parse(recordedAt ?? "") < archive.ledger.startedAt && chainOf(archive, id, true) !== undefined;
}

/** Why the upstream's history would be the wrong one even if it still has it. */
export function checkUpstreamHistory(
  archive: Archive,
  request: RecordedRequest,
): HistoryMismatch | undefined {
  const { run, upstream } = archive;
  if (pointsAtStub(request))
    return { reason: "The upstream has never seen a stubbed turn.", isCertain: () => true };
  const conversation = conversationOf(request);
  if (conversation) return checkConversation(archive, conversation);
  const previous = previousOf(request);
  if (!previous || archive.ledger.deleted.has(previous)) return undefined;
  if (run.isFork && isReplayedChain(archive, previous))
    return { reason: "Its earlier turns were replayed.", isCertain: () => false };
  if (!run.hasNewValues()) return undefined;
  const itemsIn = (view: Archive): string =>
    canonicalJson(chainOf(view, previous, true)?.map(({ item }) => item));
  if (itemsIn(archive) === itemsIn(new Archive(run, archive.ledger, upstream, "recorded"))) return undefined;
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
export function isAppsOwnMistake(archive: Archive, request: RecordedRequest, overSocket: boolean): boolean {
  const previous = previousOf(request);
  if (archive.ledger.deleted.has(conversationOf(request) ?? previous ?? "")) return true;
  const creation = previous ? storedResponse(archive, previous)?.creation : undefined;
  if (creation && wasNeverStored(creation) && !overSocket) return true;
  return inputItems(bodyOf(request).input).some((item) => isUnusable(archive, item, overSocket));
}
