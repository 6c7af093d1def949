// Nobody pays twice for an answer: a call that is about to go live first gets back what the trash has for it.

import { canonicalJson, type Json } from "../core/json/values.js";
import type { Recording } from "../core/recording.js";
import { dialectOf } from "../dialects/index.js";
import type { Candidate } from "../matching/identity.js";
import { Scrubber } from "../redaction/scrubber.js";
import type { Call } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import { ifSound } from "../store/format.js";
import { fileName, keyStemOf } from "../store/names.js";
import { writing } from "../store/writing.js";
import { fitOf, stemFor } from "./siblings.js";

/** Whether today's secrets and `sanitize` would take something out of the recording. */
export async function needsScrubbing({ rules, scrubber }: Run, recording: Recording): Promise<boolean> {
  const differ = (a: Json, b: Json): boolean => canonicalJson(a) !== canonicalJson(b);
  // A scrubber of its own leaves the run's numbering of secrets alone.
  const own = new Scrubber(rules, scrubber.secrets, dialectOf, () => []);
  if (differ(recording, own.secrets.remarks(recording))) return true;
  if (recording.kind === "tool") {
    const { toolName, input, output, error, notifications } = recording;
    const content = { input, output, error, notifications };
    return differ(content, await own.toolContent(toolName, content));
  }
  const request = await own.request(recording.request);
  const response = await own.response(recording.request, request, recording.response);
  return differ([request, response], [recording.request, recording.response]);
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
  if (session.trash.isEmpty) return false;
  // An old later take does not belong behind one that was just recorded.
  const own = stemFor(run, call.lookup);
  if (takes.hasWritten(own)) return false;
  const number = takes.upcoming(own);
  const isRecorded = [{ stem: own }, ...candidates].some(({ stem }) => session.stamp(fileName(stem, number)));
  if (isRecorded) return false;
  for await (const stem of stemsOf(run, call)) {
    const file = fileName(stem, keyStemOf(stem) === call.identity.stem ? takes.upcoming(stem) : number);
    const trashed = session.stamp(file) ? undefined : session.trash.find(file);
    const recording = trashed?.read();
    if (!trashed || !recording || fitOf(run, call.lookup, file, recording.evidence).mismatches.length > 0)
      continue;
    // respool takes what it deletes off this list, so the user deleted the file to have it recorded again.
    if (ifSound(() => session.readManifest())?.used.includes(file)) return false;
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
