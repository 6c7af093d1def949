// What MCP's streamable HTTP adds to its messages.

import type { IncomingHttpHeaders } from "node:http";
import { saysWhoIsCalling } from "../../core/credentials.js";
import { digest } from "../../core/digest.js";
import { isTransientStatus } from "../../core/exchange.js";
import { formatFrame } from "../../core/sse.js";
import { declineProbe, isHandshake, isProbe, type Message, parseMessage } from "./messages.js";

export const SESSION_HEADER = "mcp-session-id";

const LABELS_REQUEST = /^x-(respool|forwarded|b3|datadog)-|trace|(request|correlation)-id$|(token|key|auth)$/;

/** An app's own headers may pick a tenant or a set of tools. They count by their hashes, which is all that is stored. */
export function countedHeaders(headers: IncomingHttpHeaders = {}): Record<string, string> | undefined {
  const counted = Object.entries(headers).filter(
    ([name, value]) =>
      name.startsWith("x-") && !LABELS_REQUEST.test(name) && !saysWhoIsCalling(name, `${value}`),
  );
  if (counted.length === 0) return undefined;
  return Object.fromEntries(counted.map(([name, value]) => [name, digest(`${value}`)]));
}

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

/** The response in an HTTP error, unless the error is about the moment, the caller or the session. */
export function responseInError(request: Message, status: number, body: string): Message | undefined {
  if (status < 400 || isTransientStatus(status)) return undefined;
  const message = parseMessage(body);
  if (message?.kind === "response" && message.id === request.id) return message;
  return isProbe(request) ? declineProbe(request) : undefined;
}
