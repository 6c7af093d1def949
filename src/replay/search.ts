import { isOffline } from "../core/modes.js";
import type { Candidate } from "../matching/identity.js";
import type { Call, FoundReply } from "../runs/call.js";
import { keepsForOthers } from "../runs/ending/others-needs.js";
import type { Run } from "../runs/run.js";
import { adoptFreshAnswer, recordingOf, sharedTake, sharesFreshAnswers } from "../runs/shared-takes.js";
import { findOwn, offerFor } from "./accept/index.js";
import { chooseCandidates } from "./candidates.js";
import { supersedes } from "./live/recorder.js";
import { copyFromOtherSession, restoreFromTrash } from "./missing-takes.js";
import { upcomingFile } from "./siblings.js";

export interface Search {
  readonly call: Call;
  /** The call goes live whatever is recorded, since it comes after the message that `liveFrom` names. */
  readonly isPastFork?: boolean;
  /** Names the take that other runs of a pool may be recording for the same call. */
  sharedTake(): string | undefined;
  /** What must end before `find` can be trusted. Nothing once it can. */
  pending(): Promise<unknown> | undefined;
  /** Nothing may wait between finding a reply and using it, or a second call could find the same take. */
  find(): FoundReply | undefined;
}

type Identify = () => Promise<Call>;

interface Keyed {
  call: Call;
  /** The other keys that answer the call. */
  candidates: Candidate[];
}

export async function beginSearch(run: Run, identify: Identify): Promise<Search> {
  let keyed = await withCandidates(run, identify);
  const { call } = keyed;
  const policy = run.policyFor(call.kind);
  const stubbed = run.stubs.areWaiting ? await call.stubbed?.() : undefined;
  if (stubbed) return onlyFor(call, stubbed);
  if (await goesLiveInFork(run, call)) return { ...onlyFor(call, undefined), isPastFork: true };
  if (policy.replays && !run.fork && (await copyFromOtherSession(run, call, keyed.candidates)))
    keyed = await withCandidates(run, identify);
  if (policy.accepts) return amongAcceptable(run, keyed, identify);
  if (policy.replays) return amongRecordings(run, keyed, identify);
  return policy.writes === "overwrite" ? amongKept(run, call) : onlyFor(call, undefined);
}

/** Tools whose own mode is offline never run, on either side of the fork. */
async function goesLiveInFork(run: Run, call: Call): Promise<boolean> {
  if (!run.fork || (call.kind === "tool" && isOffline(run.options.toolMode))) return false;
  return (await import("./fork-point.js")).isPastFork(run, run.fork, call);
}

const onlyFor = (call: Call, reply: FoundReply | undefined): Search => ({
  call,
  sharedTake: () => undefined,
  pending: () => undefined,
  find: () => reply,
});

/** A mode that would pay for a new answer looks in the trash first. */
async function amongRecordings(run: Run, keyed: Keyed, identify: Identify): Promise<Search> {
  const { goesLive } = run.policyFor(keyed.call.kind);
  const isRestored = goesLive && (await restoreFromTrash(run, keyed.call, keyed.candidates));
  const { call, candidates } = isRestored ? await withCandidates(run, identify) : keyed;
  const take = (): string | undefined => sharedTake(run, call.identity.stem);
  return {
    call,
    sharedTake: take,
    pending: () => recordingOf(take()),
    find() {
      if (sharesFreshAnswers(run, call.kind)) adoptFreshAnswer(run, call.identity.stem);
      return call.find(candidates);
    },
  };
}

/** A call with no recording is offered the answer that was given to another set-up. */
async function amongAcceptable(run: Run, first: Keyed, identify: Identify): Promise<Search> {
  let keyed = first;
  let offer = await offerFor(run, keyed.call, keyed.candidates);
  const offerAgain = async (): Promise<void> => {
    keyed = await withCandidates(run, identify);
    offer = await offerFor(run, keyed.call, keyed.candidates);
  };
  const take = (): string | undefined => sharedTake(run, keyed.call.identity.stem);
  return {
    get call() {
      return keyed.call;
    },
    sharedTake: take,
    pending: () => recordingOf(take()) ?? (offer && !offer.isCurrent() ? offerAgain() : undefined),
    find: () => (offer?.isRepeat ? offer : (findOwn(run, keyed.call, keyed.candidates) ?? offer)),
  };
}

/** A mode that records anew still replays what another command needs kept, and what its own suite has just paid for. */
async function amongKept(run: Run, call: Call): Promise<Search> {
  const isKept = keepsForOthers(run, () => upcomingFile(run, call.lookup));
  if (!isKept && (await supersedes(run, call))) run.draft.isOpen = true;
  const sharesAnswers = sharesFreshAnswers(run, call.kind);
  const take = (): string | undefined => (sharesAnswers ? sharedTake(run, call.identity.stem) : undefined);
  return {
    call,
    sharedTake: take,
    pending: () => recordingOf(take()),
    find() {
      const isAdopted = sharesAnswers && adoptFreshAnswer(run, call.identity.stem);
      return isAdopted || isKept ? call.find([]) : undefined;
    },
  };
}

/** The call with the other keys that answer it, once the run has learned what those show. */
async function withCandidates(run: Run, identify: Identify): Promise<Keyed> {
  const { idSwaps } = run.todaysValues;
  const call = await identify();
  const candidates = run.policyFor(call.kind).replays ? await chooseCandidates(run, call) : [];
  // Another call has swapped conversation ids meanwhile, so this one was keyed under ids that no longer hold.
  if (run.todaysValues.idSwaps !== idSwaps) return withCandidates(run, identify);
  return { call: run.learnFrom(call.identity, candidates) ? await identify() : call, candidates };
}
