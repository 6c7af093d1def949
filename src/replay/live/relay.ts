import { StringDecoder } from "node:string_decoder";
import { setImmediate } from "node:timers/promises";
import type { Dialect, ReplyOutcome } from "../../core/dialect.js";
import {
  isStream,
  type LiveReply,
  type RecordedRequest,
  type RecordedResponse,
  type ReplyHeaders,
  recordedResponse,
  splitterFor,
} from "../../core/http/exchange.js";
import { MAX_BODY_BYTES, tooLarge } from "../../core/http/request.js";
import { DURATION_HEADER } from "../../core/recording.js";
import type { Client } from "../../runs/call.js";

/** Whatever the patterns say: cookies, credentials and accounts, and what describes the bytes as they were sent. */
const NEVER_KEPT =
  /cookie|authenticat|authorization|secret|passw|signature|credential|(^|-)(api-?key|key|token|auth|jwt|session(-id)?|organization(-id)?|project(-id)?)$|^(content-(length|encoding)|x-respool.*)$/i;

export function keptHeaders(headers: ReplyHeaders, patterns: readonly string[]): Record<string, string> {
  const names = Object.keys(headers).filter((name) => !NEVER_KEPT.test(name));
  const kept = patterns.flatMap((pattern) => {
    const matcher = new RegExp(`^${pattern.replace(/[^\w*-]/g, "\\$&").replaceAll("*", ".*")}$`, "i");
    return names.filter((name) => matcher.test(name)).sort();
  });
  return Object.fromEntries(kept.map((name) => [name, String(headers[name])]));
}

export interface Relay {
  live: LiveReply;
  client: Client;
  dialect: Dialect;
  request: RecordedRequest;
  /** The reply headers to store, with `*` for any text. */
  headerPatterns: readonly string[];
  willStore(): boolean;
  /** Called as each piece of the reply goes to the client. */
  onProgress(): void;
  elapsedMs(): number;
  /** False when nobody wants the whole reply, which is then not held in memory. */
  collects: boolean;
}

export interface WholeReply {
  response: RecordedResponse;
  outcome: Exclude<ReplyOutcome, "cut">;
  durationMs: number;
}

/**
 * Passes a live reply to the client as it arrives. It yields the whole reply before the client gets the end of it,
 * and again when more follows a terminal event. A reply that was cut is never yielded.
 */
export async function* relay({
  live,
  request,
  client,
  dialect,
  headerPatterns,
  willStore,
  onProgress,
  elapsedMs,
  collects,
}: Relay): AsyncGenerator<WholeReply> {
  const { status } = live;
  // The length is all that a reply to HEAD tells of the body.
  const length = request.method === "HEAD" && live.headers["content-length"];
  const headers: Record<string, string> = {
    ...keptHeaders(live.headers, headerPatterns),
    ...(length && { "content-length": `${length}` }),
  };
  const sentHeaders = (isStored = willStore()): ReplyHeaders => ({
    ...live.headers,
    "x-respool": isStored ? "recorded" : "passed",
  });
  const chunks: Buffer[] = [];
  let size = 0;
  const collect = (chunk: Buffer): void => {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) throw tooLarge("The upstream's reply");
    chunks.push(chunk);
  };
  const isStreamed = isStream({ headers });
  const times: number[] = [];
  const whole = (): WholeReply | undefined => {
    const durationMs = elapsedMs();
    const response = {
      ...recordedResponse(status, headers, Buffer.concat(chunks)),
      ...(isStreamed && { times: [...times] }),
    };
    const outcome = dialect.replies.outcome(response, request);
    return outcome === "cut" ? undefined : { response, outcome, durationMs };
  };

  // JSON is of no use in part, and holding it lets a failed write become an error reply.
  // An empty reply has no end but its headers, so those wait for the recording too.
  const isEmpty = status === 204 || status === 304 || request.method === "HEAD";
  if (collects && (isEmpty || /(?<!nd)json\b/.test(headers["content-type"] ?? ""))) {
    for await (const chunk of live.body) collect(chunk);
    const reply = whole();
    if (reply) yield reply;
    const bytes = Buffer.concat(chunks);
    const length = isEmpty ? undefined : { "content-length": `${bytes.length}` };
    const time = reply && { [DURATION_HEADER]: `${reply.durationMs}` };
    return client.send(
      status,
      { ...sentHeaders(reply !== undefined && willStore()), ...length, ...time },
      bytes,
    );
  }

  const decoder = new StringDecoder();
  const splitter = splitterFor({ headers });
  const terminalAmong = (newFrames: number): string | undefined => {
    const frames = splitter.frames.slice(splitter.frames.length - newFrames);
    const now = elapsedMs();
    for (const _frame of frames) times.push(now);
    return frames.find(dialect.replies.endsStream);
  };
  let unsaved = true;

  client.open(status, sentHeaders());
  for await (const chunk of live.body) {
    let sent = 0;
    if (collects) {
      collect(chunk);
      const terminal = isStreamed && terminalAmong(splitter.push(decoder.write(chunk)));
      const reply = terminal && whole();
      unsaved = !reply;
      if (reply) {
        // A client may hang up the moment it has the terminal event, so that waits for the disk. Earlier ones need not.
        sent = Math.max(0, chunk.indexOf(terminal));
        if (sent > 0) {
          onProgress();
          await client.write(chunk.subarray(0, sent)).then(() => setImmediate());
        }
        yield reply;
      }
    }
    onProgress();
    await client.write(chunk.subarray(sent));
  }
  if (isStreamed) terminalAmong(splitter.end());
  const last = collects && unsaved && whole();
  if (last) yield last;
  client.end();
}
