import { StringDecoder } from "node:string_decoder";
import { setImmediate } from "node:timers/promises";
import type { Dialect } from "../core/dialect.js";
import {
  isEventStream,
  type LiveReply,
  type RecordedResponse,
  type ReplyHeaders,
  recordedResponse,
} from "../core/exchange.js";
import { MAX_BODY_BYTES, tooLarge } from "../core/request.js";
import { FrameSplitter } from "../core/sse.js";
import type { Client } from "./call.js";

function keptHeaders(headers: ReplyHeaders, { keptHeaders: names }: Dialect): Record<string, string> {
  return Object.fromEntries(
    names.flatMap((name) => (name in headers ? [[name, String(headers[name])]] : [])),
  );
}

export interface Relay {
  live: LiveReply;
  client: Client;
  dialect: Dialect;
  outcome: "recorded" | "passed";
  elapsedMs(): number;
  /** False when nobody wants the whole reply, which is then not held in memory. */
  collects: boolean;
}

class Collected {
  readonly #chunks: Buffer[] = [];
  #size = 0;

  add(chunk: Buffer): void {
    this.#size += chunk.length;
    if (this.#size > MAX_BODY_BYTES) throw tooLarge("The upstream's reply");
    this.#chunks.push(chunk);
  }

  bytes(): Buffer {
    return Buffer.concat(this.#chunks);
  }
}

/**
 * Passes a live reply to the client as it arrives. It yields the whole reply before the client gets the end of it,
 * and again when more follows a terminal event. A reply that was cut is never yielded.
 */
export async function* relay({
  live,
  client,
  dialect,
  outcome,
  elapsedMs,
  collects,
}: Relay): AsyncGenerator<RecordedResponse> {
  const { status } = live;
  const headers = keptHeaders(live.headers, dialect);
  const sentHeaders = { ...live.headers, "x-respool": outcome };
  const collected = new Collected();

  // JSON is of no use in part, and holding it lets a failed write become an error reply.
  if (
    collects &&
    /json\b/.test(headers["content-type"] ?? "") &&
    !/ndjson/.test(headers["content-type"] ?? "")
  ) {
    for await (const chunk of live.body) collected.add(chunk);
    const bytes = collected.bytes();
    yield recordedResponse(status, headers, bytes);
    return client.send(status, { ...sentHeaders, "content-length": `${bytes.length}` }, bytes);
  }

  const isStream = isEventStream({ headers });
  const decoder = new StringDecoder();
  const splitter = new FrameSplitter();
  const times: number[] = [];
  const whole = (): RecordedResponse => ({
    ...recordedResponse(status, headers, collected.bytes()),
    ...(isStream && { times: [...times] }),
  });
  const terminalAmong = (newFrames: number): string | undefined => {
    const frames = splitter.frames.slice(splitter.frames.length - newFrames);
    const now = elapsedMs();
    for (const _frame of frames) times.push(now);
    return frames.find(dialect.endsStream);
  };
  let terminated = false;
  let unsaved = true;

  // An empty reply has no end but its headers, so those wait for the recording too.
  const isEmpty = status === 204 || status === 304;
  if (!isEmpty) client.open(status, sentHeaders);
  for await (const chunk of live.body) {
    let sent = 0;
    if (collects) {
      collected.add(chunk);
      unsaved = true;
      const terminal = isStream && terminalAmong(splitter.push(decoder.write(chunk)));
      if (terminal && !terminated) {
        terminated = true;
        unsaved = false;
        // A client may hang up the moment it has the terminal event, so that waits for the disk. Earlier ones need not.
        sent = Math.max(0, chunk.indexOf(terminal));
        if (sent > 0) await client.write(chunk.subarray(0, sent)).then(() => setImmediate());
        yield whole();
      }
    }
    await client.write(chunk.subarray(sent));
  }
  if (isStream) terminalAmong(splitter.end());
  const last = collects && unsaved ? whole() : undefined;
  if (last && dialect.outcome(last) !== "cut") yield last;
  if (isEmpty) client.open(status, sentHeaders);
  client.end();
}
