// What a run that may write does to its session before the first lookup, when the test was renamed or branches were merged.

import { FORMAT_VERSION } from "../core/recording.js";
import { identifyFile } from "../dialects/identify-stored.js";
import { AnnouncedPaths } from "../matching/folders.js";
import type { Call } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import { byTime, eachEntry } from "../store/entries.js";
import { isMerging } from "../store/git-merge.js";
import type { Manifest } from "../store/manifest.js";
import { disagrees, listedFiles, setOwner, soundManifest } from "../store/marks.js";
import { fileName, keyStemOf, MANIFEST_FILE, stemOf, takeOf } from "../store/names.js";

/**
 * Gives a test that was renamed or moved a copy of its whole former session. So its takes, chains and tool results belong
 * together, and every lookup works as if the name had never changed.
 */
function copyFormerSession(run: Run, call: Call): void {
  const { session, suite } = run;
  const file = suite?.fileOf(session.name);
  // A test whose recordings were deleted one by one still has its `session.json`, and is to be recorded again.
  if (!file || session.stamp(MANIFEST_FILE) || session.files().length > 0) return;
  const former = suite?.renames.former.claim(session.name, file, call.identity.stem);
  if (!former?.facts.owner) return;
  // A damaged file fails the run before anything is copied.
  const entries = [...eachEntry(former.session, former.session.files())];
  for (const { file, recording } of entries) session.amend(file, { ...recording, session: session.name });
  setOwner(former.session, former.facts.owner);
  run.found = "moved";
}

/** Whether the session may hold files of another branch or another folder. */
function mayBeMixed({ session, store }: Run, manifest: Manifest | undefined): boolean {
  return manifest?.session !== session.name || disagrees(session, manifest) || isMerging(store.root);
}

/**
 * Git takes a recording that was made anew for a renamed one. If the other branch changed the old file, the merge leaves
 * the old request's answer under the new request's name, where it would be served. This gives such a file its own name
 * back, and gives every file the name of its session. It says whether it changed anything.
 */
async function mendFiles(run: Run, manifest: Manifest | undefined): Promise<boolean> {
  const { session, store, rules, scrubber } = run;
  const [announced, sessionName] = [new AnnouncedPaths(), scrubber.secrets.text(session.name)];
  const [files, listed] = [new Set(session.files()), new Set(listedFiles(manifest))];
  const isInMerge = isMerging(store.root);
  // While every file that the session's own `session.json` lists is still there, only the others can have come from elsewhere.
  const isIntact =
    manifest?.session === session.name && !isInMerge && [...listed].every((file) => files.has(file));
  const suspects = [...files].filter((file) => !isIntact || !listed.has(file));
  let hasMended = false;
  for (const { file, recording } of [...eachEntry(session, suspects, true)].sort(byTime)) {
    if (recording.session !== sessionName) {
      session.amend(file, { ...recording, session: sessionName });
      hasMended = true;
    }
    if (recording.respool !== FORMAT_VERSION || recording.pinned) continue;
    // The call itself reports a callback that throws.
    const identity = await identifyFile(recording, rules, announced).catch(() => undefined);
    if (!identity) continue;
    announced.addAll(identity.announced);
    if (identity.stem === keyStemOf(stemOf(file))) continue;
    const ownName = fileName(identity.stem, takeOf(file));
    // A change to the config alters keys too, and that is left to `rekey`.
    if (!listed.has(ownName) && !isInMerge) continue;
    if (!session.move(file, ownName)) session.remove(file, { mayReturn: false });
    hasMended = true;
  }
  return hasMended;
}

async function prepare(run: Run, call: Call): Promise<void> {
  copyFormerSession(run, call);
  if (!run.found && (run.options.pool || !run.session.stamp(MANIFEST_FILE))) return;
  const manifest = soundManifest(run.session);
  if (!run.found && !mayBeMixed(run, manifest)) return;
  run.found ??= "mixed";
  const hasMended = await mendFiles(run, manifest);
  // The files count as having been there before the run, so that those which it does not use are obsolete.
  if (hasMended || run.found === "moved") run.takes.startedAt = Date.now();
}

/** Every call waits for the work that the first began. */
export function prepareSession(run: Run, call: Call): Promise<void> | undefined {
  if (run.mayWrite && run.policyFor(call.kind).replays) run.preparation ??= prepare(run, call);
  return run.preparation;
}
