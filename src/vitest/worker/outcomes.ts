import type { RunnerTask, RunnerTestCase, RunnerTestSuite } from "vitest";
import type { Ending } from "./file-runs.js";

const allPassed = (task: RunnerTask): boolean =>
  task.type === "suite" ? task.tasks.every(allPassed) : task.mode === "todo" || task.result?.state === "pass";

export const suiteEnding = (suite: RunnerTestSuite): Ending => ({
  passed: suite.result?.state !== "fail" && allPassed(suite),
});

export const testEnding = ({ result, repeats }: RunnerTestCase): Ending => ({
  passed: result?.state === "pass",
  // The other attempts may have made other calls.
  partial: Boolean(repeats || result?.retryCount),
});

/** Fails the task with each problem that it did not already fail with. */
export function failWith(task: RunnerTask, problems: string[]): void {
  if (problems.length === 0) return;
  // Neither `test.fails` nor a `skip()` in a catch block may turn a miss into a success.
  if (task.type === "test") Object.assign(task, { fails: false, mode: "run" });
  if (task.result) Object.assign(task.result, { pending: false });
  const shown = task.result?.state === "fail" ? (task.result.errors ?? []) : [];
  const errors = problems
    .filter((problem) => !shown.some(({ message }) => String(message).includes(problem)))
    // No stack, which would show only this file.
    .map((message) => ({ name: "RespoolError", message, stack: "" }));
  if (errors.length > 0) throw new AggregateError(errors);
}
