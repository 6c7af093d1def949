import { once } from "node:events";
import type { IncomingMessage, Server } from "node:http";
import type { Duplex } from "node:stream";
import { refuseUpgrade } from "./sockets/tunnel.js";

type WebSocketHandler = (request: IncomingMessage, socket: Duplex, head: Buffer) => Promise<void>;

/** A server's connections: which of them become WebSockets, and how they all end. */
export class ProxyListener {
  readonly #sockets = new Set<Duplex>();

  constructor(
    readonly server: Server,
    onWebSocket: WebSocketHandler,
  ) {
    server.on("connection", (socket) => {
      this.#sockets.add(socket);
      socket.once("close", () => this.#sockets.delete(socket));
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
