import { StringDecoder } from "node:string_decoder";
import type { WebSocket } from "ws";
import { isEventStream } from "../core/exchange.js";
import { asObject, type Json, parseJson } from "../core/json.js";
import { FrameSplitter, frameData } from "../core/sse.js";
import { RESPONSES } from "../dialects/responses/routes.js";
import { isTerminalFrame } from "../dialects/stream-end.js";
import type { Client, ReplyHeaders } from "../pipeline/transport.js";
import { errorReply } from "./http-client.js";

/** Takes one turn's reply in its HTTP form, and sends it as WebSocket events. */
export class SocketClient implements Client {
  readonly #decoder = new StringDecoder();
  readonly #splitter = new FrameSplitter();
  #status = 200;
  #isStream = true;
  /** A reply that is not a stream, which can only be a refusal. */
  #document = "";

  constructor(
    private readonly socket: WebSocket,
    private readonly streamId: Json | undefined,
    readonly gone: AbortSignal,
  ) {}

  send(status: number, headers: ReplyHeaders, body: Buffer): void {
    this.open(status, headers);
    void this.write(body);
    this.end();
  }

  open(status: number, headers: ReplyHeaders): void {
    this.#status = status;
    this.#isStream = isEventStream({ headers: { "content-type": String(headers["content-type"]) } });
  }

  async write(chunk: Buffer): Promise<void> {
    const text = this.#decoder.write(chunk);
    if (this.#isStream) await this.#sendFrames(this.#splitter.push(text));
    else this.#document += text;
  }

  end(): void {
    if (this.#isStream) {
      void this.#sendFrames(this.#splitter.end());
      // Over HTTP the body's end tells the client. Here it would wait for ever.
      if (!this.#splitter.frames.findLast((frame) => isTerminalFrame(frame, RESPONSES))) this.cut();
      return;
    }
    const parsed = asObject(parseJson(this.#document));
    const error = asObject(parsed?.error) ?? {
      type: "server_error",
      message: this.#document || `HTTP ${this.#status}`,
    };
    void this.#emit(
      parsed?.type === "error"
        ? this.#document
        : JSON.stringify({ type: "error", status: this.#status, error }),
    );
  }

  cut(): void {
    this.socket.close(1011, "The reply broke off before its terminal event.");
  }

  fail(error: unknown): void {
    const { status, body } = errorReply(error);
    void this.#emit(JSON.stringify({ type: "error", status, ...asObject(parseJson(body)) }));
  }

  #sendFrames(count: number): Promise<unknown> {
    const events = count ? this.#splitter.frames.slice(-count).map(frameData) : [];
    return Promise.all(events.filter((data) => data && data !== "[DONE]").map((data) => this.#emit(data)));
  }

  #emit(data: string): Promise<void> {
    const text =
      this.streamId === undefined
        ? data
        : JSON.stringify({ ...asObject(parseJson(data)), stream_id: this.streamId });
    return new Promise((resolve) => this.socket.send(text, () => resolve()));
  }
}
