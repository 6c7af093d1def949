import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { type JsonObject, omit } from "../core/json.js";
import type { Reply } from "../dialects/responses/state/lost-state.js";
import type { Address } from "./address.js";
import { type OnUnrequested, UpstreamSocket } from "./upstream-socket.js";
import { type Upstreams, unreachable } from "./upstreams.js";

/** A turn as the body that it would be over HTTP, so that either transport replays the other's recordings. */
export const asHttpBody = (message: JsonObject): JsonObject => ({
  ...omit(message, ["type", "stream_id"]),
  stream: true,
});

/** Takes one client's live messages to the upstream, on one socket that opens at the first of them. */
export class SocketForwarder {
  readonly #closed = new AbortController();
  readonly #url: URL;
  readonly #headers: IncomingMessage["headers"];
  #socket: Promise<UpstreamSocket | undefined> | undefined;

  constructor(
    private readonly upstreams: Upstreams,
    { headers }: IncomingMessage,
    { upstream, target }: Address,
    private readonly onUnrequested: OnUnrequested,
  ) {
    this.#url = upstreams.urlOf(upstream, target);
    this.#headers = Object.fromEntries(
      Object.entries(headers).filter(([name]) => !name.startsWith("sec-websocket-")),
    );
  }

  async turn(text: string, message: JsonObject, signal: AbortSignal, onSent: () => void): Promise<Reply> {
    const socket = await this.#connect(signal);
    const reply = socket ? socket.turn(text, message.stream_id, signal) : this.#overHttp(message, signal);
    onSent();
    return { ...(await reply), overSocket: true };
  }

  async send(text: string, signal: AbortSignal): Promise<void> {
    const socket = await this.#connect(signal);
    if (!socket) throw unreachable(this.#url, "it refused the WebSocket");
    socket.send(text);
  }

  close(): void {
    this.#closed.abort();
  }

  /** Many compatible servers have no WebSocket, and a refused handshake hides its reason. HTTP answers either way. */
  #overHttp(message: JsonObject, signal: AbortSignal): Promise<Reply> {
    if (message.generate === false) throw unreachable(this.#url, "it refused the WebSocket");
    const headers = { ...this.#headers, "content-type": "application/json" };
    const body = Buffer.from(JSON.stringify(asHttpBody(message)));
    return this.upstreams.send({ url: this.#url, method: "POST", headers, body, signal });
  }

  /** Opens the socket again should it have closed. A handshake that is never answered ends with `signal`. */
  async #connect(signal: AbortSignal): Promise<UpstreamSocket | undefined> {
    signal.throwIfAborted();
    const open = () =>
      UpstreamSocket.connect(
        this.upstreams,
        this.#url,
        this.#headers,
        this.onUnrequested,
        this.#closed.signal,
      );
    const connecting = this.#socket?.then((socket) => (!socket || socket.isOpen ? socket : open())) ?? open();
    this.#socket = connecting;
    const settled = new AbortController();
    await Promise.race([connecting, once(signal, "abort", settled)]).finally(() => settled.abort());
    signal.throwIfAborted();
    return connecting;
  }
}
