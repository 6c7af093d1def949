import { addAbortListener, once } from "node:events";
import type { IncomingHttpHeaders } from "node:http";
import { filterEntries } from "../../core/collections.js";
import type { LiveReply } from "../../core/http/exchange.js";
import type { JsonObject } from "../../core/json/values.js";
import { responsesSocket } from "../../dialects/responses/socket.js";
import type { Address } from "../address.js";
import { type Upstreams, unreachable } from "../upstreams.js";
import { type OnUnrequested, UpstreamSocket } from "./upstream-socket.js";

/** Takes one client's live messages to the upstream, on one socket that opens at the first of them. */
export class SocketForwarder {
  readonly #closed = new AbortController();
  readonly #headers: IncomingHttpHeaders;
  #socket: Promise<UpstreamSocket | undefined> | undefined;

  constructor(
    private readonly upstreams: Upstreams,
    private readonly clientHeaders: IncomingHttpHeaders,
    private readonly address: Address,
    private readonly onUnrequested: OnUnrequested,
  ) {
    this.#headers = filterEntries(clientHeaders, (_value, name) => !name.startsWith("sec-websocket-"));
  }

  /** Finding the URL may be refused, which must not stop a socket whose turns all replay. */
  get #url(): URL {
    return this.upstreams.urlOf(this.address, this.clientHeaders);
  }

  async turn(text: string, message: JsonObject, signal: AbortSignal, onSent: () => void): Promise<LiveReply> {
    const socket = await this.#connect(signal);
    const reply = socket
      ? socket.turn(text, message[responsesSocket.laneField], signal)
      : this.#overHttp(message, signal);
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
  #overHttp(message: JsonObject, signal: AbortSignal): Promise<LiveReply> {
    if (responsesSocket.needsSocket(message)) throw unreachable(this.#url, "it refused the WebSocket");
    const headers = { ...this.#headers, "content-type": "application/json" };
    const body = Buffer.from(JSON.stringify(responsesSocket.asHttpBody(message)));
    return this.upstreams.send({ url: this.#url, method: "POST", headers, body, signal });
  }

  /** Opens the socket again should it have closed. A handshake that is never answered ends with `signal`. */
  async #connect(signal: AbortSignal): Promise<UpstreamSocket | undefined> {
    signal.throwIfAborted();
    const open = () => this.#open(this.#url);
    const connecting = this.#socket?.then((socket) => (!socket || socket.isOpen ? socket : open())) ?? open();
    this.#socket = connecting;
    const settled = new AbortController();
    await Promise.race([connecting, once(signal, "abort", settled)]).finally(() => settled.abort());
    signal.throwIfAborted();
    return connecting;
  }

  /** Resolves to nothing when the upstream does not take the upgrade. */
  async #open(url: URL): Promise<UpstreamSocket | undefined> {
    const [{ WebSocket }, dispatcher] = await Promise.all([import("undici"), this.upstreams.dispatcher(url)]);
    const headers = Object.entries(this.upstreams.headersFor(this.#headers)).map(
      ([name, value]): [string, string] => [name, String(value)],
    );
    const socket = new WebSocket(url, { dispatcher, headers });
    const connected = new UpstreamSocket(socket, this.onUnrequested);
    const closing = addAbortListener(this.#closed.signal, () => socket.close());
    socket.addEventListener("close", () => closing[Symbol.dispose]());
    return new Promise((resolve) => {
      socket.addEventListener("open", () => resolve(connected));
      socket.addEventListener("error", () => resolve(undefined));
    });
  }
}
