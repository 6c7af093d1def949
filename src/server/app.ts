import { once } from "node:events";
import type { RequestListener, Server } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { Hono } from "hono";
import type { Settings } from "../config/settings.js";
import { messageOf, RespoolError } from "../core/errors.js";
import { http } from "../core/http/node-http.js";
import { dialectOf } from "../dialects/index.js";
import { type Address, pathOf } from "./address.js";
import { routeOf } from "./api-route.js";
import { admit, corsHeaders } from "./guard.js";
import { HttpClient } from "./http-client.js";

export type App = Hono<Env>;
export type Env = { Bindings: HttpBindings & { address: Address } };

/** Handlers that cut or pace a stream answer on the raw socket, and return `RESPONSE_ALREADY_SENT`. */
export function createApp(): App {
  // A request's URL has its dot segments resolved, which would let `/v1/../` lead to another route.
  const app = new Hono<Env>({ getPath: (_request, options) => pathOf(options?.env?.address.target ?? "/") });
  return app.onError((error, { env }) => {
    new HttpClient(env.outgoing).fail(error, dialectOf(routeOf(env.incoming, env.address)));
    return RESPONSE_ALREADY_SENT;
  });
}

// Longer than any SDK keeps an idle connection, so that we never close one as a request sets out on it.
const KEEP_ALIVE_MS = 11 * 60_000;

export const patientServer = (onRequest: RequestListener): Server =>
  http.createServer({ requestTimeout: 0, keepAliveTimeout: KEEP_ALIVE_MS }, onRequest);

/** A server on which nothing reaches the app but through the guard. */
export function guardedServer(app: App, settings: Settings): Server {
  return patientServer((incoming, outgoing) => {
    const fail = (error: unknown): void => new HttpClient(outgoing).fail(error);
    try {
      const address = admit(incoming, settings);
      const cors = corsHeaders(incoming);
      for (const [name, value] of cors ?? []) outgoing.setHeader(name, value);
      if (cors && incoming.method === "OPTIONS") return void outgoing.writeHead(204).end();
      // Handlers see only what follows the token, the session and the like.
      address.received = incoming.url;
      incoming.url = address.target;
      const serve = getRequestListener((request) => app.fetch(request, { incoming, outgoing, address }), {
        // The proxy may share a process with the app, whose globals are not ours to replace.
        overrideGlobalObjects: false,
        // Our handlers read request bodies themselves.
        autoCleanupIncoming: false,
        errorHandler: (error) => fail(new RespoolError("bad_url", `${messageOf(error)}. Check the URL.`)),
      });
      void serve(incoming, outgoing);
    } catch (error) {
      fail(error);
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
