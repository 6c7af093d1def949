// What the end of a run does to its session.

import { RespoolError } from "../../core/errors.js";
import { appends } from "../../core/modes.js";
import { plural, quoted } from "../../core/printable.js";
import { holdsConflictMarkers, orDamage } from "../../store/format.js";
import { keepGitAttributes } from "../../store/git-attributes.js";
import { listsSameFiles } from "../../store/manifest.js";
import {
  dropDamagedManifest,
  keepManifest,
  type Marks,
  markShared,
  noteUse,
  ownManifest,
  soundManifest,
  unmark,
} from "../../store/marks.js";
import { DEFAULT_SESSION, MANIFEST_FILE, TRANSCRIPT_FILE } from "../../store/names.js";
import { whileLocked } from "../../store/staging.js";
import type { SessionStore } from "../../store/store.js";
import { writing } from "../../store/writing.js";
import { holdsSecret } from "../../transcript/safe-names.js";
import { keepTranscript } from "../../transcript/transcript-file.js";
import type { FinishOptions } from "../options.js";
import type { RunReport } from "../report/journal.js";
import type { Run } from "../run.js";
import { acceptedOriginals, tracedOriginals } from "./accepted-originals.js";
import { describeUnused, OWN_TEST, onOwnEvidence, surveySession } from "./obsolete.js";
import { unexcused, unusedByOthers } from "./others-needs.js";

const surveyOf = (run: Run): Marks =>
  surveySession(run.session, run.takes.usedOrConsulted(), run.options, run.takes.startedAt);

const marksOf = (run: Run): Marks => onOwnEvidence(run.session, surveyOf(run), run.options.origin);

/** Why the answers that wait would leave a session that replays worse than it does now, if they would. */
function whyIncomplete({ takes, draft }: Run, partial = false): string | undefined {
  const unstored = takes.unstored();
  if (unstored > 0) return `${plural(unstored, "live call")} stored nothing`;
  if (draft.bringsNewError()) return "an error would replace a success";
  // Nobody vouches that the app came to its end, as when `serve` is stopped.
  return partial && draft.cutsConversationShort()
    ? "its run stopped in the middle of a conversation"
    : undefined;
}

/** An app may swallow a live call's failure, and the user would then take the old answers for new ones. */
const notRefreshed = ({ session }: Run, reason: string): RespoolError =>
  new RespoolError(
    "not_refreshed",
    `Session ${quoted(session.name)} was not refreshed, since ${reason}. It replays as before. Check the key and the provider, and run it again.`,
  );

/** Puts the answers that wait into the session, if the run passed. Returns false when they stay in the trash. */
export function settleDraft(run: Run, hasPassed: boolean, partial?: boolean): boolean {
  const { draft, session } = run;
  if (draft.size === 0 && !draft.isRefreshing) return true;
  try {
    const reason = hasPassed ? whyIncomplete(run, partial) : "its run did not pass";
    if (reason === undefined) draft.commit();
    else if (hasPassed && draft.isRefreshing) run.fail(notRefreshed(run, reason), "finish");
    else if (draft.size === 0) run.log(`Session ${quoted(session.name)} was not refreshed, since ${reason}.`);
    else
      run.log(
        `Session ${quoted(session.name)} replays as before, since ${reason}. Its ${plural(draft.size, "new answer")} went to .trash/.`,
      );
    return reason === undefined;
  } finally {
    draft.close();
  }
}

/** A replay must not dirty a clean checkout, so it adds no mere detail to `session.json`. */
const isDirtyAnyway = (run: Run): boolean =>
  run.hasRecorded || run.session.changedSince(run.engine.startedAt, MANIFEST_FILE);

function mark(run: Run, marks: Marks): void {
  const { session, options } = run;
  const origin = options.origin ?? OWN_TEST;
  if (session.trash.readNotes().has(origin)) writing(session, () => session.trash.writeNote(origin, []));
  const earlier = ownManifest(session);
  const onlyAddsOrigin = earlier && !earlier.usedBy?.[origin] && listsSameFiles(earlier, marks);
  keepManifest(session, onlyAddsOrigin && !isDirtyAnyway(run) ? { ...marks, usedBy: undefined } : marks);
}

async function removeEach(
  session: SessionStore,
  files: () => string[],
  mayReturn: boolean,
): Promise<string[]> {
  if (files().length === 0) return [];
  // The files are listed again once the lock is held, since other upkeep may change the session until then.
  return whileLocked(session, () => {
    const found = files();
    for (const file of found) session.remove(file, { mayReturn });
    return found;
  });
}

/** Marks or deletes what a passing run left unused. */
async function tidy(run: Run, prune = false): Promise<Pick<RunReport, "obsolete" | "pruned">> {
  const { session, takes } = run;
  await removeEach(session, () => unusedByOthers(run, takes.superseded()), false);
  if (run.policyFor("http").accepts)
    await removeEach(session, () => acceptedOriginals(session, marksOf(run)), true);
  const marks = marksOf(run);
  const { obsolete } = marks;
  const unstored = takes.unstored();
  if (unstored > 0 && obsolete.length > 0) {
    run.log(
      `${plural(unstored, "live call")} of session ${quoted(session.name)} stored nothing, so its unused recordings stay.`,
    );
    return { obsolete: [], pruned: [] };
  }
  if (!run.mayWrite) return { obsolete, pruned: [] };
  if (!prune || obsolete.length === 0) {
    mark(run, marks);
    return { obsolete, pruned: [] };
  }
  const pruned = await removeEach(session, () => marksOf(run).obsolete, true);
  mark(run, { ...marks, obsolete: [] });
  return { obsolete: pruned, pruned };
}

