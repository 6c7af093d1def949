// MCP's messages, which are JSON-RPC, and what each means to one who stands between a client and its server.

import { RespoolError } from "../../core/errors.js";
import { decodeText } from "../../core/http/request.js";
import { asObject, asString, type JsonObject } from "../../core/json/values.js";

export type MessageId = string | number;

export interface Message {
  kind: "request" | "notification" | "response";
  id?: MessageId;
  /** Empty for a response. */
  method: string;
  body: JsonObject;
  /** As it came, on one line. */
  text: string;
  /** `body` has rounded an integer that `text` holds. */
  isRounded?: boolean;
}

export const METHOD_NOT_FOUND = -32601;
const INVALID_REQUEST = -32600;
export const PROBE = "server/discover";
export const INTERNAL_ERROR = -32603;

const asId = (value: unknown): MessageId | undefined =>
  typeof value === "string" || typeof value === "number" ? value : undefined;

function messageFrom(body: JsonObject, text: string): Message {
  const [id, method = ""] = [asId(body.id), asString(body.method)];
  return {
    kind: !method ? "response" : id === undefined ? "notification" : "request",
    id,
    method,
    body,
    text,
  };
}

export function writeMessage(fields: JsonObject): Message {
  const body = { jsonrpc: "2.0", ...fields };
  return messageFrom(body, JSON.stringify(body));
}

/** Nothing for text that is no message, such as a line that a server logs on the wrong stream. */
export function parseMessage(text: string): Message | undefined {
  const { body, exactIntegers } = decodeText(text);
  const fields = asObject(body);
  if (!fields || !(asString(fields.method) || "result" in fields || asObject(fields.error))) return undefined;
  return { ...messageFrom(fields, text.replace(/[\r\n]/g, "")), isRounded: exactIntegers !== undefined };
}

export function readClientMessage(text: string): Message {
  const message = parseMessage(text);
  if (message) return message;
  throw new RespoolError(
    "bad_body",
    "The MCP client sent something other than one JSON-RPC message. Send one at a time, with no batches.",
  );
}

export const paramsOf = ({ body }: Message): JsonObject => asObject(body.params) ?? {};
export const metaOf = (message: Message): JsonObject => asObject(paramsOf(message)._meta) ?? {};

export const errorResponse = (id: MessageId | undefined, message: string): Message =>
  writeMessage({
    id: id ?? null,
    error: { code: id === undefined ? INVALID_REQUEST : INTERNAL_ERROR, message },
  });

/** What opens a session in the generation up to 2025-11-25. The next one has no sessions. */
export const isHandshake = ({ method }: Message): boolean => method === "initialize";
export const endsHandshake = ({ method }: Message): boolean => method === "notifications/initialized";

/** How a client asks whether its server is of the newer generation. Any error means that it is not. */
export const isProbe = ({ method }: Message): boolean => method === PROBE;
export const declineProbe = ({ id }: Message): Message =>
  writeMessage({ id, error: { code: METHOD_NOT_FOUND, message: "Method not found" } });

export const isListing = (method = ""): boolean => method.endsWith("/list");

/** Whether a request of this method is one that every client makes before it calls a tool. */
export const opensOrLists = (method = ""): boolean =>
  method === "initialize" || method === PROBE || isListing(method);

export const plainHandshake = (): Message =>
  writeMessage({
    id: 0,
    method: "initialize",
    params: {
      protocolVersion: "2025-06-18",
      capabilities: {},
      clientInfo: { name: "respool", version: "1" },
    },
  });

/** Whether a server that starts late must get this message before any call. */
export const setsUpSession = (message: Message): boolean =>
  isHandshake(message) ||
  endsHandshake(message) ||
  ["logging/setLevel", "resources/subscribe", "resources/unsubscribe"].includes(message.method);

/** The request that this message gives up on. */
export const cancelledBy = (message: Message): MessageId | undefined =>
  message.method === "notifications/cancelled" ? asId(paramsOf(message).requestId) : undefined;

export const isProgress = ({ method }: { method?: unknown }): boolean => method === "notifications/progress";

export const reportsOn = (progress: Message, request: Message): boolean =>
  paramsOf(progress).progressToken === metaOf(request).progressToken;

export const ping = (id: MessageId): Message => writeMessage({ id, method: "ping" });

export const pong = ({ id }: Message): Message => writeMessage({ id, result: {} });
