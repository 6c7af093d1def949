import { MissingKey } from "../core/errors.js";
import { decide } from "../core/modes.js";
import { comesBeforeFork, needsKey, type Obstacle, WAITS_FOR_UPDATE } from "../explain/obstacles.js";
import type { Call, FoundReply } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import { noteRecording, offerFreshAnswer, sharesFreshAnswers } from "../runs/shared-takes.js";
import { isHeldChange } from "./held-changes.js";
import { Recorder } from "./live/recorder.js";
import { prepareSession } from "./prepare-session.js";
import { type SearchResult, search } from "./search.js";

/**
 * The path of every call: identify, find, decide, and then serve, or forward and record. It throws a `RespoolError` that
 * is safe to show, for the transport to report in its own way. `label` names the call in a failure until it is identified.
 */
export async function serveCall(run: Run, label: string, identify: () => Promise<Call>): Promise<void> {
  let shown = label;
  const fail = (error: unknown): never => {
    throw run.fail(error, shown);
  };
  const identifyAndName = async (): Promise<Call> => {
    const call = await identify();
    shown = call.label;
    if (!run.fork) await prepareSession(run, call);
    return call;
  };
  // The lookup counts as done once the reply has begun, so it does not wait for this.
  let reply: Promise<void> | undefined;
  const beginReply = async ({ call, match, isPastFork, shared }: SearchResult): Promise<void> => {
    if (match?.isDue) run.draft.beginRefresh();
    const found = match?.isDue ? undefined : match;
    const isFound = found !== undefined && !found.isProvisional;
    switch (isPastFork ? "forward" : decide(run.policyFor(call.kind), isFound)) {
      case "serve":
        reply = found?.serve()?.catch(fail);
        break;
      case "forward":
        if (!match && !isPastFork && isHeldChange(run, call)) throw await missOf(run, call, WAITS_FOR_UPDATE);
        reply = run.work.track(call.kind, (abandoned) =>
          forwardAndRecord(run, call, abandoned, found).catch(fail),
        );
        noteRecording(shared, reply);
        break;
      case "miss":
        throw await missOf(run, call, run.fork && comesBeforeFork(run.fork.liveFrom));
    }
  };
  await run.work.trackLookup(search(run, identifyAndName, beginReply).catch(fail));
  return reply;
}

async function missOf(run: Run, call: Call, obstacle?: Obstacle): Promise<Error> {
  const { judgeMiss } = await import("./accept/index.js");
  const { explainMiss } = await import("../explain/miss.js");
  return explainMiss(run, call, await judgeMiss(run, call), obstacle);
}

async function forwardAndRecord(
  run: Run,
  call: Call,
  abandoned: AbortSignal,
  storedError: FoundReply | undefined,
): Promise<void> {
  const recorder = new Recorder(run, call, storedError !== undefined);
  try {
    for await (const result of call.forward(recorder, abandoned)) recorder.record(result);
  } catch (error) {
    // A call that is being refreshed or forked is no miss, so there is nothing to explain beside the key.
    if (!(error instanceof MissingKey) || run.draft.isRefreshing || run.fork) throw error;
    recorder.release();
    throw await missOf(run, call, needsKey(error.variable));
  } finally {
    recorder.release();
  }
  if (recorder.stored && sharesFreshAnswers(run, call.kind)) offerFreshAnswer(run, recorder.stored);
  // The take has just been given back, and nothing may wait before the stored error uses it.
  if (!recorder.stored) await storedError?.serve();
}
