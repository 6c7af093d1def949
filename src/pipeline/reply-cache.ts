import { LRUCache } from "lru-cache";
import { type RecordedResponse, recordedResponse, responseBytes } from "../core/exchange.js";
import type { Prices } from "../core/prices.js";
import { DURATION_HEADER, type HttpRecording } from "../core/recording.js";
import { recordedSpending } from "../dialects/index.js";
import type { SessionStore } from "../store/store.js";

/** A recording made ready to send. The request is left out, since it is often most of the file. */
export interface StoredReply {
  stamp: string;
  metadata: Omit<HttpRecording, "request" | "response">;
  /** What a replay saves. A read of an earlier reply repeats its usage, and may well have been free. */
  costUsd?: number;
  status: number;
  /** As sent, with the length, the outcome and the recorded time. */
  headers: Record<string, string>;
  bytes: Buffer;
  times?: number[];
}

export function responseOf({ status, headers, bytes, times }: StoredReply): RecordedResponse {
  const { "content-length": _length, "x-respool": _outcome, [DURATION_HEADER]: _ms, ...recorded } = headers;
  return { ...recordedResponse(status, recorded, bytes), times };
}

export const withDuration = (
  response: RecordedResponse,
  { durationMs }: { durationMs: number },
): RecordedResponse => ({
  ...response,
  headers: { ...response.headers, [DURATION_HEADER]: String(durationMs) },
});

const MAX_BYTES = 64 * 1024 * 1024;
const ENTRY_OVERHEAD = 1500;

export class ReplyCache {
  readonly #replies = new LRUCache<string, StoredReply>({
    maxSize: MAX_BYTES,
    sizeCalculation: ({ bytes, times }) => bytes.length + 8 * (times?.length ?? 0) + ENTRY_OVERHEAD,
  });

  constructor(private readonly prices?: Prices) {}

  /** Checks the file each time, so that an edit or a deletion under a running proxy takes effect. */
  get(session: SessionStore, file: string): StoredReply | undefined {
    const stamp = session.stamp(file);
    if (!stamp) return undefined;
    const path = `${session.folder}/${file}`;
    const cached = this.#replies.get(path);
    if (cached?.stamp === stamp) return cached;
    const recording = session.read(file);
    if (recording?.kind !== "http") return undefined;
    const { request, response, ...metadata } = recording;
    const bytes = responseBytes(response);
    const headers = {
      ...withDuration(response, metadata).headers,
      // A reply to HEAD has a length and no body.
      "content-length":
        (request.method === "HEAD" && response.headers["content-length"]) || String(bytes.length),
      "x-respool": "replayed",
    };
    const { tokens, costUsd } = request.method === "GET" ? {} : recordedSpending(recording, this.prices);
    // The reply may have been edited since its summary was written.
    if (tokens !== undefined) metadata.summary = { ...metadata.summary, tokens };
    const reply = {
      stamp,
      metadata,
      costUsd,
      status: response.status,
      headers,
      bytes,
      times: response.times,
    };
    this.#replies.set(path, reply);
    return reply;
  }
}
