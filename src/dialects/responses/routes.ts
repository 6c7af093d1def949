import { bodyOf, type RecordedRequest } from "../../core/http/exchange.js";
import { asObject, asObjects, asString, type JsonObject } from "../../core/json/values.js";
import { isUnfinished } from "../../core/turn.js";
import { isItemReference } from "../items/read.js";

export const RESPONSES = "/v1/responses";
export const COMPACT = "/v1/responses/compact";
const INPUT_TOKENS = "/v1/responses/input_tokens";
export const CONVERSATIONS = "/v1/conversations";

/** Routes whose body has the shape of a Responses request. */
export const takesResponsesInput = (path: string): boolean =>
  path === RESPONSES || path === COMPACT || path === INPUT_TOKENS;

export const createsResponse = ({ method, path }: RecordedRequest): boolean =>
  method === "POST" && path === RESPONSES;

/** Splits `/v1/responses/{id}[/action]`. */
export function responseRoute(path: string): { id: string; action?: string } | undefined {
  const [, id, action] = /^\/v1\/responses\/([^/]+)(?:\/([^/]+))?$/.exec(path) ?? [];
  return id && !takesResponsesInput(path) ? { id, action } : undefined;
}

/** Splits `/v1/conversations/{id}[/items[/{itemId}]]`. */
export function conversationRoute(path: string): { id: string; items: boolean; itemId?: string } | undefined {
  const [, id, items, itemId] = /^\/v1\/conversations\/([^/]+)(\/items(?:\/([^/]+))?)?$/.exec(path) ?? [];
  return id ? { id, items: items !== undefined, itemId } : undefined;
}

/** The response that a request carries on from. */
export const previousOf = (request: RecordedRequest): string | undefined =>
  asString(bodyOf(request).previous_response_id);

/** The conversation that a request names, in its path or its body. */
export function conversationOf(request: RecordedRequest): string | undefined {
  if (!takesResponsesInput(request.path)) return conversationRoute(request.path)?.id;
  const { conversation } = bodyOf(request);
  return asString(conversation) ?? asString(asObject(conversation)?.id);
}

/** Whether the answer draws on earlier traffic that the request does not repeat. */
export function leansOnServerState(request: RecordedRequest): boolean {
  if (!takesResponsesInput(request.path)) return /^\/v1\/(responses|conversations)\//.test(request.path);
  const body = bodyOf(request);
  return (
    Boolean(body.previous_response_id || body.conversation) || asObjects(body.input).some(isItemReference)
  );
}

export const createsConversation = ({ method, path }: RecordedRequest): boolean =>
  method === "POST" && path === CONVERSATIONS;

export const editsItems = ({ method, path }: RecordedRequest): boolean =>
  method !== "GET" && conversationRoute(path)?.items === true;

export const changesConversation = (request: RecordedRequest): boolean =>
  createsConversation(request) ||
  editsItems(request) ||
  (createsResponse(request) && conversationOf(request) !== undefined);

export const isPending = (response: JsonObject): boolean => isUnfinished(response.status);
