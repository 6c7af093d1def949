import { recentMap } from "../core/collections.js";
import type { RecordedRequest } from "../core/http/exchange.js";
import { appends } from "../core/modes.js";
import type { Client, Incoming } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import { ApiCall } from "./api-call.js";
import { keyBasis } from "./key-request.js";
import { countCall, giveBackLostTake, isRetry } from "./lost-replies.js";
import { findRecorded } from "./playback.js";
import { serveCall } from "./serve-call.js";
import { fittingStem } from "./siblings.js";

const MAX_REMEMBERED = 50_000;

/** A stub, a capture and accepting need the request itself, and not only its key. */
function keyIsEnough(run: Run): boolean {
  const { replays, accepts } = run.policyFor("http");
  return replays && !accepts && !run.stubs.areWaiting && !run.options.capture;
}

/** Serves an API call. A request that the run has keyed before is not parsed, redacted and hashed again. */
export async function serveRequest(run: Run, incoming: Incoming, client: Client): Promise<void> {
  run.scrubber.secrets.learn(incoming.credentials);
  if (appends(run.options.mode))
    return (await import("./capture/api-call.js")).captureRequest(run, incoming, client);
  const basis = run.lookups && keyIsEnough(run) ? keyBasis(run, incoming) : undefined;
  const retries = isRetry(incoming.headers);
  const lookup = basis && !retries && run.lookups?.get(basis);
  try {
    const found = lookup && findRecorded(run, lookup, [], { client, tag: incoming.tag });
    if (found && !found.isProvisional && !found.isDue) {
      countCall(run, lookup.stem);
      return await found.serve();
    }
  } catch (error) {
    throw run.fail(error, "request");
  }
  let sent: RecordedRequest | undefined;
  return serveCall(run, "request", async () => {
    const isFirstLook = !sent;
    sent ??= await incoming.decode();
    const call = await ApiCall.identify(run, incoming, sent, client);
    const { stem, isStateful } = call.lookup;
    if (isFirstLook) (retries ? giveBackLostTake : countCall)(run, stem);
    // A test seldom sends one request twice, so a run keeps no lookups until it has.
    if (run.takes.upcoming(stem) > 1) run.lookups ??= recentMap(MAX_REMEMBERED);
    if (basis && !isStateful && fittingStem(run, call.lookup, stem)) run.lookups?.set(basis, call.lookup);
    return call;
  });
}
