import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { errorBody } from "../core/errors.js";
import { isEventStream, type RecordedResponse, responseBytes } from "../core/exchange.js";
import { frameData } from "../core/sse.js";
import { isTerminalFrame } from "../dialects/stream-end.js";
import type { Fault } from "./options.js";
import type { Run } from "./run.js";
import type { Client, ReplyHeaders } from "./transport.js";

/** Waits, but no longer than the client stays. */
export const pause = (ms: number, client: Client): Promise<void> =>
  sleep(ms, undefined, { signal: client.gone }).catch(() => undefined);

/** An app may give up at a fault, so the recordings that it did not get to are not thereby obsolete. */
function keepCurrentRecordings({ session, consulted }: Run): void {
  const obsolete = new Set(session.readManifest()?.obsolete);
  for (const file of session.files()) if (!obsolete.has(file)) consulted.add(file);
}

/** Drawn from the seed, the key and the attempt, so the order in which requests arrive does not matter. */
export function drawFault(run: Run, stem: string): Fault | undefined {
  const { fault } = run.options;
  if (!fault) return undefined;
  if (run.faulted.size === 0) keepCurrentRecordings(run);
  const { attempts, streak } = run.faulted.get(stem) ?? { attempts: 0, streak: 0 };
  const draw = hash("sha256", `${fault.seed ?? 1}/${stem}/${attempts}`, "buffer").readUInt32BE() / 2 ** 32;
  const strikes = streak < (fault.times ?? 1) && draw < (fault.rate ?? 1);
  run.faulted.set(stem, { attempts: attempts + 1, streak: strikes ? streak + 1 : 0 });
  if (strikes) run.journal.faulted();
  return strikes ? fault : undefined;
}

function sendRefusal({ kind, retryAfter = 1 }: Fault, marks: ReplyHeaders, client: Client): void {
  const isLimit = kind === "429";
  const code = isLimit ? "rate_limit_exceeded" : "server_error";
  const wait = isLimit && {
    "retry-after": `${Math.ceil(retryAfter)}`,
    "retry-after-ms": `${Math.round(retryAfter * 1000)}`,
  };
  // A WebSocket turn has no headers, so the message names the wait too.
  const advice = isLimit ? ` Please try again in ${retryAfter}s.` : "";
  const body = errorBody(`respool injected this ${kind}, as its fault setting asks.${advice}`, code, code);
  client.send(
    Number(kind),
    { "content-type": "application/json", ...wait, ...marks },
    Buffer.from(JSON.stringify(body)),
  );
}

/** The first `events` events of a stream and never its terminal one, or half of any other body. */
function beginningOf(response: RecordedResponse, events: number): Buffer {
  if (!isEventStream(response)) {
    const bytes = responseBytes(response);
    return bytes.subarray(0, bytes.length >> 1);
  }
  let left = events;
  const end = response.body.findIndex(
    (frame) => isTerminalFrame(frame, "") || (frameData(frame) !== "" && left-- === 0),
  );
  return Buffer.from(response.body.slice(0, end).join(""));
}

// When a connection breaks, fetch discards what the app has not read yet.
const READING_TIME_MS = 100;

export async function sendFault(fault: Fault, response: RecordedResponse, client: Client): Promise<void> {
  const marks = { "x-respool": "replayed", "x-respool-fault": fault.kind };
  if (fault.kind === "429" || fault.kind === "500") return sendRefusal(fault, marks, client);
  // The headers of an empty reply are all of it.
  const begins = (fault.kind === "cut" || fault.afterEvents !== undefined) && response.body.length > 0;
  if (begins) {
    client.open(response.status, { ...response.headers, ...marks });
    await client.write(beginningOf(response, fault.afterEvents ?? 3));
  }
  await pause(fault.kind === "stall" ? (fault.stallMs ?? 60_000) : READING_TIME_MS, client);
  client.cut();
}
