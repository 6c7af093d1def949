// A harness cannot know whether a judge will score its run. vitest-evals leaves both on the test, where the plugin sees them.
import type { RunnerTestCase } from "vitest";

interface EvalsMeta {
  eval?: unknown;
  harness?: { run?: { session?: { metadata?: { accepted?: number } } } };
}

const ACCEPTED_ANSWER =
  "A judge was given an accepted answer, which the model gave to another set-up, so its score does not count. " +
  "To record the model's own, run this with a key and RESPOOL_MODE=auto RESPOOL_REFRESH=accepted.";

/** Takes the scores of an accepted answer out of the report, and fails the test. */
export function refuseAcceptedScores(task: RunnerTestCase): void {
  const meta = task.meta as EvalsMeta;
  if (!meta.eval || !meta.harness?.run?.session?.metadata?.accepted) return;
  meta.eval = undefined;
  // No stack, which would show only this file.
  throw Object.assign(new Error(ACCEPTED_ANSWER), { name: "RespoolError", stack: "" });
}
