import { once } from "node:events";
import type { IncomingMessage, Server } from "node:http";
import type { Duplex } from "node:stream";
import { refuseUpgrade } from "./sockets/tunnel.js";

type WebSocketHandler = (request: IncomingMessage, socket: Duplex, head: Buffer) => Promise<void>;

/** RFC 9113, 3.4: a connection that speaks HTTP/2 starts with this. */
const HTTP2_START = "PRI";

/** A server's connections: which of them speak HTTP/2, which become WebSockets, and how they all end. */
export class ProxyListener {
  readonly #sockets = new Set<Duplex>();
  /** The client's own connection, for each that carries one of its HTTP/2 requests. */
  readonly #carriers = new WeakMap<Duplex, Duplex>();
  readonly #serveHttp1: (socket: Duplex) => void;

  constructor(
    readonly server: Server,
    onWebSocket: WebSocketHandler,
  ) {
    const [serveHttp1] = server.listeners("connection");
    this.#serveHttp1 = (socket) => serveHttp1?.call(server, socket);
    server.removeAllListeners("connection").on("connection", (socket) => {
      this.#sockets.add(socket);
      socket.once("close", () => this.#sockets.delete(socket));
      this.#serveByFirstBytes(socket);
    });
    server.on("upgrade", (request: IncomingMessage, socket: Duplex, head: Buffer) => {
      if (request.headers.upgrade?.toLowerCase() !== "websocket") return this.#decline(request, socket, head);
      socket.on("error", () => socket.destroy());
      onWebSocket(request, socket, head).catch((error: unknown) => refuseUpgrade(socket, error));
    });
  }

  /** Serves HTTP on a connection that is open already. */
  take(socket: Duplex): void {
    this.server.emit("connection", socket);
  }

  connectionOf({ socket }: IncomingMessage): Duplex {
    return this.#carriers.get(socket) ?? socket;
  }

  #serveByFirstBytes(socket: Duplex): void {
    const drop = (): void => void socket.destroy();
    socket.on("error", drop).once("end", drop);
    socket.once("data", (first: Buffer) => {
      socket.off("end", drop).pause().unshift(first);
      if (first.toString("latin1", 0, HTTP2_START.length) === HTTP2_START)
        return void this.#bridge(socket).catch(drop);
      this.#serveHttp1(socket.off("error", drop));
      socket.resume();
    });
    socket.resume();
  }

  async #bridge(socket: Duplex): Promise<void> {
    const { bridgeHttp2 } = await import("./http2-bridge.js");
    if (socket.destroyed) return;
    bridgeHttp2(socket, (connection) => {
      this.#carriers.set(connection, socket);
      this.#serveHttp1(connection);
    });
  }

  /** Java's client offers h2c on a plain request. Put it back without the offer, and it is served as HTTP/1.1. */
  #decline(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    const fields = Object.entries(request.headersDistinct).filter(([name]) => name !== "upgrade");
    const lines = fields.flatMap(([name, values = []]) => values.map((value) => `${name}: ${value}\r\n`));
    const start = `${request.method} ${request.url} HTTP/1.1\r\n${lines.join("")}\r\n`;
    socket.unshift(Buffer.concat([Buffer.from(start, "latin1"), head]));
    this.take(socket);
  }

  /** Hangs up on every client at once. */
  async close(): Promise<void> {
    const closed = once(this.server.close(), "close");
    for (const socket of this.#sockets) socket.destroy();
    await closed;
  }
}
