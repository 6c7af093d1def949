// What the end of a run does to its session.

import { plural, quoted } from "../core/printable.js";
import { keepManifest } from "../store/entries.js";
import { DEFAULT_SESSION } from "../store/names.js";
import type { RunReport } from "./journal.js";
import { isOff } from "./modes.js";
import { surveySession } from "./obsolete.js";
import type { FinishOptions } from "./options.js";
import type { Run } from "./run.js";

/** Use `Engine.finish`, which also retires the run's id. */
export async function finishRun(run: Run, { passed, partial, prune }: FinishOptions): Promise<RunReport> {
  await run.settle();
  const report = run.report();
  if (!passed || report.problems.length > 0) return report;
  try {
    run.takes.dropSuperseded();
    if (partial || run.options.pool || run.session.name === DEFAULT_SESSION) return report;
    const { used, obsolete } = surveySession(run.session, report.used, run.options);
    const unstored = run.takes.unstored();
    if (unstored > 0 && obsolete.length > 0) {
      run.log(
        `${plural(unstored, "live call")} of session ${quoted(run.session.name)} stored nothing, so its unused recordings stay.`,
      );
      return report;
    }
    const [http, tool] = [run.policyFor("http"), run.policyFor("tool")];
    if ((isOff(http) ? tool : http).writes === "never") return { ...report, obsolete };
    if (prune) for (const file of obsolete) run.session.remove(file);
    keepManifest(run.session, { used, obsolete: prune ? [] : obsolete });
    return { ...report, obsolete, pruned: prune ? obsolete : [] };
  } catch (error) {
    run.fail(error, "finish");
    return report;
  }
}