// The clock that stamps files runs a little behind the process's own.
const FILE_CLOCK_LAG_MS = 50;

/** A replay that changed nothing reads no recording for this, and gives no transcript to a session that has none. */
function updateTranscript({ session, takes, rules, options, hasRecorded }: Run, hasChanged: boolean): void {
  const mayBeBehind = (): boolean =>
    session.stamp(TRANSCRIPT_FILE) !== undefined &&
    (session.changedSince(takes.startedAt - FILE_CLOCK_LAG_MS) ||
      session.hasNewerThan(TRANSCRIPT_FILE) ||
      holdsConflictMarkers(session.readTranscript() ?? ""));
  // A test that fails at its first recording has no `session.json`, and needs its transcript most.
  const isWanted = hasRecorded && !options.pool && session.name !== DEFAULT_SESSION;
  if (hasChanged || mayBeBehind()) keepTranscript(session, rules, options.secrets, isWanted);
}

function failOnUnused(run: Run, files: string[]): void {
  if (files.length === 0) return;
  const remedy =
    "failOnUnused is set. Restore the calls that the app no longer makes, or delete these files.";
  run.fail(new RespoolError("unused", `${describeUnused(run.session, files)}\n${remedy}`), "finish");
}

/** A run that may not write cannot clear a mark, and `prune` would delete what it needs. */
function spareMarked(run: Run, used: string[]): void {
  const { session, options } = run;
  const marked = new Set(used.length > 0 ? soundManifest(session)?.obsolete : []);
  const files = used.filter((file) => marked.has(file));
  // A replay needs no write access, and where it has none, nothing can be pruned either.
  if (files.length > 0) orDamage("", () => noteUse(session, options.origin ?? OWN_TEST, files));
}

/** Keeps what a run that may write has shown, however it ended. */
function keepEvidence(run: Run, used: string[], { passed, partial }: FinishOptions): void {
  const { session, options } = run;
  dropDamagedManifest(session);
  unmark(session, used);
  if (!session.trash.isEmpty) {
    writing(session, () => {
      session.trash.retire(used.filter((file) => session.stamp(file)));
      // A secret that was declared since may be why this run had to record.
      for (const trashed of run.hasRecorded ? session.trash.all() : [])
        if (holdsSecret(trashed.read(), run.scrubber.secrets)) trashed.erase();
    });
  }
  if (options.origin === undefined || options.pool || session.name === DEFAULT_SESSION) return;
  // The origin's next pass may then find these obsolete.
  if (!passed && run.hasRecorded) noteUse(session, options.origin, used);
  if (passed && partial && used.length > 0 && isDirtyAnyway(run)) markShared(session);
}

/** Use `Engine.finish`, which also retires the run's id. */
export async function finishRun(run: Run, ending: FinishOptions): Promise<RunReport> {
  await run.settle(ending);
  // Replicas share a captured session, so none of them may write a file that stands for all of it.
  if (appends(run.options.mode) && !run.mayWrite) return run.report();
  const { used, problems } = run.report();
  const hasPassed = Boolean(ending.passed) && problems.length === 0;
  const coversSession = !ending.partial && !run.options.pool;
  if (!(hasPassed && coversSession) && used.length === 0 && !run.draft.isRefreshing) return run.report();
  let tidied: Partial<RunReport> = {};
  try {
    const isWhole = settleDraft(run, hasPassed, ending.partial) && hasPassed && coversSession;
    const manifestBefore = run.mayWrite && run.session.stamp(MANIFEST_FILE);
    if (run.mayWrite) keepEvidence(run, used, { ...ending, passed: hasPassed });
    else spareMarked(run, used);
    // A test that made no call may have returned early, so it shows nothing about its recordings.
    const isEvidence =
      isWhole && (used.length + run.takes.unstored() > 0 || run.session.files().length === 0);
    // A trace's call and its accepted copy are one call, which even a run that shares its session can tell.
    if (hasPassed && run.policyFor("http").accepts)
      await removeEach(run.session, () => unusedByOthers(run, tracedOriginals(run.session, used)), true);
    // The copies that a moved test does not use were never part of this session.
    const prunes = ending.prune || run.found === "moved";
    if (isEvidence && run.session.name !== DEFAULT_SESSION) tidied = await tidy(run, prunes);
    if (run.mayWrite) writing(run.session, () => run.store.trash.sweep());
    const hasWritten =
      run.hasRecorded || (run.mayWrite && run.session.stamp(MANIFEST_FILE) !== manifestBefore);
    if (hasWritten || run.mayWrite) updateTranscript(run, hasWritten || run.found !== undefined);
    if (hasWritten) keepGitAttributes(run.store.root);
    if (isWhole && run.options.failOnUnused && !tidied.pruned?.length && run.takes.unstored() === 0)
      failOnUnused(run, unexcused(run, surveyOf(run).obsolete));
  } catch (error) {
    run.fail(error, "finish");
  }
  return Object.assign(run.report(), tidied);
}
