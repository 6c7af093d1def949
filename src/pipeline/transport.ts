import type { RecordedRequest } from "../core/exchange.js";
import type { JsonObject } from "../core/json.js";

// What the pipeline needs from HTTP, from a WebSocket or from an import. It knows none of them.

export type ReplyHeaders = Record<string, string | string[]>;

/** Where a reply goes: whole with `send`, or with `open`, `write` and then `end` or `cut`. */
export interface Client {
  send(status: number, headers: ReplyHeaders, body: Buffer): void;
  open(status: number, headers: ReplyHeaders): void;
  /** Resolves when the client can take more, or has left. */
  write(chunk: Buffer): Promise<void>;
  end(): void;
  /** Breaks the connection, so that the client cannot take what it has for the whole. */
  cut(): void;
  /** Aborts when the client hangs up. */
  readonly gone: AbortSignal;
}

export interface LiveReply {
  status: number;
  /** Lower-case names, without those that belong to one connection. */
  headers: ReplyHeaders;
  /** Decompressed. */
  body: AsyncIterable<Buffer> | Iterable<Buffer>;
}

export interface Incoming {
  /** Called at most once, and not at all when `fingerprint` is enough. */
  decode(): RecordedRequest | Promise<RecordedRequest>;
  /** Equal for two requests only when `decode` gives the same for both. */
  fingerprint?: string;
  /** The values that say who is calling, to be kept out of files. */
  credentials: readonly string[];
  tag?: string;
  /** Sends the request upstream as it came, or with `body` in place of its own. */
  forward(signal: AbortSignal, body?: JsonObject): Promise<LiveReply>;
  /** True once something outside the request may have shaped the answer. */
  isUnrecordable?(): boolean;
}
