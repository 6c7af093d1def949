import { join, relative } from "node:path";
import { type RunnerTask, type TestContext, test } from "vitest";
import { RespoolError } from "../core/errors.js";
import { printable } from "../core/printable.js";
import type { EvaluationOptions, Evaluator } from "../evals/options.js";
import { sessionFolder } from "../store/names.js";

/** Not through `console`, since some reporters hide what a passing test logs. */
const log = (text: string): void => void process.stderr.write(`respool: ${printable(text)}\n`);

const tasksIn = (task: RunnerTask): RunnerTask[] =>
  task.type === "suite" ? task.tasks.flatMap(tasksIn) : [task];

function resultsFolder({ id, file, fullTestName }: TestContext["task"]): string {
  const sameNamed = tasksIn(file).filter((task) => task.fullTestName === fullTestName);
  const number = sameNamed.findIndex((task) => task.id === id) + 1;
  const name = number > 1 ? `${fullTestName} (${number})` : fullTestName;
  const root = file.filepath.slice(0, -file.name.length);
  // A test outside the root has a name that starts with `..`.
  const base = file.filepath.replaceAll("\\", "/").endsWith(file.name) ? root : process.cwd();
  return relative(".", join(base, "eval-results", sessionFolder(`${file.name}/${name}`)));
}

/**
 * Declares one test in which every model answers every row and `evaluate` scores each answer.
 * It prints a leaderboard, and writes it beside the scored rows.
 */
export function evaluationTest(name: string, options: EvaluationOptions, evaluate: Evaluator): void {
  if (typeof name !== "string" || typeof evaluate !== "function")
    throw new RespoolError("bad_config", "Call it as evaluationTest(name, options, (row) => scoredRow).");
  test(name, { timeout: options?.timeout ?? 0 }, async ({ task, signal }) => {
    // Loaded here, so that test files which import only the capture do not pay for it.
    const { runEvaluation } = await import("../evals/run-evaluation.js");
    await runEvaluation(options, evaluate, { name, outputDir: resultsFolder(task), log, signal });
  });
}
