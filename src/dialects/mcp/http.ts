// What MCP's streamable HTTP adds to its messages.

import type { IncomingHttpHeaders } from "node:http";
import { isLikelyCredentialName } from "../../core/credentials.js";
import { digest } from "../../core/digest.js";
import { isTransientStatus } from "../../core/http/exchange.js";
import { formatFrame } from "../../core/http/sse.js";
import { asObject } from "../../core/json/values.js";
import { mayChangeAnswer } from "../web/headers.js";
import { isSessionless } from "./execution.js";
import {
  declineProbe,
  isHandshake,
  isProbe,
  METHOD_NOT_FOUND,
  type Message,
  parseMessage,
} from "./messages.js";

export const SESSION_HEADER = "mcp-session-id";

/** The protocol's own headers, which repeat the message or carry the transport, and more labels and credentials. */
const SAYS_NOTHING_NEW = /^(mcp-.*|accept|content-type|last-event-id)$|trace|(token|key|auth)$/;

/** What the app adds to its requests may pick a tenant or a set of tools. It counts by hashes, which is all that is stored. */
const digestsOf = (fields: [string, unknown][]): Record<string, string> | undefined =>
  fields.length > 0
    ? Object.fromEntries(fields.map(([name, value]) => [name, digest(`${value}`)]))
    : undefined;

export const countedHeaders = (headers: IncomingHttpHeaders = {}): Record<string, string> | undefined =>
  digestsOf(
    Object.entries(headers).filter(
      ([name, value]) => !SAYS_NOTHING_NEW.test(name) && mayChangeAnswer(name, `${value}`),
    ),
  );

export const countedQuery = (query: URLSearchParams): Record<string, string> | undefined =>
  digestsOf(
    [...new Set(query.keys())]
      .filter((name) => !isLikelyCredentialName(name))
      .map((name) => [name, query.getAll(name)]),
  );

/** Whether a request to some host is an MCP client's, after its handshake. */
export const isMcpRequest = (method: string | undefined, headers: IncomingHttpHeaders): boolean =>
  method === "POST" && (SESSION_HEADER in headers || "mcp-protocol-version" in headers);

export const frameOf = ({ text }: Message): string => formatFrame("message", text);

/** The client's headers, with the real server's session in place of ours. Without a message they ask for the standing stream. */
export function headersFor(
  message: Message | undefined,
  client: IncomingHttpHeaders,
  session: string | undefined,
): IncomingHttpHeaders {
  return {
    ...client,
    [SESSION_HEADER]: session,
    accept: message ? "application/json, text/event-stream" : "text/event-stream",
    "content-type": message && "application/json",
    ...(message && isHandshake(message) && { "mcp-protocol-version": undefined }),
  };
}

/** From 2026-07-28 on, these errors come with an HTTP status: a missing method, and a wrong header, capability or version. */
const STATUS_OF_ERROR = new Map<unknown, number>([
  [METHOD_NOT_FOUND, 404],
  [-32020, 400],
  [-32021, 400],
  [-32022, 400],
]);

/** The HTTP status that a server gives a response. It follows from the response, so no recording has to hold it. */
export const statusFor = (request: Message, { body }: Message): number =>
  (isSessionless(request) && STATUS_OF_ERROR.get(asObject(body.error)?.code)) || 200;

/** The response in an HTTP error, unless the error is about the moment, the caller or the session. */
export function responseInError(request: Message, status: number, body: string): Message | undefined {
  if (status < 400 || isTransientStatus(status)) return undefined;
  const message = parseMessage(body);
  if (message?.kind === "response" && message.id === request.id) return message;
  return isProbe(request) ? declineProbe(request) : undefined;
}
