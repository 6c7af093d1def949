import { setMaxListeners } from "node:events";
import type { IncomingMessage } from "node:http";
import type { WebSocket } from "ws";
import { RespoolError } from "../../core/errors.js";
import { type DecodedBody, decodeRequest, decodeText } from "../../core/http/request.js";
import { asObject, type JsonObject } from "../../core/json/values.js";
import { appends, isOffline } from "../../core/modes.js";
import { responsesSocket } from "../../dialects/responses/socket.js";
import { serveRequest } from "../../replay/repeated-requests.js";
import type { Incoming } from "../../runs/call.js";
import { type Address, runAt } from "../address.js";
import { credentialsOf, type ProxyParts } from "../api-route.js";
import { SocketForwarder } from "./forwarder.js";
import { SocketClient } from "./socket-client.js";
import { laneOf } from "./upstream-socket.js";

/** A client's WebSocket on which each turn is one exchange. */
export class TurnSocket {
  readonly #gone = new AbortController();
  /** The last turn of each lane. Turns of one lane wait for each other. */
  readonly #lanes = new Map<string, Promise<void>>();
  /** Resolves when the turns that have begun are answered or with the upstream, so that no message overtakes them. */
  #dispatched: Promise<unknown> = Promise.resolve();
  readonly #forwarder: SocketForwarder;
  /** Steering and buffers shape answers without being part of any request. */
  #isSteered = false;

  constructor(
    private readonly parts: ProxyParts,
    private readonly socket: WebSocket,
    private readonly request: IncomingMessage,
    private readonly address: Address,
  ) {
    this.#forwarder = new SocketForwarder(parts.upstreams, request.headers, address, (text, lane) => {
      // The lane's last turn may still be on its way to the client.
      void Promise.resolve(this.#lanes.get(lane)).then(() => socket.send(text));
    });
  }

  listen(): void {
    setMaxListeners(0, this.#gone.signal);
    this.socket.on("message", (data) => this.#receive(data.toString()));
    this.socket.on("error", () => this.socket.terminate());
    this.socket.on("close", async () => {
      this.#gone.abort();
      await Promise.all(this.#lanes.values());
      this.#forwarder.close();
    });
  }

  #receive(text: string): void {
    let client = new SocketClient(this.socket, undefined, this.#gone.signal);
    try {
      const { body, ...asWritten } = decodeText(text);
      const message = asObject(body) ?? {};
      const kind = responsesSocket.kindOf(message);
      const lane = message[responsesSocket.laneField];
      client = new SocketClient(this.socket, lane, this.#gone.signal);
      const report = (error: unknown): void => client.fail(error);
      if (kind !== responsesSocket.turnKind) return void this.#passOn(text, kind).catch(report);
      this.#enqueue(laneOf(lane), (onSent) =>
        this.#serveTurn(text, message, asWritten, client, onSent).catch(report),
      );
    } catch (error) {
      client.fail(error);
    }
  }

  #enqueue(lane: string, serve: (onSent: () => void) => Promise<void>): void {
    const before = this.#lanes.get(lane);
    const dispatched = new Promise<void>((onSent) => {
      const turn: Promise<void> = Promise.resolve(before)
        .then(() => (this.#gone.signal.aborted ? undefined : serve(onSent)))
        .finally(() => {
          onSent();
          if (this.#lanes.get(lane) === turn) this.#lanes.delete(lane);
        });
      this.#lanes.set(lane, turn);
    });
    if (!before) this.#dispatched = this.#dispatched.then(() => dispatched);
  }

  async #serveTurn(
    text: string,
    message: JsonObject,
    asWritten: DecodedBody,
    client: SocketClient,
    onSent: () => void,
  ): Promise<void> {
    const { upstream, prefix, target, tag } = this.address;
    const incoming: Incoming = {
      decode: async () => ({
        ...(await decodeRequest({ upstream, prefix, method: "POST", target, bytes: Buffer.alloc(0) })),
        body: responsesSocket.asHttpBody(message),
        ...asWritten,
      }),
      headers: this.request.headers,
      size: text.length,
      target,
      credentials: credentialsOf(this.request, target),
      host: () => this.parts.upstreams.addresses.hostOf(this.address, this.request.headers),
      tag,
      isUnrecordable: () => this.#isSteered,
      forward: (signal, replacement) => {
        const sent = replacement ? responsesSocket.withHttpBody(message, replacement) : message;
        return this.#forwarder.turn(replacement ? JSON.stringify(sent) : text, sent, signal, onSent);
      },
    };
    return serveRequest(runAt(this.parts.engine, this.address), incoming, client);
  }

  async #passOn(text: string, type: string): Promise<void> {
    const run = runAt(this.parts.engine, this.address);
    const label = `WebSocket message ${JSON.stringify(type.slice(0, 80))}`;
    if (isOffline(run.options.mode)) {
      const message = `The ${label} cannot be served in mode ${run.options.mode}: only ${responsesSocket.turnKind} is recorded. Run this test in mode auto or off.`;
      throw run.fail(new RespoolError("miss", message), label);
    }
    if (!this.#isSteered && !appends(run.options.mode))
      run.log(`The ${label} is passed on. From here on, this socket's turns are live and not recorded.`);
    this.#isSteered = true;
    await this.#dispatched;
    await this.#forwarder.send(text, this.#gone.signal);
  }
}
