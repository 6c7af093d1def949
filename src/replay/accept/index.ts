// Mode `accept`: a model call that misses keeps the answer of a recording that differs from it only in set-up.

import { type HttpRecording, isEvaluationTag } from "../../core/recording.js";
import type { Verdict } from "../../explain/miss.js";
import { compareEvidence } from "../../matching/evidence.js";
import type { Candidate } from "../../matching/identity.js";
import type { Call, FoundReply } from "../../runs/call.js";
import type { Run } from "../../runs/run.js";
import { fileName, keyStemOf } from "../../store/names.js";
import { LARGE_SESSION } from "../../store/store.js";
import { holdsSecret } from "../../transcript/safe-names.js";
import { ApiCall } from "../api-call.js";
import type { KeyedRequest } from "../key-request.js";
import { findRecorded } from "../playback.js";
import { stemFor, upcomingFile } from "../siblings.js";
import { type Choice, chooseSource, isTaken, type Wanted } from "./choose.js";
import { claimsOf } from "./claims.js";
import { type Dialogue, dialogueOf, isModelCall } from "./dialogue.js";
import { pairValues, whyUnpaired } from "./pairing.js";
import { whyRefused, whyTracedRefused } from "./refusals.js";
import { rewritten } from "./rewrite.js";
import { identityOf, sourcesOf, storedDialogueOf } from "./sources.js";

/** What accepting would do for a call. Working it out changes nothing. */
interface Plan extends Verdict, Choice {
  variant: KeyedRequest;
  wanted: Wanted;
  dialogue: Dialogue;
  /** The file to write, unless there is a refusal. */
  recording: HttpRecording;
}

/** A call borrows the takes of its other forms. A swap of ids alone is no such form, since the call is then keyed again. */
const lendsTakes = (variant: KeyedRequest, call: ApiCall): boolean =>
  variant.isOtherStyle || (variant !== call.itself && !variant.ids);

function wantedBy(run: Run, call: ApiCall, variant: KeyedRequest): Wanted {
  const { request, identity } = variant;
  const lookup = { ...call.lookup, stem: identity.stem, variables: identity.variables };
  const stem = stemFor(run, lookup);
  // Borrowed takes are counted among the call's own.
  const number = run.takes.upcoming(lendsTakes(variant, call) ? call.lookup.stem : stem);
  return { lookup, request, stem, number, today: run.witness.today(lookup) };
}

async function planFor(
  run: Run,
  call: ApiCall,
  variant: KeyedRequest,
  among?: readonly string[],
): Promise<Plan | undefined> {
  const { request, identity } = variant;
  const dialogue = await dialogueOf(run, request, identity);
  if (!dialogue) return undefined;
  const known = sourcesOf(run);
  const sources = await known.withDialogue(run, dialogue.digest, among);
  const traces = known.hasTraces ? await import("./traced.js") : undefined;
  const asTraced = await traces?.tracedDialogueOf(run, request, identity);
  for (const source of asTraced ? await known.withDialogue(run, asTraced.digest, among) : [])
    if (asTraced && source.traced && traces?.continues(run, source.traced, asTraced)) sources.push(source);
  const wanted = wantedBy(run, call, variant);
  if (run.session.stamp(fileName(wanted.stem, wanted.number))) return undefined;
  const choice = chooseSource(run, sources, wanted);
  const matched = (choice?.source.traced && asTraced) || dialogue;
  if (choice && run.session.stamp(choice.source.file) !== choice.source.stamp) {
    await known.readChanged(run, matched.digest);
    return planFor(run, call, variant, among);
  }
  const stored = choice && run.session.readIfSound(choice.source.file);
  if (!choice || stored?.kind !== "http") return undefined;

  const oldIdentity = await identityOf(run, stored);
  const oldDialogue = await storedDialogueOf(run, stored, oldIdentity);
  // The file may have been edited just now.
  if (oldDialogue?.digest !== matched.digest) return undefined;
  const old = { request: stored.request, identity: oldIdentity, dialogue: oldDialogue };
  const { today } = wanted;
  const keyed = { request, identity, dialogue: matched };
  const pairing = pairValues(old, keyed);
  const isTraced = traces && choice.source.traced;
  const answered = isTraced ? traces.inTodaysDialect(run, stored, keyed) : stored;
  if (!answered) return undefined;
  const recording = await rewritten(run, answered, old, keyed, pairing, today);
  if (isTraced && recording.accepted)
    recording.accepted.changed = traces.changesSinceTrace(stored, recording.request);
  // What is left of the evidence says what the call was about, and who made it.
  if (compareEvidence(recording.evidence, today).mismatches.length > 0) return undefined;
  const whyNot = (): string | undefined => {
    if (choice.isTaken) return "it belongs to another request, which this run has made too";
    if (holdsSecret(recording, run.scrubber.secrets))
      return `it holds a secret, which must not be copied. First run: ${run.hints.rekey}`;
    const whyUnfit = isTraced ? whyTracedRefused : whyRefused;
    return whyUnfit(stored, recording.request) ?? whyUnpaired(stored, old, keyed, pairing);
  };
  const { file } = choice.source;
  return { ...choice, file, refusal: whyNot(), variant, wanted, dialogue, recording };
}

