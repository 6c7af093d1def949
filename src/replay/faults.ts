import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { errorBody } from "../protocol/errors.js";
import { isEventStream, type RecordedResponse, responseBytes } from "../protocol/exchange.js";
import type { Fault } from "./options.js";
import type { Run } from "./run.js";
import type { Client } from "./transport.js";

/** Waits, but no longer than the client stays. */
export const pause = (ms: number, client: Client): Promise<void> =>
  sleep(ms, undefined, { signal: client.gone }).catch(() => undefined);

/** Drawn from the seed, the key and the attempt, so the order in which requests arrive does not matter. */
export function drawFault(run: Run, stem: string): Fault | undefined {
  const { fault } = run.options;
  if (!fault) return undefined;
  const { attempts, streak } = run.faulted.get(stem) ?? { attempts: 0, streak: 0 };
  const draw = hash("sha256", `${fault.seed ?? 1}/${stem}/${attempts}`, "buffer").readUInt32BE() / 2 ** 32;
  const strikes = streak < (fault.times ?? 1) && draw < (fault.rate ?? 1);
  run.faulted.set(stem, { attempts: attempts + 1, streak: strikes ? streak + 1 : 0 });
  return strikes ? fault : undefined;
}

export async function sendFault(fault: Fault, response: RecordedResponse, client: Client): Promise<void> {
  const marks = { "x-respool": "replayed", "x-respool-fault": fault.kind };
  if (fault.kind === "429" || fault.kind === "500") {
    const code = fault.kind === "429" ? "rate_limit_exceeded" : "server_error";
    const seconds = fault.retryAfter ?? 1;
    const wait = fault.kind === "429" && {
      "retry-after": `${Math.ceil(seconds)}`,
      "retry-after-ms": `${seconds * 1000}`,
    };
    const body = JSON.stringify(
      errorBody(`respool injected this ${fault.kind}, as its fault setting asks.`, code, code),
    );
    return client.send(
      Number(fault.kind),
      { "content-type": "application/json", ...wait, ...marks },
      Buffer.from(body),
    );
  }
  if (fault.kind === "cut" || fault.afterEvents !== undefined) {
    const bytes = responseBytes(response);
    const frames = response.body.slice(0, Math.min(fault.afterEvents ?? 3, response.body.length - 1));
    client.open(response.status, { ...response.headers, ...marks });
    await client.write(
      isEventStream(response) ? Buffer.from(frames.join("")) : bytes.subarray(0, bytes.length >> 1),
    );
  }
  if (fault.kind === "stall") await pause(fault.stallMs ?? 60_000, client);
  client.cut();
}
