import type { RecordedRequest } from "../../core/exchange.js";
import { asObject, asObjects, asString, type JsonObject } from "../../core/json.js";

export const RESPONSES = "/v1/responses";
export const COMPACT = "/v1/responses/compact";
export const INPUT_TOKENS = "/v1/responses/input_tokens";
export const CHAT = "/v1/chat/completions";
export const CONVERSATIONS = "/v1/conversations";

/** Routes whose body has the shape of a Responses request. */
export const takesResponsesInput = (path: string): boolean =>
  path === RESPONSES || path === COMPACT || path === INPUT_TOKENS;

export const createsResponse = ({ method, path }: RecordedRequest): boolean =>
  method === "POST" && path === RESPONSES;

export const bodyOf = (request: RecordedRequest): JsonObject => asObject(request.body) ?? {};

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

/** The conversation that a request names, in its path or its body. */
export function conversationOf(request: RecordedRequest): string | undefined {
  if (!takesResponsesInput(request.path)) return conversationRoute(request.path)?.id;
  const { conversation } = bodyOf(request);
  return asString(conversation) ?? asString(asObject(conversation)?.id);
}

/** `type` is optional on a reference, so a bare id is one too. */
export const isItemReference = (item: JsonObject): boolean =>
  item.type === "item_reference" || (item.type == null && item.role == null && typeof item.id === "string");

/** Whether the answer draws on earlier traffic that the request does not repeat. */
export function leansOnServerState(request: RecordedRequest): boolean {
  if (!takesResponsesInput(request.path)) return /^\/v1\/(responses|conversations)\//.test(request.path);
  const body = bodyOf(request);
  return (
    Boolean(body.previous_response_id || body.conversation) || asObjects(body.input).some(isItemReference)
  );
}

const GENERATES =
  /^\/v1\/(responses(\/compact|\/input_tokens)?|(chat\/)?completions|embeddings|moderations|(audio|images)\/\w+)$/;

/** Whether a second, identical call is expected to do or see something new. Unknown routes may. */
export function isStateful(request: RecordedRequest): boolean {
  if (request.method === "GET") return !request.path.startsWith("/v1/models");
  return !GENERATES.test(request.path) || conversationOf(request) !== undefined;
}
