import { once } from "node:events";
import type { IncomingMessage, RequestListener, Server, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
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
export type Env = { Bindings: { incoming: IncomingMessage; outgoing: ServerResponse; address: Address } };

/**
 * What a handler returns, since each answers on the raw socket. Streams must be cut and paced there, and the first
 * use of the real `Request` and `Response` loads all of `fetch`, which would be a fifth of the proxy's start-up.
 */
export const ANSWERED = {} as Response;

/** An app that routes by what follows the token, the session and the like. */
export function createApp(): App {
  const app = new Hono<Env>({ getPath: (_request, options) => pathOf(options?.env?.address.target ?? "/") });
  return app.onError((error, { env }) => {
    new HttpClient(env.outgoing).fail(error, dialectOf(routeOf(env.incoming, env.address)));
    return ANSWERED;
  });
}

// Longer than any SDK keeps an idle connection, so that we never close one as a request sets out on it.
const KEEP_ALIVE_MS = 11 * 60_000;

export const patientServer = (onRequest: RequestListener): Server =>
  http.createServer({ requestTimeout: 0, keepAliveTimeout: KEEP_ALIVE_MS }, onRequest);

/** A server on which nothing reaches the app but through the guard. */
export function guardedServer(app: App, settings: Settings): Server {
  const onRequest = (incoming: IncomingMessage, outgoing: ServerResponse): void => {
    try {
      const address = admit(incoming, settings);
      const cors = corsHeaders(incoming);
      for (const [name, value] of cors ?? []) outgoing.setHeader(name, value);
      if (cors && incoming.method === "OPTIONS") outgoing.writeHead(204).end();
      // The router reads nothing of a request but its method.
      else void app.fetch({ method: incoming.method } as Request, { incoming, outgoing, address });
    } catch (error) {
      new HttpClient(outgoing).fail(error);
    }
  };
  return patientServer(onRequest);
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

/** Hands a request to an ordinary hono app, such as the viewer. */
export async function passTo(
  other: Hono,
  { incoming, outgoing, address }: Env["Bindings"],
): Promise<Response> {
  const { getRequestListener } = await import("@hono/node-server");
  incoming.url = address.target;
  // The proxy may share a process with the app, whose globals are not ours to replace.
  await getRequestListener(other.fetch, { overrideGlobalObjects: false })(incoming, outgoing);
  return ANSWERED;
}
