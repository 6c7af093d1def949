import type { Framing } from "../core/dialect.js";
import type { ReplyHeaders } from "../core/http/exchange.js";
import type { Client } from "../runs/call.js";

/** The same client, which gets a stream in its protocol's own frames though respool writes SSE. */
export function framedClient(client: Client, { storedType, wireType, toWire }: Framing): Client {
  const isFramed = (headers: ReplyHeaders): boolean => headers["content-type"] === storedType;
  let hasFrames = false;
  return {
    send(status, headers, body) {
      if (!isFramed(headers)) return client.send(status, headers, body);
      const bytes = toWire(body);
      client.send(
        status,
        { ...headers, "content-type": wireType, "content-length": `${bytes.length}` },
        bytes,
      );
    },
    open(status, headers) {
      hasFrames = isFramed(headers);
      client.open(status, hasFrames ? { ...headers, "content-type": wireType } : headers);
    },
    write: (chunk) => client.write(hasFrames ? toWire(chunk) : chunk),
    end: () => client.end(),
    cut: () => client.cut(),
    get gone() {
      return client.gone;
    },
  };
}
