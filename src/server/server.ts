import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { Settings } from "../config/settings.js";
import { messageOf, RespoolError } from "../core/errors.js";
import { http } from "../core/node-http.js";
import { Engine, type EngineHooks } from "../pipeline/engine.js";
import type { RunReport } from "../pipeline/journal.js";
import type { FinishOptions } from "../pipeline/options.js";
import { type Address, addressOf, isApiTarget } from "./address.js";
import { type ProxyParts, serveApi } from "./api-route.js";
import type { ControlListener } from "./control-routes.js";
import { checkBinding, checkCaller, corsHeaders, isLoopback } from "./guard.js";
import { HttpClient } from "./http-client.js";
import { refuseUpgrade } from "./tunnel.js";
import { selfLoop, Upstreams, upstreamCredentials, upstreamUrls } from "./upstreams.js";

export interface ProxyServer {
  /** Ends in `/v1`. */
  url: string;
  engine: Engine;
  /** Hangs up on every client, then finishes the runs that requests opened with `options`. */
  close(options: FinishOptions): Promise<RunReport[]>;
}

// Longer than any SDK keeps an idle connection, so that we never close one as a request sets out on it.
const KEEP_ALIVE_MS = 11 * 60_000;

function originOf(host: string, port: number): string {
  const reachable = host === "0.0.0.0" || host === "::" ? "127.0.0.1" : host;
  return `http://${reachable.includes(":") ? `[${reachable}]` : reachable}:${port}`;
}

export async function startServer(settings: Settings, hooks: EngineHooks = {}): Promise<ProxyServer> {
  checkBinding(settings);
  const secrets = [...upstreamCredentials(settings), ...(settings.token ? [settings.token] : [])];
  const engine = new Engine(settings, { ...hooks, secrets: secrets.filter((secret) => secret.length >= 16) });
  const parts: ProxyParts = { engine, upstreams: new Upstreams(settings) };
  let control: Promise<ControlListener> | undefined;

  const admit = (request: IncomingMessage): Address => {
    const address = addressOf(request);
    checkCaller(request, address, settings);
    return address;
  };

  // API calls skip hono: they need the raw socket, and its request and response objects would double a replay's cost.
  const onRequest = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const client = new HttpClient(response);
    try {
      const address = admit(request);
      const cors = corsHeaders(request);
      for (const [name, value] of cors ?? []) response.setHeader(name, value);
      if (cors && request.method === "OPTIONS") return client.send(204, {}, Buffer.alloc(0));
      if (isApiTarget(address.target)) return await serveApi(parts, request, address, client);
      control ??= import("./control-routes.js").then(({ controlRoutes }) => controlRoutes(parts));
      await (await control)(request, response, address);
    } catch (error) {
      client.fail(error);
    }
  };

  const onUpgrade = async (request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> => {
    socket.on("error", () => socket.destroy());
    try {
      const address = admit(request);
      const { serveUpgrade } = await import("./upgrade-route.js");
      await serveUpgrade(parts, { request, socket, head, address });
    } catch (error) {
      refuseUpgrade(socket, error);
    }
  };

  const server = http.createServer({ requestTimeout: 0, keepAliveTimeout: KEEP_ALIVE_MS }, onRequest);
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.once("close", () => sockets.delete(socket));
  });
  server.on("upgrade", (request: IncomingMessage, socket: Duplex, head: Buffer) => {
    if (request.headers.upgrade?.toLowerCase() === "websocket") return onUpgrade(request, socket, head);
    // Java's client offers h2c on a plain request. Put it back without the offer, and it is served as HTTP/1.1.
    const fields = Object.entries(request.headersDistinct).filter(([name]) => name !== "upgrade");
    const lines = fields.flatMap(([name, values = []]) => values.map((value) => `${name}: ${value}\r\n`));
    socket.unshift(
      Buffer.concat([
        Buffer.from(`${request.method} ${request.url} HTTP/1.1\r\n${lines.join("")}\r\n`, "latin1"),
        head,
      ]),
    );
    server.emit("connection", socket);
  });

  await once(server.listen({ port: settings.port, host: settings.host, backlog: 4096 }), "listening").catch(
    (error: unknown) => {
      throw new RespoolError(
        "cannot_listen",
        `Cannot listen: ${messageOf(error)}. Choose another --port (0 picks a free one) or --host.`,
      );
    },
  );
  const { port } = server.address() as AddressInfo;

  let closing: Promise<RunReport[]> | undefined;
  const shutDown = async (options: FinishOptions): Promise<RunReport[]> => {
    const closed = once(server.close(), "close");
    for (const socket of sockets) socket.destroy();
    const reports = await engine.finishAll(options);
    await Promise.all([closed, parts.upstreams.close()]);
    return reports;
  };
  const close = (options: FinishOptions): Promise<RunReport[]> => (closing ??= shutDown(options));

  const isSelf = (url: URL): boolean =>
    url.port === String(port) &&
    (url.hostname === settings.host || (url.hostname === "localhost" && isLoopback(settings.host)));
  if (settings.mode !== "strict" && upstreamUrls(settings).some(isSelf)) {
    await close({});
    throw selfLoop();
  }
  return {
    url: `${originOf(settings.host, port)}${settings.token ? `/t/${settings.token}` : ""}/v1`,
    engine,
    close,
  };
}
