import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import type { Settings } from "../config/settings.js";
import { messageOf, RespoolError } from "../core/errors.js";
import { Store } from "../store/store.js";
import { viewerRoutes } from "../viewer/routes.js";
import { addressOf } from "./address.js";
import { checkBinding, checkCaller } from "./guard.js";
import { HttpClient } from "./http-client.js";

const DEFAULT_PORT = 4142;

/** The page alone, behind the proxy's guard. It has no engine and no upstream, so it cannot forward or record. */
export async function startViewer(
  settings: Settings,
  port?: number,
): Promise<{ url: string; close(): Promise<void> }> {
  checkBinding(settings);
  const { host, token, dir } = settings;
  const path = `${token ? `/t/${token}` : ""}/_respool/ui`;
  const viewer = viewerRoutes(new Store(dir));
  const app = new Hono()
    .get("/", (context) => context.redirect(path))
    .all("*", (context) => viewer.fetch(context.req.raw));
  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  const server = createServer((request, response) => {
    try {
      const address = addressOf(request);
      checkCaller(request, address, settings);
      request.url = address.target;
      void listener(request, response);
    } catch (error) {
      new HttpClient(response).fail(error);
    }
  });

  const listen = (port: number): Promise<unknown> => once(server.listen({ port, host }), "listening");
  await (port === undefined ? listen(DEFAULT_PORT).catch(() => listen(0)) : listen(port)).catch((error) => {
    const remedy = "Choose another --port (0 picks a free one) or --host.";
    throw new RespoolError("cannot_listen", `Cannot listen: ${messageOf(error)}. ${remedy}`);
  });
  const reachable = host === "0.0.0.0" || host === "::" ? "127.0.0.1" : host;
  const origin = `http://${isIPv6(reachable) ? `[${reachable}]` : reachable}:${(server.address() as AddressInfo).port}`;
  return {
    url: origin + path,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}
