import { isUtf8 } from "node:buffer";
import { StringDecoder } from "node:string_decoder";
import type { Dialect } from "../../core/dialect.js";
import {
  isStream,
  type LiveReply,
  type RecordedResponse,
  recordedResponse,
  splitterFor,
} from "../../core/http/exchange.js";
import { MAX_BODY_BYTES, tooLarge } from "../../core/http/request.js";
import type { FrameSplitter } from "../../core/http/sse.js";
import { keptHeaders } from "../live/relay.js";

/** Holds a reply's bytes as they pass, and makes sense of them only afterwards. */
export class ObservedReply {
  /** The bytes that it holds. */
  size = 0;
  readonly #head: Pick<LiveReply, "status" | "headers">;
  /** They are dropped once the reply is too large to store. */
  #pieces: { bytes: Buffer; atMs: number }[] | undefined = [];

  constructor(
    { status, headers }: LiveReply,
    private readonly startedAt: number,
  ) {
    this.#head = { status, headers };
  }

  add(bytes: Buffer): void {
    if (this.size + bytes.length > MAX_BODY_BYTES) this.#pieces = undefined;
    this.size = this.#pieces ? this.size + bytes.length : 0;
    this.#pieces?.push({ bytes, atMs: Math.max(0, Math.round(Date.now() - this.startedAt)) });
  }

  /** `moreHeaders` are patterns of headers to store beside the dialect's. */
  recorded({ replies }: Dialect, moreHeaders: readonly string[] = []): RecordedResponse {
    if (!this.#pieces) throw tooLarge("The upstream's reply");
    const headers = keptHeaders(this.#head.headers, [...replies.keptHeaders, ...moreHeaders]);
    const whole = Buffer.concat(this.#pieces.map(({ bytes }) => bytes));
    const response = recordedResponse(this.#head.status, headers, withoutCutCharacter(whole, headers));
    return isStream(response) ? { ...response, times: this.#frameTimes(splitterFor(response)) } : response;
  }

  #frameTimes(splitter: FrameSplitter): number[] {
    const decoder = new StringDecoder();
    const pieces = this.#pieces ?? [];
    const times = pieces.flatMap(({ bytes, atMs }) =>
      Array<number>(splitter.push(decoder.write(bytes))).fill(atMs),
    );
    return [...times, ...Array<number>(splitter.end()).fill(pieces.at(-1)?.atMs ?? 0)];
  }
}

/** A text that broke off inside a character would be stored as binary, in which no personal data is found. */
function withoutCutCharacter(bytes: Buffer, headers: Record<string, string>): Buffer {
  if (!/json|event-stream/i.test(headers["content-type"] ?? "") || isUtf8(bytes)) return bytes;
  return [1, 2, 3].map((cut) => bytes.subarray(0, -cut)).find(isUtf8) ?? bytes;
}
