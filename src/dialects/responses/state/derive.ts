import { errorBody } from "../../../core/errors.js";
import {
  bodyOf,
  isEventStream,
  jsonResponse,
  type RecordedRequest,
  type RecordedResponse,
} from "../../../core/http/exchange.js";
import { frameEvent } from "../../../core/http/sse.js";
import { asNumber, asObjects, type JsonObject, stringsOf } from "../../../core/json/values.js";
import { streamResponse } from "../../../core/reply-writer.js";
import { inputItems } from "../../items/read.js";
import { conversationRoute, isPending, responseRoute } from "../routes.js";
import { responseFrames } from "../write-stream.js";
import type { Archive, Found } from "./archive.js";
import { chainOf, type StoredResponse, storedConversation, storedResponse } from "./history.js";
import { type HeldItem, holdItems, listedItem, listOf } from "./item-shapes.js";

const notFound = (kind: string, id: string): RecordedResponse =>
  jsonResponse(404, errorBody(`${kind} with id '${id}' not found.`, null));

const invalid = (name: string, expected: string): RecordedResponse =>
  jsonResponse(400, errorBody(`Invalid '${name}': expected ${expected}.`, "invalid_value"));

const included = (query: URLSearchParams): string[] => [
  ...query.getAll("include[]"),
  ...query.getAll("include"),
];

function page(items: HeldItem[], query: URLSearchParams): RecordedResponse | undefined {
  const limit = Number(query.get("limit") ?? 20);
  const order = query.get("order") ?? "desc";
  if (!Number.isInteger(limit) || limit < 1 || limit > 100)
    return invalid("limit", "an integer from 1 to 100");
  if (order !== "asc" && order !== "desc") return invalid("order", "'asc' or 'desc'");
  const ordered = order === "asc" ? items : items.toReversed();
  const after = query.get("after");
  const start = ordered.findLastIndex(({ id }) => id === after) + 1;
  // An id that OpenAI invented cannot be placed among ours.
  if (after && start === 0) return undefined;
  const data = ordered.slice(start, start + limit).map((item) => listedItem(item, included(query)));
  return jsonResponse(200, listOf(data, start + limit < ordered.length));
}

function resumedStream(
  archive: Archive,
  { stream, latest }: StoredResponse,
  query: URLSearchParams,
): RecordedResponse | undefined {
  const after = Number(query.get("starting_after") ?? -1);
  if (!Number.isInteger(after)) return invalid("starting_after", "an integer");
  const frames = stream ? archive.response(stream).body : responseFrames(archive.reply(latest));
  const numbers = frames.map((frame, index) => asNumber(frameEvent(frame)?.sequence_number) ?? index);
  // A recording that is itself a resumed stream lacks the events before it.
  const isWhole = (numbers[0] ?? 0) <= Math.max(after + 1, 0);
  if (!isWhole && after >= 0) return undefined;
  const body = isWhole
    ? frames.filter((_, index) => (numbers[index] ?? 0) > after)
    : responseFrames(archive.reply(latest));
  return streamResponse(body);
}

/** Whether the read asks for output, such as `file_search_call.results`, that the recorded call did not. */
function asksForMore({ recording: { request }, reply }: Found, query: URLSearchParams): boolean {
  const had = [...stringsOf(bodyOf(request).include), ...included(new URLSearchParams(request.query))];
  return included(query).some(
    (name) =>
      !had.includes(name) &&
      !name.startsWith("message.input_") &&
      asObjects(reply.output).some(({ type }) => name.startsWith(`${type}.`)),
  );
}

function readResponse(
  archive: Archive,
  { id, action }: { id: string; action?: string },
  query: URLSearchParams,
  isRepeat: boolean,
): RecordedResponse | undefined {
  const stored = storedResponse(archive, id);
  if (!stored) return undefined;
  const { latest, isGone } = stored;
  if (isGone) return notFound("Response", id);
  if (action === "input_items") {
    const items = chainOf(archive, id, false);
    return items && page(items, query);
  }
  const isStreamed = query.get("stream")?.toLowerCase() === "true";
  if (isPending(latest.reply)) {
    const { polled } = archive.ledger;
    // Told "in progress" for ever, a polling app would never end. A miss ends it.
    if (archive.run.goesLive || isStreamed || isRepeat || polled.has(id)) return undefined;
    polled.add(id);
  }
  if (asksForMore(latest, query)) return undefined;
  if (isStreamed) return resumedStream(archive, stored, query);
  if (isEventStream(latest.recording.response)) return jsonResponse(200, archive.reply(latest));
  return {
    status: 200,
    headers: { "content-type": "application/json" },
    body: archive.response(latest).body,
  };
}

export function deriveRead(
  archive: Archive,
  request: RecordedRequest,
  isRepeat: boolean,
): RecordedResponse | undefined {
  if (request.method !== "GET") return undefined;
  const query = new URLSearchParams(request.query);

  const response = responseRoute(request.path);
  if (response && (response.action ?? "input_items") === "input_items") {
    return readResponse(archive, response, query, isRepeat);
  }
  const route = conversationRoute(request.path);
  if (!route?.items) return undefined;
  const { items, deleted } = storedConversation(archive, route.id) ?? {};
  if (deleted) return notFound("Conversation", route.id);
  if (!route.itemId) return items && page(items, query);
  const item = items?.find(({ id }) => id === route.itemId);
  return item && jsonResponse(200, listedItem(item, included(query)));
}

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
  const origin = `${id}/${archive.ledger.conversations.get(id)?.historyDigest}`;
  const added = inputItems(bodyOf(request).items).map((item) => archive.resolve(item));
  return listOf(
    holdItems(added, origin).map((item) => listedItem(item, [])),
    false,
  );
}
