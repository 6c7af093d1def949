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
import type { Client } from "./call.js";
import type { Fault } from "./options.js";

/** Waits, but no longer than the client stays. */
export const pause = (ms: number, client: Client): Promise<void> =>
  sleep(ms, undefined, { signal: client.gone }).catch(() => undefined);

/** Which of a run's replays fail on purpose. */
export class Faults {
  /** For each key: its attempts so far, and how many failed in a row. */
  readonly #keys = new Map<string, { attempts: number; streak: number }>();

  constructor(private readonly fault: Fault) {}

  /** Drawn from the seed, the key and the attempt, so the order in which requests arrive does not matter. */
  draw(stem: string): Fault | undefined {
    const { seed = 1, times = 1, rate = 1 } = this.fault;
    const { attempts, streak } = this.#keys.get(stem) ?? { attempts: 0, streak: 0 };
    const draw = hash("sha256", `${seed}/${stem}/${attempts}`, "buffer").readUInt32BE() / 2 ** 32;
    const strikes = streak < times && draw < rate;
    this.#keys.set(stem, { attempts: attempts + 1, streak: strikes ? streak + 1 : 0 });
    return strikes ? this.fault : undefined;
  }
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
