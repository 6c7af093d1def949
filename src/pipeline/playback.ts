import {
  isEventStream,
  type RecordedRequest,
  type RecordedResponse,
  responseBytes,
} from "../core/exchange.js";
import type { Identity } from "../matching/identity.js";
import { rewriteResponse } from "../matching/rewrite.js";
import { fileName } from "../store/names.js";
import { drawFault, pause, sendFault } from "./faults.js";
import { allowsUpstream, type Mode } from "./options.js";
import { responseOf } from "./reply-cache.js";
import type { Run } from "./run.js";
import { summarizeHttp } from "./summary.js";
import type { Client } from "./transport.js";

/** All that a replay needs to know of its request. */
export interface Lookup extends Pick<Identity, "stem" | "variables"> {
  what: string;
  stateful: boolean;
  leansOnServerState: boolean;
}

/** Finds the upcoming take of a key, starting its takes over where `repeat` says so. It does not use the take up. */
export function findTake<T>(
  run: Run,
  { stem, what, stateful }: Pick<Lookup, "stem" | "what" | "stateful">,
  mode: Mode,
  read: (file: string) => T | undefined,
): T | undefined {
  const take = run.takes.upcoming(stem);
  const found = read(fileName(stem, take));
  if (found || take === 1 || run.options.repeat !== "cycle") return found;
  const first = read(fileName(stem, 1));
  // A second upload or poll is expected to give something new, so the upstream comes first.
  if (first && stateful && allowsUpstream(mode)) return undefined;
  // Also when the first take was deleted: it is the one to record, and a later take could never be reached.
  if (!run.takes.rewind(stem) || !first) return undefined;
  run.state.startOver();
  run.noteCycle(stem, what);
  return first;
}

export function sendResponse(response: RecordedResponse, outcome: string, client: Client): void {
  const bytes = responseBytes(response);
  client.send(
    response.status,
    { ...response.headers, "content-length": `${bytes.length}`, "x-respool": outcome },
    bytes,
  );
}

async function sendPaced(
  response: RecordedResponse,
  durationMs: number,
  speed: number,
  client: Client,
): Promise<void> {
  const start = performance.now();
  const until = async (ms: number): Promise<void> => {
    const wait = start + ms / speed - performance.now();
    if (wait >= 1) await pause(wait, client);
  };
  if (!isEventStream(response)) {
    await until(durationMs);
    return sendResponse(response, "replayed", client);
  }
  client.open(response.status, { ...response.headers, "x-respool": "replayed" });
  for (const [index, frame] of response.body.entries()) {
    await until(response.times?.[index] ?? (durationMs * (index + 1)) / response.body.length);
    await client.write(Buffer.from(frame));
  }
  client.end();
}

/**
 * Answers from a recording. Returns false when there is none, and a promise when the answer takes time.
 * `request` may be left out when the run does not capture and the request changes no server state.
 */
export function playBack(
  run: Run,
  lookup: Lookup,
  client: Client,
  request?: RecordedRequest,
  tag?: string,
): boolean | Promise<void> {
  const stored = findTake(run, lookup, run.options.mode, (file) => run.engine.replies.get(run.session, file));
  if (!stored) return false;
  const { about } = stored;
  const todaysValues = run.rebinding.forReplay(about, lookup.variables, lookup.leansOnServerState);
  const response = (): RecordedResponse =>
    todaysValues ? rewriteResponse(responseOf(stored), todaysValues) : responseOf(stored);

  const fault = drawFault(run, lookup.stem);
  if (fault) return sendFault(fault, response(), client);

  const take = run.takes.replay(lookup.stem);
  if (request) run.state.note(request, response, about, take, "replayed");
  const recording =
    request &&
    (() => {
      const sent = response();
      return {
        ...about,
        summary: todaysValues ? summarizeHttp(request, sent) : about.summary,
        request,
        response: sent,
      };
    });
  run.served({ outcome: "replayed", what: lookup.what, take, tag, saved: about, recording });

  if (run.options.speed > 0) return sendPaced(response(), about.durationMs, run.options.speed, client);
  if (todaysValues) sendResponse(response(), "replayed", client);
  else client.send(stored.status, stored.headers, stored.bytes);
  return true;
}
