import { setMaxListeners } from "node:events";
import type { IncomingMessage } from "node:http";
import type { WebSocket } from "ws";
import { RespoolError } from "../protocol/errors.js";
import { asObject, type JsonObject, omit } from "../protocol/json.js";
import { decodeRequest, decodeText } from "../protocol/request.js";
import { serveExchange } from "../replay/exchange.js";
import type { Incoming, LiveReply } from "../replay/transport.js";
import { type Address, headerOf, runAt } from "./address.js";
import { credentialsOf, type ProxyParts } from "./api-route.js";
import { SocketClient } from "./socket-client.js";
import { laneOf, UpstreamSocket } from "./upstream-socket.js";
import { unreachable } from "./upstreams.js";

/** A turn as the body that it would be over HTTP, so that either transport replays the other's recordings. */
const asHttpBody = (message: JsonObject): JsonObject => ({
  ...omit(message, ["type", "stream_id"]),
  stream: true,
});

/** A client's socket on `/v1/responses`. Each `response.create` is one exchange. */
export class ResponsesSocket {
  readonly #gone = new AbortController();
  /** The last turn of each lane. Turns of one lane wait for each other. */
  readonly #lanes = new Map<string, Promise<void>>();
  #upstream: Promise<UpstreamSocket | undefined> | undefined;
  /** Steering and buffers shape answers without being part of any request. */
  #isSteered = false;

  constructor(
    private readonly parts: ProxyParts,
    private readonly socket: WebSocket,
    private readonly request: IncomingMessage,
    private readonly address: Address,
  ) {}

  listen(): void {
    setMaxListeners(0, this.#gone.signal);
    this.socket.on("message", (data) => this.#receive(data.toString()));
    this.socket.on("error", () => this.socket.terminate());
    this.socket.on("close", async () => {
      this.#gone.abort();
      await Promise.all(this.#lanes.values());
      (await this.#upstream)?.close();
    });
  }

  #receive(text: string): void {
    let client = new SocketClient(this.socket, undefined, this.#gone.signal);
    try {
      const { body, exactIntegers } = decodeText(text);
      const message = asObject(body);
      if (typeof message?.type !== "string") {
        throw new RespoolError(
          "bad_message",
          'A WebSocket message must be a JSON object with a "type", such as "response.create".',
        );
      }
      client = new SocketClient(this.socket, message.stream_id, this.#gone.signal);
      const report = (error: unknown): void => client.fail(error);
      if (message.type !== "response.create") return void this.#passOn(text, message.type).catch(report);
      const lane = laneOf(message.stream_id);
      const turn: Promise<void> = Promise.resolve(this.#lanes.get(lane))
        .then(() =>
          this.#gone.signal.aborted ? undefined : this.#serveTurn(text, message, exactIntegers, client),
        )
        .catch(report)
        .finally(() => this.#lanes.get(lane) === turn && this.#lanes.delete(lane));
      this.#lanes.set(lane, turn);
    } catch (error) {
      client.fail(error);
    }
  }

  #serveTurn(
    text: string,
    message: JsonObject,
    exactIntegers: string[] | undefined,
    client: SocketClient,
  ): Promise<void> {
    const { upstream, target } = this.address;
    const incoming: Incoming = {
      decode: async () => ({
        ...(await decodeRequest({ upstream, method: "POST", target, bytes: Buffer.alloc(0) })),
        body: asHttpBody(message),
        exactIntegers,
      }),
      credentials: credentialsOf(this.request, target),
      tag: headerOf(this.request, "x-respool-tag"),
      isUnrecordable: () => this.#isSteered,
      forward: (signal, replacement) => {
        const { type, stream_id, stream } = message;
        const sent = replacement ? { ...replacement, type, stream_id, stream } : message;
        return this.#forward(replacement ? JSON.stringify(sent) : text, sent, signal);
      },
    };
    return serveExchange(runAt(this.parts.engine, this.address), incoming, client);
  }

  async #forward(text: string, message: JsonObject, signal: AbortSignal): Promise<LiveReply> {
    const upstream = await this.#connect();
    if (upstream) return upstream.turn(text, message.stream_id, signal);
    if (message.generate === false) throw unreachable(this.#url(), "it refused the WebSocket");
    // Many compatible servers have no WebSocket, and a refused handshake hides its reason. HTTP answers either way.
    const headers = { ...this.#headers(), "content-type": "application/json" };
    const body = Buffer.from(JSON.stringify(asHttpBody(message)));
    return this.parts.upstreams.send({ url: this.#url(), method: "POST", headers, body, signal });
  }

  async #passOn(text: string, type: string): Promise<void> {
    const run = runAt(this.parts.engine, this.address);
    const what = `WebSocket message ${JSON.stringify(type.slice(0, 80))}`;
    if (run.options.mode === "strict") {
      const message = `The ${what} cannot be served in strict mode: only response.create is recorded. Run this test with --mode auto or off.`;
      throw run.fail(new RespoolError("miss", message), what);
    }
    if (!this.#isSteered)
      run.log(`The ${what} is passed on. From here on, this socket's turns are live and not recorded.`);
    this.#isSteered = true;
    const upstream = await this.#connect();
    if (!upstream) throw unreachable(this.#url(), "it refused the WebSocket");
    upstream.send(text);
  }

  /** Opens the upstream's socket at the first live turn, and again should it close. */
  #connect(): Promise<UpstreamSocket | undefined> {
    const open = () =>
      UpstreamSocket.connect(this.parts.upstreams, this.#url(), this.#headers(), (text) =>
        this.socket.send(text),
      );
    this.#upstream =
      this.#upstream?.then((upstream) => (!upstream || upstream.isOpen ? upstream : open())) ?? open();
    return this.#upstream;
  }

  #url(): URL {
    return this.parts.upstreams.urlOf(this.address.upstream, this.address.target);
  }

  #headers(): IncomingMessage["headers"] {
    return Object.fromEntries(
      Object.entries(this.request.headers).filter(([name]) => !name.startsWith("sec-websocket-")),
    );
  }
}
