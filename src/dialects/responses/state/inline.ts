// Puts the history that a request only points at into the request itself: to resend it, and for `compare`.

import type { RepeatedRequest } from "../../../core/dialect.js";
import { bodyOf, type RecordedRequest, type RecordedResponse } from "../../../core/http/exchange.js";
import {
  asObject,
  asObjects,
  asString,
  canonicalJson,
  isObject,
  type JsonObject,
  omit,
} from "../../../core/json/values.js";
import { mayHoldPlaceholder } from "../../../matching/placeholders.js";
import { inputItems, isItemReference, isMessage } from "../../items/read.js";
import { usesRemoteTools } from "../../openai/common.js";
import { foldResponse } from "../../openai/replies.js";
import { conversationOf, createsResponse, previousOf } from "../routes.js";
import type { Archive } from "./archive.js";
import { chainOf, storedConversation } from "./history.js";
import { forUpstream, pointsAtStub, stubbedTurns } from "./stubbed.js";

/** What came before the request. Nothing when the recordings do not show it. */
export function earlierItems(archive: Archive, request: RecordedRequest): JsonObject[] | undefined {
  const previous = previousOf(request);
  const conversation = conversationOf(request);
  if (!previous && !conversation) return [];
  const held = previous
    ? chainOf(archive, previous, true)
    : storedConversation(archive, conversation ?? "")?.items;
  return held?.map(({ item }) => item);
}

function inlined(archive: Archive, body: JsonObject, earlier: JsonObject[] | undefined): JsonObject {
  const input = [...(earlier ?? []), ...inputItems(body.input).map((item) => archive.resolve(item))];
  return {
    ...omit(body, earlier ? ["previous_response_id", "conversation"] : ["conversation"]),
    input: input.flatMap(forUpstream),
  };
}

const hasReferences = (body: JsonObject): boolean => asObjects(body.input).some(isItemReference);

/** Writes out the items that a request refers to, and leaves its link to a chain or a conversation. */
export function withItems(archive: Archive, request: RecordedRequest): RecordedRequest | undefined {
  const body = bodyOf(request);
  if (!hasReferences(body)) return undefined;
  const input = inputItems(body.input).map((item) => {
    const whole = archive.resolve(item);
    // The run that recorded the item numbered its secrets in its own way.
    return mayHoldPlaceholder(canonicalJson(whole)) ? item : whole;
  });
  return { ...request, body: { ...body, input } };
}

const isHostedCall = ({ type, call_id }: JsonObject): boolean =>
  call_id === undefined && /_call$/.test(asString(type) ?? "");

/**
 * An item's id makes the upstream ask for the reasoning that came before it, so ids go too. A call that the upstream
 * ran itself cannot do without its id, so it goes or stays with its reasoning.
 */
function withoutReasoning(body: JsonObject): JsonObject {
  let followsReasoning = false;
  const input = asObjects(body.input).flatMap((item): JsonObject[] => {
    if (item.type === "reasoning") {
      followsReasoning = true;
      return [];
    }
    if (item.role === "user") followsReasoning = false;
    if (isHostedCall(item)) return followsReasoning ? [] : [item];
    return [isMessage(item) || item.call_id !== undefined ? omit(item, ["id"]) : item];
  });
  return { ...body, input };
}

/** Where earlier turns were not recorded, as in mode off, the upstream still has all but the stubbed ones. */
function withStubbedTurns(archive: Archive, request: RecordedRequest): JsonObject | undefined {
  const { items, previous } = stubbedTurns(archive, request) ?? {};
  return items && { ...inlined(archive, bodyOf(request), items), previous_response_id: previous };
}

/**
 * Bodies that say the same as the request and need no state, best first. None when the history is not all there.
 * Reasoning travels only while it is stored or in encrypted form, and only within the account that made it.
 */
export function bodiesToResend(archive: Archive, request: RecordedRequest): JsonObject[] {
  const earlier = earlierItems(archive, request);
  const whole = earlier ? inlined(archive, bodyOf(request), earlier) : withStubbedTurns(archive, request);
  if (!whole || (hasReferences(whole) && !pointsAtStub(request))) return [];
  const tried = new Set([canonicalJson(request.body)]);
  return [whole, withoutReasoning(whole)].filter((body) => tried.size < tried.add(canonicalJson(body)).size);
}

type Inlined = { body: JsonObject; notes?: string[] };

/** Gives a body its history, and a note that says how far that worked. */
export function withEarlier(archive: Archive, body: JsonObject, earlier: JsonObject[] | undefined): Inlined {
  if (!body.previous_response_id && !body.conversation && !hasReferences(body)) return { body };
  const whole = inlined(archive, body, earlier);
  // Naming a response or an item only reads it, so what no recording holds is left for the upstream to find.
  const isWhole = earlier && !hasReferences(whole);
  const note = isWhole
    ? "history inlined from the recordings"
    : "needs history that only the upstream may have";
  return { body: whole, notes: [note] };
}

export function askAgain(
  request: RecordedRequest,
  model: string | undefined,
  addHistory = (body: JsonObject): Inlined => ({ body }),
): RepeatedRequest | undefined {
  const recorded = request.body;
  if (!createsResponse(request) || !isObject(recorded) || recorded.generate === false) return undefined;
  const atOnce = omit(recorded, ["background", "background_options"]);
  const { body, notes = [] } = addHistory({ ...atOnce, model: model ?? recorded.model, store: false });
  const whole = { request: { ...request, body }, notes, usesRemoteTools: usesRemoteTools(recorded) };
  const reasoning = asObjects(body.input).filter(({ type }) => type === "reasoning");
  if (reasoning.length === 0) return whole;
  const plain = {
    ...whole,
    request: { ...request, body: withoutReasoning(body) },
    notes: [...notes, "earlier reasoning left out"],
  };
  // Reasoning travels only in encrypted form, and only to the model and the account that made it.
  if (body.model !== recorded.model || !reasoning.every((item) => item.encrypted_content)) return plain;
  const isForeign = (refusal: RecordedResponse): boolean =>
    refusal.status === 400 && asObject(foldResponse(refusal)?.error)?.code === "invalid_encrypted_content";
  return { ...whole, afterRefusal: (refusal) => (isForeign(refusal) ? plain : undefined) };
}
