import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { KeySwap } from "../config/app-environment.js";
import type { Settings } from "../config/settings.js";
import { upstreamUrls } from "../config/upstreams.js";
import { warningsAbout } from "../config/warnings.js";
import { RespoolError } from "../core/errors.js";
import { printable } from "../core/printable.js";
import { Engine, type EngineHooks } from "../pipeline/engine.js";
import type { RunReport } from "../pipeline/journal.js";
import type { FinishOptions } from "../pipeline/options.js";
import { type ProxyParts, serveApi } from "./api-route.js";
import { ANSWERED, type App, createApp, guardedServer, listen } from "./app.js";
import { mountControlRoutes } from "./control-routes.js";
import { admit, checkBinding, isLoopback } from "./guard.js";
import { HttpClient } from "./http-client.js";
import { refuseUpgrade } from "./sockets/tunnel.js";
import { selfLoop, Upstreams } from "./upstreams.js";

export interface ProxyServer {
  /** Ends in `/v1`. */
  url: string;
  engine: Engine;
  /** Hangs up on every client, then finishes the runs that requests opened with `options`. */
  close(options: FinishOptions): Promise<RunReport[]>;
}

function proxyApp(parts: ProxyParts): App {
  const app = createApp();

  app.all("/v1/*", async ({ env }) => {
    await serveApi(parts, env.incoming, env.address, new HttpClient(env.outgoing));
    return ANSWERED;
  });
  mountControlRoutes(app, parts);
  return app.notFound(({ req }) => {
    throw new RespoolError(
      "not_found",
      `respool has no route ${req.method} ${req.path}. The base URL must end in /v1, as in /v1, /s/<URL-encoded session>/v1 or /u/<upstream>/v1.`,
      404,
    );
  });
}

interface ServerHooks extends EngineHooks {
  /** The real keys behind the app's placeholders, for a test that goes live in a strict proxy. */
  keys?: KeySwap[];
}

export async function startServer(
  settings: Settings,
  { keys, ...hooks }: ServerHooks = {},
): Promise<ProxyServer> {
  checkBinding(settings);
  const engine = new Engine(settings, hooks);
  for (const warning of warningsAbout(settings, process.env)) engine.log(printable(warning));
  const parts: ProxyParts = { engine, upstreams: new Upstreams(settings, keys) };

  const onUpgrade = async (request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> => {
    socket.on("error", () => socket.destroy());
    try {
      const address = admit(request, settings);
      const { serveUpgrade } = await import("./sockets/upgrade-route.js");
      await serveUpgrade(parts, { request, socket, head, address });
    } catch (error) {
      refuseUpgrade(socket, error);
    }
  };

  const server = guardedServer(proxyApp(parts), settings);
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

  const { root, port } = await listen(server, settings, settings.port);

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
    url: `${root}/v1`,
    engine,
    close,
  };
}
