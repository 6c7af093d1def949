// What the end of a run does to its session.

import { RespoolError } from "../core/errors.js";
import { plural, quoted } from "../core/printable.js";
import { ifSound } from "../store/format.js";
import { keepManifest, unmark } from "../store/marks.js";
import { DEFAULT_SESSION, MANIFEST_FILE, TRANSCRIPT_FILE } from "../store/names.js";
import { keepTranscript } from "../transcript/transcript-file.js";
import type { RunReport } from "./journal.js";
import { describeUnused, surveySession } from "./obsolete.js";
import type { FinishOptions } from "./options.js";
import type { Run } from "./run.js";

const surveyOf = (run: Run): ReturnType<typeof surveySession> =>
  surveySession(run.session, run.takes.usedOrConsulted(), run.options, run.takes.startedAt);

/** Marks or deletes what a passing run left unused. The session must be that run's alone. */
async function tidy(run: Run, prune = false): Promise<Pick<RunReport, "obsolete" | "pruned">> {
  const { session, takes } = run;
  const removeEach = (files: () => string[]): Promise<string[]> =>
    // The files are listed only once the lock is held, since other upkeep may change the session until then.
    session.locked(() => {
      const found = files();
      for (const file of found) session.remove(file);
      return found;
    });
  if (takes.superseded().length > 0) await removeEach(() => takes.superseded());
  const { used, obsolete } = surveyOf(run);
  const unstored = takes.unstored();
  if (unstored > 0 && obsolete.length > 0) {
    run.log(
      `${plural(unstored, "live call")} of session ${quoted(session.name)} stored nothing, so its unused recordings stay.`,
    );
    return { obsolete: [], pruned: [] };
  }
  if (!run.mayWrite) return { obsolete, pruned: [] };
  if (!prune || obsolete.length === 0) {
    keepManifest(session, { used, obsolete });
    return { obsolete, pruned: [] };
  }
  const pruned = await removeEach(() => surveyOf(run).obsolete);
  keepManifest(session, { used, obsolete: [] });
  return { obsolete: pruned, pruned };
}

// The clock that stamps files runs a little behind the process's own.
const FILE_CLOCK_LAG_MS = 50;

/** A replay that changed nothing reads no file for this, and gives no transcript to a session that has none. */
function updateTranscript({ session, takes, rules, options, hasRecorded }: Run, hasChanged: boolean): void {
  const mayBeBehind = (): boolean =>
    session.stamp(TRANSCRIPT_FILE) !== undefined &&
    (session.changedSince(takes.startedAt - FILE_CLOCK_LAG_MS) || session.hasNewerThan(TRANSCRIPT_FILE));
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
function warnOfMarks(run: Run, used: string[]): void {
  const marked = new Set(used.length > 0 ? ifSound(() => run.session.readManifest())?.obsolete : []);
  const count = used.filter((file) => marked.has(file)).length;
  if (count === 0) return;
  run.log(
    `This run used ${plural(count, "recording")} that session ${quoted(run.session.name)} marks as obsolete, and strict clears no mark. Run once in auto before \`${run.hints.prune}\`.`,
  );
}

/** Use `Engine.finish`, which also retires the run's id. */
export async function finishRun(
  run: Run,
  { passed, partial, skipped, prune }: FinishOptions,
): Promise<RunReport> {
  if (skipped) run.stubs.excuseUnused();
  await run.settle();
  const { used, problems } = run.report();
  const isWhole = passed && problems.length === 0 && !partial && !run.options.pool;
  if (!isWhole && used.length === 0) return run.report();
  let tidied: Partial<RunReport> = {};
  try {
    const manifestBefore = run.mayWrite && run.session.stamp(MANIFEST_FILE);
    if (run.mayWrite) unmark(run.session, used);
    else warnOfMarks(run, used);
    const isOwn = run.session.name !== DEFAULT_SESSION;
    if (isWhole && isOwn) tidied = await tidy(run, prune);
    if (run.hasRecorded) updateTranscript(run, true);
    else if (run.mayWrite) updateTranscript(run, run.session.stamp(MANIFEST_FILE) !== manifestBefore);
    if (isWhole && run.options.failOnUnused && !tidied.pruned?.length)
      failOnUnused(run, tidied.obsolete ?? surveyOf(run).obsolete);
  } catch (error) {
    run.fail(error, "finish");
  }
  return Object.assign(run.report(), tidied);
}
