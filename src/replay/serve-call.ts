import { MissingKey } from "../core/errors.js";
import { decide } from "../core/modes.js";
import { explainMiss, needsKey, type Obstacle, WAITS_FOR_UPDATE } from "../explain/miss.js";
import type { Candidate } from "../matching/identity.js";
import type { Call, FoundReply } from "../runs/call.js";
import { keepsForOthers } from "../runs/others-needs.js";
import type { Run } from "../runs/run.js";
import {
  adoptFreshAnswer,
  noteRecording,
  offerFreshAnswer,
  recordingOf,
  sharedTake,
  sharesFreshAnswers,
} from "../runs/shared-takes.js";
import { fileName } from "../store/names.js";
import { judgeMiss, offerFor } from "./accept/index.js";
import { chooseCandidates } from "./candidates.js";
import { restoreFromTrash } from "./from-trash.js";
import { isHeldChange } from "./held-changes.js";
import { prepareSession } from "./prepare-session.js";
import { Recorder, supersedes } from "./recorder.js";
import { stemFor } from "./siblings.js";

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
    await prepareSession(run, call);
    return call;
  };
  // The reply is boxed, so that the lookup counts as done once the reply has begun.
  const lookUp = async (): Promise<{ reply?: Promise<void> }> => {
    let { call, candidates } = await withCandidates(run, identifyAndName);
    const policy = run.policyFor(call.kind);

    const stubbed = run.stubs.areWaiting ? await call.stubbed?.() : undefined;
    const overwrites = policy.writes === "overwrite" && !stubbed;
    const isKept = overwrites && keepsForOthers(run, () => upcomingFile(run, call));
    const looksUp = policy.replays && !stubbed;
    if (overwrites && !isKept && (await supersedes(run, call))) run.draft.isOpen = true;
    if (looksUp && policy.goesLive && (await restoreFromTrash(run, call, candidates)))
      ({ call, candidates } = await withCandidates(run, identify));
    const sharesAnswers = !stubbed && sharesFreshAnswers(run, call.kind);
    const take = (): string | undefined =>
      looksUp || sharesAnswers ? sharedTake(run, call.identity.stem) : undefined;
    while (recordingOf(take())) await recordingOf(take());
    let offer = looksUp && policy.accepts ? await offerFor(run, call, candidates) : undefined;
    while (offer && !offer.isCurrent()) {
      ({ call, candidates } = await withCandidates(run, identify));
      offer = await offerFor(run, call, candidates);
    }

    // Nothing may wait between finding a take and using it, or a second call could find the same one.
    const mayFind = (sharesAnswers && adoptFreshAnswer(run, call.identity.stem)) || looksUp || isKept;
    const find = (): FoundReply | undefined => (offer?.isRepeat ? offer : (call.find(candidates) ?? offer));
    const match = mayFind ? find() : stubbed;
    if (match?.isDue) run.draft.beginRefresh();
    const found = match?.isDue ? undefined : match;
    switch (decide(policy, found !== undefined && !found.isProvisional)) {
      case "serve":
        return { reply: found?.serve()?.catch(fail) };
      case "forward": {
        if (!match && isHeldChange(run, call)) throw await missOf(run, call, WAITS_FOR_UPDATE);
        const shared = take();
        const reply = run.work.track(call.kind, (abandoned) =>
          forwardAndRecord(run, call, abandoned, found).catch(fail),
        );
        noteRecording(shared, reply);
        return { reply };
      }
      case "miss":
        throw await missOf(run, call);
    }
  };
  return (await run.work.trackLookup(lookUp().catch(fail))).reply;
}

function upcomingFile(run: Run, { lookup }: Call): string {
  const stem = stemFor(run, lookup);
  return fileName(stem, run.takes.upcoming(stem));
}

const missOf = async (run: Run, call: Call, obstacle?: Obstacle): Promise<Error> =>
  explainMiss(run, call, await judgeMiss(run, call), obstacle);

/** The call with the other keys that answer it, once the run has learned what those show. */
async function withCandidates(
  run: Run,
  identify: () => Promise<Call>,
): Promise<{ call: Call; candidates: Candidate[] }> {
  const { idSwaps } = run.todaysValues;
  const call = await identify();
  const candidates = run.policyFor(call.kind).replays ? await chooseCandidates(run, call) : [];
  // Another call has swapped conversation ids meanwhile, so this one was keyed under ids that no longer hold.
  if (run.todaysValues.idSwaps !== idSwaps) return withCandidates(run, identify);
  return { call: run.learnFrom(call.identity, candidates) ? await identify() : call, candidates };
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
    // A call that is being refreshed is no miss, so there is nothing to explain beside the key.
    if (!(error instanceof MissingKey) || run.draft.isRefreshing) throw error;
    recorder.skip();
    throw await missOf(run, call, needsKey(error.variable));
  } finally {
    recorder.skip();
  }
  if (recorder.stored && sharesFreshAnswers(run, call.kind)) offerFreshAnswer(run, recorder.stored);
  // The take has just been given back, and nothing may wait before the stored error uses it.
  if (!recorder.stored) await storedError?.serve();
}
