import { relative } from "node:path";
import { type RunnerTask, type TestContext, test } from "vitest";
import { RespoolError } from "../core/errors.js";
import type { EvaluationOptions, Evaluator } from "../evals/options.js";
import type { Leaderboard } from "../evals/results.js";

const tasksIn = (task: RunnerTask): RunnerTask[] =>
  task.type === "suite" ? task.tasks.flatMap(tasksIn) : [task];

/** Where a test's results and baseline go. */
function placeOf({ id, file, fullTestName }: TestContext["task"]): { root: string; id: string } {
  const sameNamed = tasksIn(file).filter((task) => task.fullTestName === fullTestName);
  const number = sameNamed.findIndex((task) => task.id === id) + 1;
  const name = number > 1 ? `${fullTestName} (${number})` : fullTestName;
  // A test outside the root has a name that starts with `..`.
  const isInRoot = file.filepath.replaceAll("\\", "/").endsWith(file.name);
  return {
    root: isInRoot ? relative(".", file.filepath.slice(0, -file.name.length)) : ".",
    id: `${file.name}/${name}`,
  };
}

/** As the reporter and the UI of vitest-evals read it: a score for each model, headed by the best one's. */
const evalMeta = ({ models, passed, failures }: Leaderboard) => ({
  avgScore: models[0]?.winRate ?? 0,
  thresholdFailed: !passed,
  scores: models.map(({ model, winRate, ...details }) => ({
    name: model,
    score: winRate,
    metadata: JSON.parse(
      JSON.stringify({ ...details, rationale: failures.find((text) => text.startsWith(`${model} `)) }),
    ),
  })),
});

/**
 * Declares one test in which every model answers every row and `evaluate` scores each answer.
 * It prints a leaderboard, and writes it beside the scored rows.
 */
export function evaluationTest(name: string, options: EvaluationOptions, evaluate: Evaluator): void {
  if (typeof name !== "string" || typeof evaluate !== "function")
    throw new RespoolError("bad_config", "Call it as evaluationTest(name, options, (row) => scoredRow).");
  test(name, { timeout: options?.timeout ?? 0 }, async ({ task, signal, expect }) => {
    // Loaded here, so that test files which import only the capture do not pay for it.
    const { runEvaluation } = await import("../evals/run-evaluation.js");
    await runEvaluation(options, evaluate, {
      ...placeOf(task),
      name,
      signal,
      update: expect.getState().snapshotState.snapshotUpdateState === "all",
      onResults: ({ leaderboard }) => Object.assign(task.meta, { eval: evalMeta(leaderboard) }),
    });
  });
}
