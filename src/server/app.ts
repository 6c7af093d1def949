import { getRequestListener } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { Hono } from "hono";
import { messageOf, RespoolError } from "../core/errors.js";
import { pathOf } from "./address.js";
import { type Admitted, failRequest, type Handler } from "./guarded-server.js";

export type Env = { Bindings: Admitted };

/** Handlers that cut or pace a stream answer on the raw socket, and return `RESPONSE_ALREADY_SENT`. */
export function createApp(): Hono<Env> {
  // A request's URL has its dot segments resolved, which would let `/v1/../` lead to another route.
  const app = new Hono<Env>({ getPath: (_request, options) => pathOf(options?.env?.address.target ?? "/") });
  return app.onError((error, { env }) => {
    failRequest(env, error);
    return RESPONSE_ALREADY_SENT;
  });
}

export function handlerOf(app: Hono<Env>): Handler {
  return (admitted) => {
    const serve = getRequestListener((request) => app.fetch(request, admitted), {
      // The proxy may share a process with the app, whose globals are not ours to replace.
      overrideGlobalObjects: false,
      // Our handlers read request bodies themselves.
      autoCleanupIncoming: false,
      errorHandler: (error) =>
        failRequest(admitted, new RespoolError("bad_url", `${messageOf(error)}. Check the URL.`)),
    });
    return serve(admitted.incoming, admitted.outgoing);
  };
}
