import { once } from "node:events";
import type { Server } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { getRequestListener, type Http2Bindings, type HttpBindings } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { type Context, Hono } from "hono";
import type { Settings } from "../config/settings.js";
import { messageOf, RespoolError } from "../core/errors.js";
import { http } from "../core/node-http.js";
import { dialectOf } from "../dialects/index.js";
import { type Address, pathOf } from "./address.js";
import { routeOf } from "./api-route.js";
import { admit, corsHeaders } from "./guard.js";
import { HttpClient } from "./http-client.js";

export type App = Hono<Env>;
export type Env = { Bindings: HttpBindings & { address: Address } };

/** An app that routes by what follows the token, the session and the like. */
export function createApp(): App {
  const app = new Hono<Env>({ getPath: (_request, options) => pathOf(options?.env?.address.target ?? "/") });
  return app.onError((error, { env }) => {
    new HttpClient(env.outgoing).fail(error, dialectOf(routeOf(env.incoming, env.address)));
    return RESPONSE_ALREADY_SENT;
  });
}

// Longer than any SDK keeps an idle connection, so that we never close one as a request sets out on it.
const KEEP_ALIVE_MS = 11 * 60_000;

/** A server on which nothing reaches the app but through the guard. */
export function guardedServer(app: App, settings: Settings): Server {
  const guarded = (request: Request, env: HttpBindings | Http2Bindings): Response | Promise<Response> => {
    const { incoming, outgoing } = env as HttpBindings;
    try {
      const address = admit(incoming, settings);
      const cors = corsHeaders(incoming);
      for (const [name, value] of cors ?? []) outgoing.setHeader(name, value);
      if (!cors || incoming.method !== "OPTIONS") return app.fetch(request, { incoming, outgoing, address });
      outgoing.writeHead(204).end();
    } catch (error) {
      new HttpClient(outgoing).fail(error);
    }
    return RESPONSE_ALREADY_SENT;
  };
  // The proxy may share a process with the app, whose globals are not ours to replace.
  const listener = getRequestListener(guarded, { overrideGlobalObjects: false, autoCleanupIncoming: false });
  return http.createServer({ requestTimeout: 0, keepAliveTimeout: KEEP_ALIVE_MS }, listener);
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
      root: `http://${isIPv6(reachable) ? `[${reachable}]` : reachable}:${port}${token ? `/t/${token}` : ""}`,
    };
  }
  throw new RespoolError(
    "cannot_listen",
    `Cannot listen: ${messageOf(failure)}. Choose another --port (0 picks a free one) or --host.`,
  );
}

/** The request as an app that knows nothing of tokens and sessions expects it. */
export const plainRequest = ({ req, env }: Context<Env>): Request =>
  new Request(new URL(req.url).origin + env.address.target, { method: req.method, headers: req.raw.headers });
