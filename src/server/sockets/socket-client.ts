import { StringDecoder } from "node:string_decoder";
import type { WebSocket } from "ws";
import { isEventStream, type ReplyHeaders } from "../../core/http/exchange.js";
import { FrameSplitter } from "../../core/http/sse.js";
import { asObject, type Json, parseJson } from "../../core/json/values.js";
import { responses } from "../../dialects/responses/index.js";
import { responsesSocket } from "../../dialects/responses/socket.js";
import type { Client } from "../../runs/call.js";
import { errorReply } from "../http-client.js";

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
    private readonly lane: Json | undefined,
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
      if (!this.#splitter.frames.findLast(responses.replies.endsStream)) this.cut();
      return;
    }
    void this.#emit(responsesSocket.refusalEvent(this.#status, this.#document));
  }

  cut(): void {
    this.socket.close(1011, "The reply broke off before its terminal event.");
  }

  fail(error: unknown): void {
    const { status, body } = errorReply(error, responses);
    void this.#emit(responsesSocket.refusalEvent(status, body));
  }

  #sendFrames(count: number): Promise<unknown> {
    const frames = count ? this.#splitter.frames.slice(-count) : [];
    return Promise.all(
      frames.flatMap((frame) => responsesSocket.asEvent(frame) ?? []).map((data) => this.#emit(data)),
    );
  }

  #emit(data: string): Promise<void> {
    const text =
      this.lane === undefined
        ? data
        : JSON.stringify({ ...asObject(parseJson(data)), [responsesSocket.laneField]: this.lane });
    return new Promise((resolve) => this.socket.send(text, () => resolve()));
  }
}
