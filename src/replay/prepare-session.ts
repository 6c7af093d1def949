// What a run that may write does to its session before the first lookup, when the test was renamed or branches were merged.

import { FORMAT_VERSION } from "../core/recording.js";
import { identifyFile } from "../dialects/identify-stored.js";
import { AnnouncedPaths } from "../matching/folders.js";
import type { Call } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import { byTime, eachEntry } from "../store/entries.js";
import { isMerging } from "../store/git-merge.js";
import { disagrees, listedFiles, ownManifest, setOwner, soundManifest } from "../store/marks.js";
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
  const former = suite?.formerSessions.claim(session.name, file, call.identity.stem);
  if (!former) return;
  // A damaged file fails the run before anything is copied.
  const entries = [...eachEntry(former.session, former.session.files())];
  for (const { file, recording } of entries) session.amend(file, { ...recording, session: session.name });
  setOwner(former.session, former.owner);
  run.found = "moved";
}

/** Whether the session may hold files of another branch or another folder. */
function mayBeMixed({ session, store, options }: Run): boolean {
  if (options.pool || !session.stamp(MANIFEST_FILE)) return false;
  const manifest = ownManifest(session);
  return !manifest || disagrees(session, manifest) || isMerging(store.root);
}

/** While every file that `session.json` lists is still there, only the others can have come from elsewhere. */
function suspectFiles({ session, store }: Run): string[] {
  const files = new Set(session.files());
  const listed = new Set(listedFiles(ownManifest(session)));
  const isIntact = !isMerging(store.root) && [...listed].every((file) => files.has(file));
  return [...files].filter((file) => !isIntact || !listed.has(file));
}

/**
 * Git takes a recording that was made anew for a renamed one. If the other branch changed the old file, the merge leaves
 * the old request's answer under the new request's name, where it would be served. This gives such a file its own name
 * back, and gives every file the name of its session. It says whether it changed anything.
 */
async function mendFiles(run: Run): Promise<boolean> {
  const { session, store, rules, scrubber } = run;
  const [announced, sessionName] = [new AnnouncedPaths(), scrubber.secrets.text(session.name)];
  const listed = new Set(listedFiles(soundManifest(session)));
  let hasMended = false;
  for (const { file, recording } of [...eachEntry(session, suspectFiles(run), true)].sort(byTime)) {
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
    if (!listed.has(ownName) && !isMerging(store.root)) continue;
    if (!session.move(file, ownName)) session.remove(file, { mayReturn: false });
    hasMended = true;
  }
  return hasMended;
}

async function prepare(run: Run, call: Call): Promise<void> {
  copyFormerSession(run, call);
  if (mayBeMixed(run)) run.found ??= "mixed";
  if (!run.found) return;
  const hasMended = await mendFiles(run);
  // The files count as having been there before the run, so that those which it does not use are obsolete.
  if (hasMended || run.found === "moved") run.takes.startedAt = Date.now();
}

/** Every call waits for the work that the first began. */
export function prepareSession(run: Run, call: Call): Promise<void> | undefined {
  if (run.mayWrite && run.policyFor(call.kind).replays) run.preparation ??= prepare(run, call);
  return run.preparation;
}
