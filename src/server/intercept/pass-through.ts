// Hosts that are not listed. Nothing of their traffic is read, changed or kept.
import type { IncomingMessage, ServerResponse } from "node:http";
import { pipeline } from "node:stream";
import { filterEntries } from "../../core/collections.js";
import { type Upstreams, unreachable } from "../upstreams.js";

const OF_ONE_HOP = /^(connection|keep-alive|transfer-encoding|upgrade|expect|proxy-.*)$/;

const forNextHop = <T>(headers: Record<string, T>, isRespool: boolean): Record<string, T> =>
  filterEntries(
    headers,
    (_value, name) => !OF_ONE_HOP.test(name) && (isRespool || !name.startsWith("x-respool-")),
  );

/**
 * For plain HTTP, which comes to a proxy one request at a time and not as a tunnel.
 * `isRespool` says that `url` is respool's main port, which a client asks for here if it reads no port in NO_PROXY.
 */
export async function passRequest(
  upstreams: Upstreams,
  url: URL,
  request: IncomingMessage,
  response: ServerResponse,
  isRespool: boolean,
): Promise<void> {
  const gone = new AbortController();
  response.once("close", () => gone.abort());
  const hasBody = request.headers["content-length"] || request.headers["transfer-encoding"];
  const reply = await (await upstreams.dispatcher(url))
    .request({
      origin: url.origin,
      path: url.pathname + url.search,
      method: request.method ?? "GET",
      headers: forNextHop(request.headers, isRespool),
      body: hasBody ? request : undefined,
      signal: gone.signal,
    })
    .catch((error: unknown) => {
      throw unreachable(new URL(url.origin), error);
    });
  // A Node client names its run only in a connection's first request.
  response.shouldKeepAlive &&= !request.headers["x-respool-run"];
  response.writeHead(reply.statusCode, forNextHop(reply.headers, isRespool)).flushHeaders();
  pipeline(reply.body, response, () => {});
}
