import { isOffline } from "../core/modes.js";
import type { Candidate } from "../matching/identity.js";
import type { Call, FoundReply } from "../runs/call.js";
import { keepsForOthers } from "../runs/ending/others-needs.js";
import type { Run } from "../runs/run.js";
import { adoptFreshAnswer, recordingOf, sharedTake, sharesFreshAnswers } from "../runs/shared-takes.js";
import { chooseCandidates } from "./candidates.js";
import { supersedes } from "./live/recorder.js";
import { copyFromOtherSession, restoreFromTrash } from "./missing-takes.js";
import { upcomingFile } from "./siblings.js";

export interface SearchResult {
  call: Call;
  match?: FoundReply;
  /** The call goes live whatever is recorded, since it comes after the message that `liveFrom` names. */
  isPastFork?: boolean;
  /** Names the take that other runs of a pool may be recording for the same call. */
  shared?: string;
}

/** Nothing may wait between finding a reply and using it, or a second call could find the same take. */
type Use = (result: SearchResult) => Promise<void>;
type Identify = () => Promise<Call>;

interface Keyed {
  call: Call;
  /** The other keys that answer the call. */
  candidates: Candidate[];
}

/** Looks for a reply in the places that the call's mode allows, and hands the result to `use`. */
export async function search(run: Run, identify: Identify, use: Use): Promise<void> {
  const { idSwaps } = run.todaysValues;
  const first = await identify();
  if (run.todaysValues.idSwaps !== idSwaps) return search(run, identify, use);
  const hit = plainHit(run, first);
  if (hit) return use(hit);

  let keyed = await withCandidates(run, identify, first);
  const { call } = keyed;
  const policy = run.policyFor(call.kind);
  const stubbed = run.stubs.areWaiting ? await call.stubbed?.() : undefined;
  if (stubbed) return use({ call, match: stubbed });
  if (await goesLiveInFork(run, call)) return use({ call, isPastFork: true });
  if (policy.replays && !run.fork && (await copyFromOtherSession(run, call, keyed.candidates)))
    keyed = await withCandidates(run, identify);
  if (policy.accepts) return amongAcceptable(run, keyed, identify, use);
  if (policy.replays) return amongRecordings(run, keyed, identify, use);
  return policy.writes === "overwrite" ? amongKept(run, call, use) : use({ call });
}

/** Most calls have their own next take, and nothing that comes before it. They are spared the rest of the search. */
function plainHit(run: Run, call: Call): SearchResult | undefined {
  const { replays, accepts } = run.policyFor(call.kind);
  const shared = sharedTake(run, call.identity.stem);
  if (!replays || accepts || run.fork || run.stubs.areWaiting) return undefined;
  if (recordingOf(shared) || sharesFreshAnswers(run, call.kind)) return undefined;
  const match = call.findNext();
  if (match) run.learnFrom(call.identity, []);
  return match && { call, match, shared };
}

/** Tools whose own mode is offline never run, on either side of the fork. */
async function goesLiveInFork(run: Run, call: Call): Promise<boolean> {
  if (!run.fork || (call.kind === "tool" && isOffline(run.options.toolMode))) return false;
  return (await import("./fork-point.js")).isPastFork(run, run.fork, call);
}

/** A mode that would pay for a new answer looks in the trash first. */
async function amongRecordings(run: Run, keyed: Keyed, identify: Identify, use: Use): Promise<void> {
  const { goesLive } = run.policyFor(keyed.call.kind);
  const isRestored = goesLive && (await restoreFromTrash(run, keyed.call, keyed.candidates));
  const { call, candidates } = isRestored ? await withCandidates(run, identify) : keyed;
  const take = (): string | undefined => sharedTake(run, call.identity.stem);
  while (recordingOf(take())) await recordingOf(take());
  if (sharesFreshAnswers(run, call.kind)) adoptFreshAnswer(run, call.identity.stem);
  return use({ call, match: call.find(candidates), shared: take() });
}

/** A call with no recording is offered the answer that was given to another set-up. */
async function amongAcceptable(run: Run, keyed: Keyed, identify: Identify, use: Use): Promise<void> {
  const { findOwn, offerFor } = await import("./accept/index.js");
  const { call, candidates } = keyed;
  const offer = await offerFor(run, call, candidates);
  const take = (): string | undefined => sharedTake(run, call.identity.stem);
  while (recordingOf(take())) await recordingOf(take());
  if (offer && !offer.isCurrent())
    return amongAcceptable(run, await withCandidates(run, identify), identify, use);
  const match = offer?.isRepeat ? offer : (findOwn(run, call, candidates) ?? offer);
  return use({ call, match, shared: take() });
}

/** A mode that records anew still replays what another command needs kept, and what its own suite has just paid for. */
async function amongKept(run: Run, call: Call, use: Use): Promise<void> {
  const isKept = keepsForOthers(run, () => upcomingFile(run, call.lookup));
  if (!isKept && (await supersedes(run, call))) run.draft.isOpen = true;
  const sharesAnswers = sharesFreshAnswers(run, call.kind);
  const take = (): string | undefined => (sharesAnswers ? sharedTake(run, call.identity.stem) : undefined);
  while (recordingOf(take())) await recordingOf(take());
  const isAdopted = sharesAnswers && adoptFreshAnswer(run, call.identity.stem);
  return use({ call, match: isAdopted || isKept ? call.find([]) : undefined, shared: take() });
}

/** The call with the other keys that answer it, once the run has learned what those show. */
async function withCandidates(run: Run, identify: Identify, identified?: Call): Promise<Keyed> {
  const { idSwaps } = run.todaysValues;
  const call = identified ?? (await identify());
  const candidates = run.policyFor(call.kind).replays ? await chooseCandidates(run, call) : [];
  // Another call has swapped conversation ids meanwhile, so this one was keyed under ids that no longer hold.
  if (run.todaysValues.idSwaps !== idSwaps) return withCandidates(run, identify);
  return { call: run.learnFrom(call.identity, candidates) ? await identify() : call, candidates };
}
