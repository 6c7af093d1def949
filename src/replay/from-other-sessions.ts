// A test's recordings may lie in several sessions: after a merge of two renames, or when numbered titles have shifted.

import type { Candidate } from "../matching/identity.js";
import type { Call } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import { ownManifest, setOwner } from "../store/marks.js";
import { fileName, slugIn } from "../store/names.js";
import { needsScrubbing } from "./from-trash.js";
import { fitOf, stemFor } from "./siblings.js";

/** Copies the call's next take from a session that may have been its test's. Says whether there was one. */
export async function copyFromOtherSession(
  run: Run,
  call: Call,
  candidates: readonly Candidate[],
): Promise<boolean> {
  const { session, suite, takes } = run;
  const testFile = run.mayWrite ? suite?.fileOf(session.name) : undefined;
  if (!suite || !testFile) return false;
  const stem = stemFor(run, call.lookup);
  const take = takes.upcoming(stem);
  const file = fileName(stem, take);
  const isRecorded = [{ stem }, ...candidates].some((key) => session.stamp(fileName(key.stem, take)));
  if (isRecorded || takes.hasWritten(stem) || run.draft.isRefreshing) return false;
  if (run.policyFor(call.kind).goesLive && session.trash.find(file)) return false;

  const opening = slugIn(takes.usedFiles()[0] ?? file);
  const seeker = { name: session.name, file: testFile, isMoved: run.found === "moved", opening };
  for (const offer of suite.formerSessions.others.offers(seeker, fileName(call.identity.stem, take))) {
    // respool takes what it deletes off this list, so the user deleted the file to have it recorded again.
    if (ownManifest(session)?.used.includes(file)) return false;
    const recording = offer.session.readIfSound(offer.file) ?? offer.session.trash.find(offer.file)?.read();
    if (!recording || fitOf(run, call.lookup, file, recording.evidence).mismatches.length > 0) continue;
    if (await needsScrubbing(run, recording)) continue;
    // A call beside this one may have got there first.
    if (!session.stamp(file))
      session.replace(file, { ...recording, session: run.scrubber.secrets.text(session.name) });
    const owner = offer.take();
    if (owner) setOwner(offer.session, owner);
    run.witness.siblings = undefined;
    run.found ??= "mixed";
    return true;
  }
  return false;
}
