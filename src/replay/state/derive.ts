import { errorBody } from "../../protocol/errors.js";
import {
  isEventStream,
  jsonResponse,
  type RecordedRequest,
  type RecordedResponse,
} from "../../protocol/exchange.js";
import { isPending } from "../../protocol/items.js";
import { asNumber } from "../../protocol/json.js";
import { bodyOf, conversationRoute, responseRoute } from "../../protocol/routes.js";
import { frameEvent } from "../../protocol/sse.js";
import { allowsUpstream } from "../options.js";
import type { Run } from "../run.js";
import { History, type StoredResponse } from "./history.js";
import { type HeldItem, listedItem, listOf } from "./item-shapes.js";
import { syntheticFrames } from "./synthetic-stream.js";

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
  { stream, object }: StoredResponse,
  query: URLSearchParams,
): RecordedResponse | undefined {
  const after = Number(query.get("starting_after") ?? -1);
  if (!Number.isInteger(after)) return invalid("starting_after", "an integer");
  const frames = stream?.body ?? (isPending(object) ? [] : syntheticFrames(object));
  const numbers = frames.map((frame, index) => asNumber(frameEvent(frame)?.sequence_number) ?? index);
  // A recording that is itself a resumed stream lacks the events before it.
  if (numbers[0] === undefined || numbers[0] > after + 1) return undefined;
  const body = frames.filter((_, index) => (numbers[index] ?? 0) > after);
  return { status: 200, headers: { "content-type": "text/event-stream; charset=utf-8" }, body };
}

function readResponse(
  run: Run,
  id: string,
  action: string | undefined,
  query: URLSearchParams,
  isRepeat: boolean,
) {
  const history = new History(run);
  const stored = history.response(id);
  if (!stored) return undefined;
  const { object, latest, creation } = stored;
  const unstored =
    (object.store === false || (creation && bodyOf(creation.recording.request).store === false)) &&
    !object.background;
  if (stored.deleted || unstored) return notFound("Response", id);
  if (action === "input_items") {
    const items = history.chain(id, false);
    return items && page(items, query);
  }
  if (isPending(object)) {
    // Told "in progress" for ever, a polling app would never end. A miss does.
    if (allowsUpstream(run.options.mode) || isRepeat || run.state.polled.has(id)) return undefined;
    run.state.polled.add(id);
  }
  if (query.get("stream") === "true") return resumedStream(stored, query);
  if (isEventStream(latest)) return jsonResponse(200, object);
  return { status: 200, headers: { "content-type": "application/json" }, body: latest.body };
}

/** Answers a read that was never recorded from what other recordings show, where they show enough. */
export function deriveRead(
  run: Run,
  request: RecordedRequest,
  isRepeat: boolean,
): RecordedResponse | undefined {
  if (request.method !== "GET") return undefined;
  const query = new URLSearchParams(request.query);
  const response = responseRoute(request.path);
  if (response && (response.action ?? "input_items") === "input_items") {
    return readResponse(run, response.id, response.action, query, isRepeat);
  }
  const route = conversationRoute(request.path);
  const conversation = route?.items ? new History(run).conversation(route.id) : undefined;
  if (!route || !conversation) return undefined;
  if (conversation.deleted) return notFound("Conversation", route.id);
  if (!route.itemId) return page(conversation.items, query);
  const item = conversation.items.find(({ id }) => id === route.itemId);
  return item && jsonResponse(200, listedItem(item, included(query)));
}
