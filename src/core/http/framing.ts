import type { Dialect } from "../dialect.js";
import type { LiveReply } from "./exchange.js";

/** The same reply, with its stream as SSE if the dialect's own frames are binary. */
export function asText(reply: LiveReply, { framing }: Dialect): LiveReply {
  if (!framing || !`${reply.headers["content-type"]}`.startsWith(framing.wireType)) return reply;
  const { "content-length": _length, ...headers } = reply.headers;
  return {
    ...reply,
    headers: { ...headers, "content-type": framing.storedType },
    body: framing.toText(reply.body),
  };
}
