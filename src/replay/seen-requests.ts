import { LRUCache } from "lru-cache";

import type { Client, Incoming } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import { findRecorded, type Lookup } from "./playback.js";
import { serveCall } from "./serve-call.js";
import { identifyAmongTwins } from "./twins.js";

/** The lookups of requests whose bytes were seen before, which spares parsing them again. */
const seen = new LRUCache<string, Lookup>({ maxSize: 50_000, sizeCalculation: () => 1 });

/** A test seldom sends one request twice, so a run keeps no lookups until it has. */
const repeating = new WeakSet<Run>();

/** Nothing when more than the bytes could change the lookup. */
function seenKey(run: Run, { fingerprint }: Incoming): string | undefined {
  const { key, sanitize, version } = run.rules;
  if (!fingerprint || !repeating.has(run) || run.stubs.areWaiting) return undefined;
  if (key || sanitize || typeof version === "function") return undefined;
  if (!run.policyFor("http").replays || run.options.capture || !run.scrubber.sanitized.isEmpty)
    return undefined;

  return `${run.id}${run.scrubber.secrets.generation} ${run.objects.generation} ${fingerprint()}`;
}

/** Serves an API call: straight from its recording when these very bytes came before, and else through the pipeline. */
export async function serveRequest(run: Run, incoming: Incoming, client: Client): Promise<void> {
  run.scrubber.secrets.learn(incoming.credentials);
  const key = seenKey(run, incoming);
  const lookup = key && seen.get(key);
  try {
    const found = lookup && findRecorded(run, lookup, client);
    if (found) return await found.serve();
  } catch (error) {
    throw run.fail(error, "request");
  }
  return serveCall(run, "request", async () => {
    const call = await identifyAmongTwins(run, incoming, client);
    const { stem, isStateful, standIns = [] } = call.lookup;
    if (run.takes.upcoming(stem) > 1) repeating.add(run);
    // A reply in another style is written for the request, which a lookup does not hold.
    if (key && !isStateful && !standIns.some(({ isOtherStyle }) => isOtherStyle)) seen.set(key, call.lookup);
    return call;
  });
}
