// What the end of a run does to its session.

import { RespoolError } from "../core/errors.js";
import { plural, quoted } from "../core/printable.js";
import { keepManifest, unmark } from "../store/marks.js";
import { DEFAULT_SESSION } from "../store/names.js";
import type { RunReport } from "./journal.js";
import { describeUnused, surveySession } from "./obsolete.js";
import type { FinishOptions } from "./options.js";
import type { Run } from "./run.js";

const surveyOf = (run: Run): ReturnType<typeof surveySession> =>
  surveySession(run.session, run.takes.usedOrConsulted(), run.options, run.takes.startedAt);

/** After a passing run of a session that is its alone. */
async function tidy(run: Run, prune = false): Promise<Pick<RunReport, "obsolete" | "pruned">> {
  const { session, takes } = run;
  const removeEach = (files: () => string[]): Promise<string[]> =>
    // Asked once the lock is held, since other upkeep may have changed the session until then.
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

function failOnUnused(run: Run, files: string[]): void {
  if (files.length === 0) return;
  const remedy =
    "failOnUnused is set. Restore the calls that the app no longer makes, or delete these files.";
  run.fail(new RespoolError("unused", `${describeUnused(run.session, files)}\n${remedy}`), "finish");
}

/** Use `Engine.finish`, which also retires the run's id. */
export async function finishRun(run: Run, { passed, partial, prune }: FinishOptions): Promise<RunReport> {
  await run.settle();
  const { used, problems } = run.report();
  const isWhole = passed && problems.length === 0 && !partial && !run.options.pool;
  let tidied: Partial<RunReport> = {};
  try {
    if (run.mayWrite) unmark(run.session, used);
    const isOwn = run.session.name !== DEFAULT_SESSION;
    if (isWhole && isOwn) tidied = await tidy(run, prune);
    if (isWhole && run.options.failOnUnused && !tidied.pruned?.length)
      failOnUnused(run, tidied.obsolete ?? surveyOf(run).obsolete);
  } catch (error) {
    run.fail(error, "finish");
  }
  return { ...run.report(), ...tidied };
}
