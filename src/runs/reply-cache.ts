import type { Dialect } from "../core/dialect.js";
import {
  type RecordedRequest,
  type RecordedResponse,
  recordedResponse,
  responseBytes,
} from "../core/http/exchange.js";
import type { Prices } from "../core/prices.js";
import { DURATION_HEADER, type HttpRecording, type Recording } from "../core/recording.js";
import { dialectOf, outgrownDialectOf, recordedSpending } from "../dialects/index.js";
import { type FileMemo, fileMemo } from "../store/catalog/file-memo.js";
import type { SessionStore } from "../store/store.js";
import type { Saved, Spending } from "./report/journal.js";

/** A recording made ready to send. The request is left out, since it is often most of the file. */
export interface StoredReply {
  metadata: Omit<HttpRecording, "request" | "response">;
  /** The dialect that the call had when it was recorded. The keys of later calls hold what that one made of it. */
  recordedAs: Dialect;
  saved: Saved;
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
const sizeOf = (bytes: Buffer, times: number[] = []): number =>
  bytes.length + 8 * times.length + ENTRY_OVERHEAD;

/** Gives a recording's reply, ready to send. */
export type ReplyCache = FileMemo<StoredReply>;

export function replyCache(prices?: Prices): ReplyCache {
  const read = (session: SessionStore, file: string): StoredReply | undefined => {
    const recording = session.read(file);
    return recording?.kind === "http" ? readyToSend(recording, prices) : undefined;
  };
  return fileMemo(read, { maxSize: MAX_BYTES, sizeOf: ({ bytes, times }) => sizeOf(bytes, times) });
}

/** Gives a tool's recording. Every caller gets the same object, so none may change it. */
export const executionCache = (): FileMemo<Recording> =>
  fileMemo((session, file) => session.read(file), {
    maxSize: MAX_BYTES / 4,
    sizeOf: (recording) => JSON.stringify(recording).length,
  });

function readyToSend(recording: HttpRecording, prices?: Prices): StoredReply {
  const { request, response, ...metadata } = recording;
  const { upstream, method, path } = request;
  const { status, times } = response;
  const bytes = responseBytes(response);
  const headers = {
    ...response.headers,
    [DURATION_HEADER]: String(metadata.durationMs),
    // A reply to HEAD has a length and no body.
    "content-length": (method === "HEAD" && response.headers["content-length"]) || String(bytes.length),
    "x-respool": "replayed",
  };
  let known: Spending | undefined;
  const spending = (): Spending => (known ??= spendingOf(reply, { upstream, method, path }, prices));
  const saved = {
    durationMs: metadata.durationMs,
    isAccepted: metadata.accepted !== undefined,
    spending,
    bytes: sizeOf(bytes, times),
  };
  const recordedAs = outgrownDialectOf(recording) ?? dialectOf(request);
  const reply = { metadata, recordedAs, saved, status, headers, bytes, times };
  return reply;
}

/** From the reply where it tells, since it may have been edited after its summary was written. */
function spendingOf(reply: StoredReply, request: RecordedRequest, prices?: Prices): Spending {
  const { tokens } = reply.metadata.summary;
  // A read of an earlier reply repeats its usage, and may well have been free.
  if (request.method === "GET") return { tokens };
  try {
    const told = recordedSpending({ ...reply.metadata, request, response: responseOf(reply) }, prices);
    return { ...told, tokens: told.tokens ?? tokens };
  } catch {
    // The reply has been sent, and is no worse for having no price.
    return { tokens };
  }
}
