// The upstream has never seen a stubbed turn, so a live call that carries on from one must spell it out.
import { bodyOf, type RecordedRequest } from "../../../core/http/exchange.js";
import { type JsonObject, omit } from "../../../core/json/values.js";
import type { HttpRecording } from "../../../core/recording.js";
import { isStubId } from "../../../core/reply-writer.js";
import { inputItems, isItemReference } from "../../items/read.js";
import { conversationOf, previousOf } from "../routes.js";
import type { Archive } from "./archive.js";
import { storedResponse } from "./history.js";
import type { Ledger } from "./ledger.js";

export function pointsAtStub(request: RecordedRequest): boolean {
  const needsUpstream = (item: JsonObject): boolean => isItemReference(item) || item.type === "reasoning";
  const items = inputItems(bodyOf(request).input);
  return isStubId(previousOf(request)) || items.some((item) => isStubId(item.id) && needsUpstream(item));
}

/** An item as the upstream will take it. It would look a stub's id up, and accepts only reasoning of its own. */
export function forUpstream(item: JsonObject): JsonObject[] {
  if (!isStubId(item.id) || isItemReference(item)) return [item];
  return item.type === "reasoning" ? [] : [omit(item, ["id"])];
}

/** The items of the stubbed turns right before a request, and the response that those carry on from. */
export function stubbedTurns(
  archive: Archive,
  request: RecordedRequest,
): { items: JsonObject[]; previous?: string } | undefined {
  const items: JsonObject[] = [];
  let previous = previousOf(request);
  while (previous && isStubId(previous)) {
    const { creation } = storedResponse(archive, previous) ?? {};
    if (!creation) return undefined;
    items.unshift(...archive.input(creation), ...archive.output(creation));
    previous = previousOf(creation.recording.request);
  }
  return items.length > 0 ? { items, previous } : undefined;
}

/** Stubs are not stored, so the turn after them keeps where they stood. */
export function stubMarks(
  { stubbed, conversations }: Ledger,
  request: RecordedRequest,
): HttpRecording["conversation"] {
  const stub = previousOf(request) ?? conversations.get(conversationOf(request) ?? "")?.steps.at(-1)?.file;
  let beforeStubs: string | undefined;
  let turn = stubbed.get(stub ?? "");
  if (!turn) return undefined;
  for (; turn; turn = stubbed.get(beforeStubs ?? "")) beforeStubs = previousOf(turn.recording.request);
  return { stub, beforeStubs };
}
