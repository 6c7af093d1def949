import { randomUUID } from "node:crypto";
import {
  aroundAll,
  expect,
  inject,
  type RunnerTask,
  type RunnerTestCase,
  type RunnerTestSuite,
  type TestContext,
  TestRunner,
} from "vitest";
import { type Scope, setAmbientScope, withRunScope } from "../../client/scope.js";
import { guardThisProcess, type TestRun, unshownProblems } from "../../client/test-run.js";
import { RespoolError } from "../../core/errors.js";
import { isOff, isOffline } from "../../core/modes.js";
import type { FinishOptions } from "../../runs/options.js";
import type { RunReport } from "../../runs/report/journal.js";
import { type FileMeta, SETUP_KEY, type WorkerSetup } from "../handover.js";
import { refuseAcceptedScores } from "./accepted-scores.js";
import { FileRuns } from "./file-runs.js";
import { moduleSession, placeTasks, runsAlone, settingsOf } from "./sessions.js";

// The proxy bounds the wait for a call that is still being recorded, and the user's `hookTimeout` may be shorter.
const NO_TIMEOUT = 0;
const withoutTimeout = <Hook extends object>(hook: Hook): Hook =>
  Object.assign(hook, { [Symbol.for("VITEST_AROUND_TIMEOUT")]: NO_TIMEOUT });

const BYPASSED =
  "A setup file or this test file changed OPENAI_BASE_URL as it loaded, so calls would go round respool. " +
  'Give that URL as respool({ upstream }) or in test.env, or mark tests that need no recording with meta: { respool: { mode: "off" } }.';

function hookCount(suite: RunnerTestSuite): number {
  const { beforeAll, afterAll, aroundAll } = TestRunner.getSuiteHooks(suite);
  return beforeAll.length + afterAll.length + aroundAll.length;
}

const allPassed = (task: RunnerTask): boolean =>
  task.type === "suite" ? task.tasks.every(allPassed) : task.mode === "todo" || task.result?.state === "pass";

const suiteEnding = (suite: RunnerTestSuite): FinishOptions => ({
  passed: suite.result?.state !== "fail" && allPassed(suite),
});

const testEnding = ({ result, repeats }: RunnerTestCase): FinishOptions => ({
  passed: result?.state === "pass",
  skipped: result?.state === "skip",
  // The other attempts may have made other calls.
  partial: Boolean(repeats || result?.retryCount),
});

/** Tells the reader of a failure where to see what the model said. */
function nameSession({ result }: RunnerTask, { used, whereabouts }: RunReport): void {
  const error = result?.state === "fail" ? result.errors?.at(-1) : undefined;
  if (!error || used.length === 0) return;
  const message = `${error.message}\n\nrespool: ${whereabouts}`;
  // Some reporters print the stack, which repeats the message.
  Object.assign(error, { message, stack: error.stack?.replace(error.message, () => message) });
}

/** Fails the task with each problem that it did not already fail with. */
function failWith(task: RunnerTask, report: RunReport): void {
  const { problems } = report;
  if (problems.length === 0) {
    nameSession(task, report);
    return;
  }
  // Neither `test.fails` nor a `skip()` in a catch block may turn a miss into a success.
  if (task.type === "test") Object.assign(task, { fails: false, mode: "run" });
  if (task.result) Object.assign(task.result, { pending: false });
  const shown = task.result?.state === "fail" ? (task.result.errors ?? []) : [];
  const errors = unshownProblems(
    problems,
    shown.map(({ message }) => String(message)),
  )
    // No stack, which would show only this file.
    .map((message) => ({ name: "RespoolError", message, stack: "" }));
  if (errors.length > 0) throw new AggregateError(errors);
}

