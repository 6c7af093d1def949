// Nobody pays twice for an answer: a call whose next take is not in its session first looks for that elsewhere.

import { isSameJson } from "../core/json/values.js";
import type { Recording } from "../core/recording.js";
import { dialectOf } from "../dialects/index.js";
import type { Candidate } from "../matching/identity.js";
import { Scrubber } from "../redaction/scrubber.js";
import type { Call } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import { Take } from "../runs/takes.js";
import { ownManifest, soundManifest } from "../store/marks.js";
import { fileName, keyStemOf, slugIn } from "../store/names.js";
import { writing } from "../store/writing.js";
import { fitOf, stemFor } from "./siblings.js";

/** Whether today's secrets and `sanitize` would take something out of the recording. */
async function needsScrubbing({ rules, scrubber }: Run, recording: Recording): Promise<boolean> {
  // A scrubber of its own leaves the run's numbering of secrets alone.
  const own = new Scrubber(rules, scrubber.secrets, dialectOf, () => []);
  if (!isSameJson(recording, own.secrets.remarks(recording))) return true;
  if (recording.kind === "tool") {
    const { toolName, input, output, error, notifications } = recording;
    const content = { input, output, error, notifications };
    return !isSameJson(content, await own.toolContent(toolName, content));
  }
  const request = await own.request(recording.request);
  const response = await own.response(recording.request, request, recording.response);
  return !isSameJson([request, response], [recording.request, recording.response]);
}

/** The take that the call needs, if its session lacks it. An old later take does not belong behind one that was just recorded. */
function missingTake(run: Run, call: Call, candidates: readonly Candidate[]): Take | undefined {
  const { session, takes } = run;
  const stem = stemFor(run, call.lookup);
  const number = takes.upcoming(stem);
  const isRecorded = [{ stem }, ...candidates].some((key) => session.stamp(fileName(key.stem, number)));
  return isRecorded || takes.hasWritten(stem) ? undefined : new Take(stem, number);
}

async function* stemsOf(run: Run, call: Call): AsyncGenerator<string> {
  for await (const variant of call.variants()) {
    yield variant.identity.stem;
    yield* run.session.trash.siblingsOf(variant.identity.stem);
    for (const { identity } of (await variant.formerly?.()) ?? []) yield identity.stem;
    yield* await run.format1.absentStems(variant);
  }
}

/** Moves the call's next take back into the session, where it is looked up like any other. Says whether there was one. */
export async function restoreFromTrash(
  run: Run,
  call: Call,
  candidates: readonly Candidate[],
): Promise<boolean> {
  const { session, takes } = run;
  const take = !session.trash.isEmpty && missingTake(run, call, candidates);
  if (!take) return false;
  for await (const stem of stemsOf(run, call)) {
    const file = fileName(stem, keyStemOf(stem) === call.identity.stem ? takes.upcoming(stem) : take.number);
    const trashed = session.stamp(file) ? undefined : session.trash.find(file);
    const recording = trashed?.read();
    if (!trashed || !recording || fitOf(run, call.lookup, file, recording.evidence).mismatches.length > 0)
      continue;
    // respool takes what it deletes off this list, so the user deleted the file to have it recorded again.
    if (soundManifest(session)?.used.includes(file)) return false;
    if (await needsScrubbing(run, recording)) {
      trashed.erase();
      continue;
    }
    // A call beside this one may have got there first.
    if (!session.stamp(file)) writing(session, () => trashed.moveOut(() => session.replace(file, recording)));
    run.witness.siblings = undefined;
    return true;
  }
  return false;
}

/**
 * Copies the call's next take from a session that may have been its test's, and says whether there was one. A test's
 * recordings may lie in several sessions: after a merge of two renames, or when numbered titles have shifted.
 */
export async function copyFromOtherSession(
  run: Run,
  call: Call,
  candidates: readonly Candidate[],
): Promise<boolean> {
  const { session, suite, takes } = run;
  const testFile = run.mayWrite ? suite?.fileOf(session.name) : undefined;
  const take = testFile && missingTake(run, call, candidates);
  if (!suite || !take || run.draft.isRefreshing) return false;
  const { file, number } = take;
  if (run.policyFor(call.kind).goesLive && session.trash.find(file)) return false;

  const opening = slugIn(takes.usedFiles()[0] ?? file);
  const seeker = { name: session.name, file: testFile, isMoved: run.found === "moved", opening };
  const { others } = suite.renames;
  for (const offer of others.offers(seeker, fileName(call.identity.stem, number))) {
    // respool takes what it deletes off this list, so the user deleted the file to have it recorded again.
    if (ownManifest(session)?.used.includes(file)) return false;
    const source = offer.stored.session;
    const recording = source.readIfSound(offer.file) ?? source.trash.find(offer.file)?.read();
    if (!recording || fitOf(run, call.lookup, file, recording.evidence).mismatches.length > 0) continue;
    if (await needsScrubbing(run, recording)) continue;
    // A call beside this one may have got there first.
    if (!session.stamp(file))
      session.replace(file, { ...recording, session: run.scrubber.secrets.text(session.name) });
    others.noteTaken(session.name, offer.stored);
    run.witness.siblings = undefined;
    run.found ??= "mixed";
    return true;
  }
  return false;
}
