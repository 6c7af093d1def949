import {
  aroundAll,
  aroundEach,
  type RunnerTask,
  type RunnerTestCase,
  type RunnerTestSuite,
  TestRunner,
} from "vitest";
import { type Scope, setAmbientScope, withScope } from "../../tools/scope.js";
import type { FileMeta, WorkerSetup } from "../handover.js";
import { type Ending, FileRuns, type OpenRun } from "./file-runs.js";
import { hooksSession, placeTasks, runsAlone, settingsOf } from "./sessions.js";

// The proxy bounds the wait for a call that is still being recorded, and the user's `hookTimeout` may be shorter.
const NO_TIMEOUT = 0;

const allPassed = (task: RunnerTask): boolean =>
  task.type === "suite" ? task.tasks.every(allPassed) : task.mode === "todo" || task.result?.state === "pass";

const suiteEnding = (suite: RunnerTestSuite): Ending => ({
  passed: suite.result?.state !== "fail" && allPassed(suite),
  partial: false,
});

const testEnding = ({ result, repeats }: RunnerTestCase): Ending => ({
  passed: result?.state === "pass",
  // The other attempts may have made other calls.
  partial: Boolean(repeats || result?.retryCount),
});

/** Fails the task with each problem that it did not already fail with. */
function failWith(task: RunnerTask, problems: string[]): void {
  if (problems.length === 0) return;
  // Neither `test.fails` nor a `skip()` in a catch block may turn a miss into a success.
  if (task.type === "test") task.fails = false;
  if (task.result) Object.assign(task.result, { pending: false });
  const shown = task.result?.state === "fail" ? (task.result.errors ?? []) : [];
  const errors = problems
    .filter((problem) => !shown.some(({ message }) => String(message).includes(problem)))
    // No stack, which would show only this file.
    .map((message) => ({ name: "RespoolError", message, stack: "" }));
  if (errors.length > 0) throw new AggregateError(errors);
}

/** Gives each test of the file that is about to be collected a run of its own, and each suite one for its hooks. */
export async function recordFile(setup: WorkerSetup, filepath: string): Promise<void> {
  const runs = new FileRuns(setup, filepath);
  const sessions = new Map<RunnerTask, string>();
  const open = (task: RunnerTask): Promise<OpenRun> =>
    runs.open(sessions.get(task) ?? `${runs.path}/${task.name}`, settingsOf(task));
  const scopeOf = ({ id }: OpenRun, weak: boolean): Scope => ({ proxy: setup.proxy, runId: id, weak });

  // Opened now, for the requests that the file makes as it loads.
  const fileRun = await runs.open(hooksSession(runs.path), {});
  const fileScope = scopeOf(fileRun, true);
  setAmbientScope(fileScope);

  const wrapHooks = (suite: RunnerTestSuite): void => {
    const hooks = TestRunner.getSuiteHooks(suite);
    if (hooks.beforeAll.length + hooks.afterAll.length + hooks.aroundAll.length === 0) return;
    hooks.aroundAll.unshift(async (runSuite) => {
      const run = await open(suite);
      await withScope(scopeOf(run, true), runSuite);
      failWith(suite, await runs.finish(run, suiteEnding(suite)));
    });
  };

  // biome-ignore lint/correctness/noEmptyPattern: vitest reads this pattern to learn which fixtures the hook needs.
  aroundAll(async (runFile, {}, { file }) => {
    const { report } = runs;
    report.sessions.push(hooksSession(runs.path));
    for (const { task, path, session } of placeTasks(file, runs.path)) {
      sessions.set(task, session);
      const shared = settingsOf(task).session;
      if (shared === undefined) report.sessions.push(session);
      else report.shared.push(shared);
      if (task.type !== "suite") continue;
      if (task.mode === "skip" || task.mode === "todo") report.skippedSuites.push(path);
      else wrapHooks(task);
    }
    await withScope(fileScope, runFile);
    setAmbientScope(undefined);
    const problems = await runs.finish(fileRun, suiteEnding(file));
    (file.meta as FileMeta)["respool:report"] = report;
    failWith(file, problems);
  }, NO_TIMEOUT);

  aroundEach(async (runTest, { task }) => {
    const run = await open(task);
    const scope = scopeOf(run, false);
    if (runsAlone(task)) setAmbientScope(scope);
    await withScope(scope, runTest);
    setAmbientScope(fileScope);
    failWith(task, await runs.finish(run, testEnding(task)));
  }, NO_TIMEOUT);
}
