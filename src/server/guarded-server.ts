import { once } from "node:events";
import type { IncomingMessage, RequestListener, Server, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Settings } from "../config/settings.js";
import { messageOf, RespoolError } from "../core/errors.js";
import { http } from "../core/http/node-http.js";
import { dialectOf } from "../dialects/index.js";
import type { Address } from "./address.js";
import { routeOf } from "./api-route.js";
import { admit, corsHeaders } from "./guard.js";
import { HttpClient } from "./http-client.js";

/** A request that the guard has let in. */
export interface Admitted {
  incoming: IncomingMessage;
  outgoing: ServerResponse;
  address: Address;
}

export type Handler = (request: Admitted) => Promise<void>;

/** Answers with an error in the shape that the caller's SDK understands. */
export function failRequest({ incoming, outgoing, address }: Admitted, error: unknown): void {
  new HttpClient(outgoing).fail(error, dialectOf(routeOf(incoming, address)));
}

// Longer than any SDK keeps an idle connection, so that we never close one as a request sets out on it.
const KEEP_ALIVE_MS = 11 * 60_000;

export const patientServer = (onRequest: RequestListener): Server =>
  http.createServer({ requestTimeout: 0, keepAliveTimeout: KEEP_ALIVE_MS }, onRequest);

/** A server on which nothing reaches the handler but through the guard. */
export function guardedServer(handle: Handler, settings: Settings): Server {
  return patientServer((incoming, outgoing) => {
    try {
      const address = admit(incoming, settings);
      const cors = corsHeaders(incoming);
      for (const [name, value] of cors ?? []) outgoing.setHeader(name, value);
      if (cors && incoming.method === "OPTIONS") return void outgoing.writeHead(204).end();
      // Handlers see only what follows the token, the session and the like.
      address.received = incoming.url;
      incoming.url = address.target;
      const request = { incoming, outgoing, address };
      handle(request).catch((error: unknown) => failRequest(request, error));
    } catch (error) {
      new HttpClient(outgoing).fail(error);
    }
  });
}

/** Listens on the first of the ports that is free. `root` is the URL that clients use, with the token if there is one. */
export async function listen(
  server: Server,
  { host, token }: Settings,
  ...ports: number[]
): Promise<{ root: string; port: number }> {
  let failure: unknown;
  for (const wanted of ports) {
    try {
      await once(server.listen({ port: wanted, host, backlog: 4096 }), "listening");
    } catch (error) {
      failure = error;
      continue;
    }
    const { port } = server.address() as AddressInfo;
    const reachable = host === "0.0.0.0" || host === "::" ? "127.0.0.1" : host;
    return {
      port,
      root: `http://${reachable.includes(":") ? `[${reachable}]` : reachable}:${port}${token ? `/t/${token}` : ""}`,
    };
  }
  throw new RespoolError(
    "cannot_listen",
    `Cannot listen: ${messageOf(failure)}. Choose another --port (0 picks a free one) or --host.`,
  );
}
