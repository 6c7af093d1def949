import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Dialect } from "../core/dialect.js";
import {
  isJsonLines,
  isStream,
  type RecordedResponse,
  type ReplyHeaders,
  responseBytes,
} from "../core/http/exchange.js";
import { frameData } from "../core/http/sse.js";
import { currentFiles } from "../store/entries.js";
import type { Client } from "./call.js";
import type { Fault } from "./options.js";
import { perRun, type Run } from "./run.js";

/** Waits, but no longer than the client stays. */
export const pause = (ms: number, client: Client): Promise<void> =>
  sleep(ms, undefined, { signal: client.gone }).catch(() => undefined);

/** For each key: its attempts so far, and how many failed in a row. */
const attemptsOf = perRun(({ session, takes }) => {
  // An app may give up at a fault, so the recordings that it did not get to are not thereby obsolete.
  for (const file of currentFiles(session).current) takes.consult(file);
  return new Map<string, { attempts: number; streak: number }>();
});

/**
 * The fault that strikes this replay, if one does. It is drawn from the seed, the key and the attempt, so the order in
 * which requests arrive does not matter.
 */
export function drawFault(run: Run, stem: string, label: string): Fault | undefined {
  const { fault } = run.options;
  if (!fault) return undefined;
  const { seed = 1, times = 1, rate = 1 } = fault;
  const { attempts, streak } = attemptsOf(run).get(stem) ?? { attempts: 0, streak: 0 };
  const draw = hash("sha256", `${seed}/${stem}/${attempts}`, "buffer").readUInt32BE() / 2 ** 32;
  const strikes = streak < times && draw < rate;
  attemptsOf(run).set(stem, { attempts: attempts + 1, streak: strikes ? streak + 1 : 0 });
  if (!strikes) return undefined;
  run.served({ outcome: "faulted", label, fault: fault.kind });
  return fault;
}

function sendRefusal(
  { kind, retryAfter = 1 }: Fault,
  marks: ReplyHeaders,
  dialect: Dialect,
  client: Client,
): void {
  const isLimit = kind === "429";

  const wait = isLimit && {
    "retry-after": `${Math.ceil(retryAfter)}`,
    "retry-after-ms": `${Math.round(retryAfter * 1000)}`,
  };
  // A WebSocket turn has no headers, so the message names the wait too.
  const advice = isLimit ? ` Please try again in ${retryAfter}s.` : "";
  const body = dialect.replies.errorBody(
    `respool injected this ${kind}, as its fault setting asks.${advice}`,
    Number(kind),
  );
  client.send(
    Number(kind),
    { "content-type": "application/json", ...wait, ...marks },
    Buffer.from(JSON.stringify(body)),
  );
}

/** The first `events` events of a stream and never its terminal one, or half of any other body. */
function beginningOf(response: RecordedResponse, events: number, dialect: Dialect): Buffer {
  if (!isStream(response) || response.encoding) {
    const bytes = responseBytes(response);
    return bytes.subarray(0, bytes.length >> 1);
  }
  let left = events;
  const end = response.body.findIndex(
    (frame) =>
      dialect.replies.endsStream(frame) ||
      ((isJsonLines(response) || frameData(frame) !== "") && left-- === 0),
  );
  return Buffer.from(response.body.slice(0, end).join(""));
}

// When a connection breaks, fetch discards what the app has not read yet.
const READING_TIME_MS = 100;

export async function sendFault(
  fault: Fault,
  response: RecordedResponse,
  dialect: Dialect,
  client: Client,
): Promise<void> {
  const marks = { "x-respool": "replayed", "x-respool-fault": fault.kind };
  if (fault.kind === "429" || fault.kind === "500") return sendRefusal(fault, marks, dialect, client);
  // The headers of an empty reply are all of it.
  const begins = (fault.kind === "cut" || fault.afterEvents !== undefined) && response.body.length > 0;
  if (begins) {
    client.open(response.status, { ...response.headers, ...marks });
    await client.write(beginningOf(response, fault.afterEvents ?? 3, dialect));
  }
  await pause(fault.kind === "stall" ? (fault.stallMs ?? 60_000) : READING_TIME_MS, client);
  client.cut();
}