/** Gives each test of the file that is about to be collected a run of its own, and each suite one for its hooks. */
export async function recordFile(): Promise<void> {
  const setup: WorkerSetup = inject(SETUP_KEY);
  for (const module of setup.preloads) await import(module);
  const runs = new FileRuns(setup, expect.getState().testPath ?? "");
  const sessions = new Map<RunnerTask, string>();
  // The writes that the file makes as it loads, and those of a suite's hooks, count for the tests inside.
  const loading = randomUUID();
  const hooksOf = (suite: RunnerTask): string => `${loading} ${suite.id}`;
  const setUpsAround = (task: RunnerTask): string[] => {
    const outer = task.suite ?? task.file;
    return outer === task ? [loading] : [...setUpsAround(outer), hooksOf(outer)];
  };
  const open = (task: RunnerTask): Promise<TestRun> =>
    runs.open(sessions.get(task) ?? `${runs.path}/${task.name}`, {
      ...settingsOf(task),
      setsUp: task.type === "suite" ? hooksOf(task) : undefined,
      within: setUpsAround(task),
    });
  const scopeOf = ({ id, mode }: TestRun, weak: boolean): Scope => ({
    proxy: setup.proxy,
    runId: id,
    weak,
    keys: isOffline(mode) ? undefined : setup.keys,
  });

  // For the requests that the file makes as it loads. Its tests are not known yet, as if it were a skipped suite.
  await runs.declare({ sessions: [], skippedSuites: [runs.path] });
  const moduleRun = await runs.open(moduleSession(runs.path), { setsUp: loading });
  const moduleScope = scopeOf(moduleRun, true);
  setAmbientScope(moduleScope);

  let isBypassed = false;
  const recordTest = withoutTimeout(async (runTest: () => Promise<void>, { task }: TestContext) => {
    const run = await open(task);
    if (isBypassed && !isOff(run.mode)) {
      await runs.finish(run, { passed: false });
      throw new RespoolError("bypassed", BYPASSED);
    }
    if (isOffline(run.mode)) await guardThisProcess(setup.proxy);
    const scope = scopeOf(run, false);
    if (runsAlone(task)) setAmbientScope(scope);
    await withRunScope(scope, runTest);
    setAmbientScope(moduleScope);
    failWith(task, await runs.finish(run, testEnding(task)));
    refuseAcceptedScores(task);
  });

  const recordHooks = withoutTimeout(async (runSuite: () => Promise<void>, suite: RunnerTestSuite) => {
    const run = await open(suite);
    await withRunScope(scopeOf(run, true), runSuite);
    failWith(suite, await runs.finish(run, suiteEnding(suite)));
  });

  // biome-ignore lint/correctness/noEmptyPattern: vitest reads this pattern to learn which fixtures the hook needs.
  aroundAll(async (runFile, {}, { file }) => {
    const { report } = runs;
    isBypassed = !process.env.OPENAI_BASE_URL?.startsWith(setup.proxy);
    report.sessions.push(moduleSession(runs.path));
    for (const { task, path, session } of placeTasks(file, runs.path)) {
      sessions.set(task, session);
      const shared = settingsOf(task).session;
      if (shared === undefined) report.sessions.push(session);
      else report.shared.push(shared);
      if (task.type !== "suite" || task === file) continue;
      if (task.mode === "skip" || task.mode === "todo") report.skippedSuites.push(path);
      else if (hookCount(task) > 0) TestRunner.getSuiteHooks(task).aroundAll.unshift(recordHooks);
    }
    await runs.declare(report);
    // Not through `aroundEach`, which would set up a test's automatic fixtures before the hook runs.
    TestRunner.getSuiteHooks(file).aroundEach.unshift(recordTest);
    try {
      // One of the file's hooks is this one.
      await withRunScope(moduleScope, hookCount(file) > 1 ? () => recordHooks(runFile, file) : runFile);
    } finally {
      setAmbientScope(undefined);
      const moduleReport = await runs.finish(moduleRun, suiteEnding(file));
      (file.meta as FileMeta)["respool:report"] = report;
      failWith(file, moduleReport);
    }
  }, NO_TIMEOUT);
}
