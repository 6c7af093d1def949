import { StringDecoder } from "node:string_decoder";
import { setImmediate } from "node:timers/promises";
import { isEventStream, type RecordedResponse, recordedResponse } from "../core/exchange.js";
import { MAX_BODY_BYTES, tooLarge } from "../core/request.js";
import { FrameSplitter } from "../core/sse.js";
import { hasKnownTerminal, isTerminalFrame } from "../dialects/stream-end.js";
import type { Client, LiveReply, ReplyHeaders } from "./transport.js";

/** Nothing else is stored, so a header that names an account or sets a cookie cannot be. */
const KEPT_HEADERS = [
  "content-type",
  "content-disposition",
  "openai-model",
  "openai-processing-ms",
  "openai-version",
  "openai-poll-after-ms",
  "retry-after",
  "retry-after-ms",
  "x-request-id",
  "x-should-retry",
];

function keptHeaders(headers: ReplyHeaders): Record<string, string> {
  return Object.fromEntries(
    KEPT_HEADERS.flatMap((name) => (name in headers ? [[name, String(headers[name])]] : [])),
  );
}

export interface Relay {
  live: LiveReply;
  client: Client;
  path: string;
  outcome: "recorded" | "passed";
  elapsedMs(): number;
  /** Awaited before the client gets the end of the reply. Called again when more follows a terminal event. */
  onWhole?(response: RecordedResponse): Promise<void>;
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

/** Passes a live reply to the client as it arrives. A stream that lacks its terminal event never reaches `onWhole`. */
export async function relay({ live, client, path, outcome, elapsedMs, onWhole }: Relay): Promise<void> {
  const { status } = live;
  const headers = keptHeaders(live.headers);
  const sentHeaders = { ...live.headers, "x-respool": outcome };
  const collected = new Collected();

  // JSON is of no use in part, and holding it lets a failed write become an error reply.
  if (
    onWhole &&
    /json\b/.test(headers["content-type"] ?? "") &&
    !/ndjson/.test(headers["content-type"] ?? "")
  ) {
    for await (const chunk of live.body) collected.add(chunk);
    const bytes = collected.bytes();
    await onWhole(recordedResponse(status, headers, bytes));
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
    return frames.find((frame) => isTerminalFrame(frame, path));
  };
  let terminated = false;
  let unsaved = true;

  // An empty reply has no end but its headers, so those wait for the recording too.
  const isEmpty = status === 204 || status === 304;
  if (!isEmpty) client.open(status, sentHeaders);
  for await (const chunk of live.body) {
    let sent = 0;
    if (onWhole) {
      collected.add(chunk);
      unsaved = true;
      const terminal = isStream && terminalAmong(splitter.push(decoder.write(chunk)));
      if (terminal && !terminated) {
        terminated = true;
        unsaved = false;
        // A client may hang up the moment it has the terminal event, so that waits for the disk. Earlier ones need not.
        sent = Math.max(0, chunk.indexOf(terminal));
        if (sent > 0) await client.write(chunk.subarray(0, sent)).then(() => setImmediate());
        await onWhole(whole());
      }
    }
    await client.write(chunk.subarray(sent));
  }
  if (isStream && terminalAmong(splitter.end())) terminated = true;
  if (unsaved && (terminated || !isStream || status >= 400 || !hasKnownTerminal(path)))
    await onWhole?.(whole());
  if (isEmpty) client.open(status, sentHeaders);
  client.end();
}