async function plan(run: Run, call: ApiCall, among?: readonly string[]): Promise<Plan | undefined> {
  for await (const variant of call.variants()) {
    const found = await planFor(run, call, variant, among);
    if (found) return found;
  }
  return undefined;
}

/** An evaluation needs the model's own answers. */
const isAcceptableKind = (call: Call): call is ApiCall =>
  call instanceof ApiCall &&
  isModelCall(call.request) &&
  !isEvaluationTag(call.tag) &&
  !call.incoming.isUnrecordable?.();

/**
 * Says whether `accept` would answer a call that has missed, or why it would refuse. It changes nothing, and gives nothing
 * when the session has no answer to the call's dialogue.
 */
export async function judgeMiss(run: Run, call: Call): Promise<Verdict | undefined> {
  if (!isAcceptableKind(call)) return undefined;
  const index = run.catalog.indexOf(run.session);
  let among: string[] | undefined;
  // A mere hint is not worth reading all of a large session.
  if (index.files.length >= LARGE_SESSION && !run.policyFor("http").accepts) {
    const { stem, keyed } = call.identity;
    const stems = await index.shortlist({ stem, label: call.label, content: keyed });
    among = stems.flatMap((alike) => index.filesOf(alike));
  }
  // A callback that cannot handle another call style must not hide the miss.
  const found = await plan(run, call, among).catch(() => undefined);
  return found && { file: found.file, refusal: found.refusal };
}

/** An answer that is ready to be accepted. */
export interface Offer extends FoundReply {
  /** Other calls went on while it was worked out. This is false when one of them has taken its place. */
  isCurrent(): boolean;
  /** It is a later take of a request that has been accepted, so it comes before starting the takes over. */
  isRepeat: boolean;
}

function serve(
  run: Run,
  call: ApiCall,
  { variant, wanted, dialogue, recording, distance }: Plan,
): void | Promise<void> {
  const { session } = run;
  const { identity, isOtherStyle } = variant;
  const file = fileName(wanted.stem, wanted.number);
  // Another run of a pool may have got there first.
  if (!session.stamp(file)) {
    session.replace(file, recording);
    sourcesOf(run).add(run, file, recording, identity.stem, dialogue);
  }
  sourcesOf(run).upToDate.add(file);
  claimsOf(run).note(file, call.label, distance);
  if (keyStemOf(wanted.stem) !== wanted.stem) run.witness.siblings = undefined;
  const candidates = lendsTakes(variant, call)
    ? [{ stem: wanted.stem, variables: identity.variables, isOtherStyle }]
    : [];
  // An answer that returns to the set-up which it was given for has lost its mark, and is an ordinary replay.
  const isAccepted = recording.accepted !== undefined;
  const found = findRecorded(run, call.lookup, candidates, call, isAccepted);
  if (!found) throw new Error(`${session.shown(file)} changed while it was being accepted. Run again.`);
  return found.serve();
}

/** The call's own reply, which also claims its answer, so that no other request of the run keeps that. */
export function findOwn(run: Run, call: Call, candidates: readonly Candidate[]): FoundReply | undefined {
  const found = call.find(candidates);
  if (!found || !isAcceptableKind(call)) return found;
  const serveAndClaim = (): void | Promise<void> => {
    const upcoming = upcomingFile(run, call.lookup);
    const served = found.serve();
    const file = candidates.length > 0 ? run.takes.usedFiles().at(-1) : upcoming;
    if (file) claimsOf(run).note(file, call.label);
    return served;
  };
  return { ...found, serve: serveAndClaim };
}

/** A call that is at least as near to an answer as the one that has just been given it shows that this was a guess. */
function contest(run: Run, { source, distance }: Plan): void {
  const holder = claimsOf(run).on(source.answerId);
  if (holder?.distance !== undefined && distance <= holder.distance)
    claimsOf(run).takeBack(holder, source.file);
}

/** Gives nothing when the call has its own recording, or when there is no answer to accept. */
export async function offerFor(
  run: Run,
  call: Call,
  candidates: readonly Candidate[],
): Promise<Offer | undefined> {
  if (!isAcceptableKind(call)) return undefined;
  const next = (): string => upcomingFile(run, call.lookup);
  const before = next();
  const { idSwaps } = run.todaysValues;
  if (run.session.stamp(before)) {
    sourcesOf(run).upToDate.add(before);
    return undefined;
  }
  const found = await plan(run, call);
  if (found?.isTaken && candidates.length === 0) contest(run, found);
  if (!found || found.refusal) return undefined;
  const { ids } = found.variant;
  if (ids && candidates.length > 0) return undefined;
  // The answer belongs to a twin of the call's conversation. After the swap, the call has to be keyed again.
  if (ids && run.todaysValues.idSwaps === idSwaps) run.todaysValues.noteIds(ids);
  return {
    isCurrent: () => run.todaysValues.idSwaps === idSwaps && next() === before && !isTaken(run, found.source),
    isRepeat: found.wanted.number > 1,
    serve: () => serve(run, call, found),
  };
}
