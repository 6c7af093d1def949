import { withScope } from "../client/scope.js";
import { messageOf, RespoolError } from "../core/errors.js";
import { isObject } from "../core/json.js";
import { JUDGE_TAG } from "../core/recording.js";
import type { EvaluationOptions, Evaluator } from "./options.js";
import { withProgress } from "./progress.js";
import { SingleTurnRolloutProcessor } from "./rollout.js";
import { checkRow, type EvaluationRow, STATUS } from "./rows/schema.js";
import { inLanes, type Sample } from "./samples.js";
import { validScore, withInvalidScore } from "./scores.js";

/** A miss, a wrong setup or a failed `expect`, as opposed to a model or a provider that did badly. */
function failsTheTest(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  // The code is what a user's own OpenAI client makes of a miss.
  const isMiss = "code" in error && error.code === "respool_miss";
  return isMiss || error.name === "RespoolError" || error.name === "AssertionError";
}

function checkScored(returned: unknown): EvaluationRow {
  const remedy = "It must return the row with evaluation_result: { score }, from 0 to 1.";
  if (!isObject(returned))
    throw new RespoolError(
      "bad_score",
      `The evaluator returned ${returned === undefined ? "nothing" : "no row"}. ${remedy}`,
    );
  const row = checkRow(returned, "What the evaluator returned");
  const score = validScore(row) ?? 0;
  if (!row.evaluation_result) throw new RespoolError("bad_score", `The evaluator gave no score. ${remedy}`);
  if (score < 0 || score > 1) throw new RespoolError("bad_score", `The evaluator gave ${score}. ${remedy}`);
  return { ...row, evaluation_result: { is_score_valid: true, ...row.evaluation_result } };
}

/** Rolls out and scores every sample in place. Returns the errors that must fail the test. */
export async function scoreSamples(
  samples: Sample[],
  options: EvaluationOptions,
  evaluate: Evaluator,
  { signal, log }: { signal?: AbortSignal; log: (line: string) => void },
): Promise<Error[]> {
  const processor =
    options.rolloutProcessor ?? (options.completionParams && new SingleTurnRolloutProcessor());
  const errors: Error[] = [];
  const done = { rollouts: 0, scores: 0 };
  const invalidate = (sample: Sample, step: string, error: unknown): void => {
    if (failsTheTest(error)) errors.push(error as Error);
    sample.row = withInvalidScore(sample.row, `The ${step} failed: ${messageOf(error)}`);
  };

  // Parsing copies a row, so that code which changes its row leaves the other samples alone.
  const copyOf = ({ row }: Sample): EvaluationRow => checkRow(row, "The row");

  const rollOut = async (sample: Sample): Promise<void> => {
    signal?.throwIfAborted();
    // The tokens of the captured conversation are not this model's.
    sample.row.execution_metadata = { run_id: sample.row.execution_metadata?.run_id };
    try {
      const returned = await processor?.rollout(copyOf(sample), sample.params, { signal });
      const { evaluation_result, ...row } = checkRow(returned, "What the rolloutProcessor returned");
      sample.row = row;
    } catch (error) {
      invalidate(sample, "rollout", error);
      sample.row.rollout_status = { code: STATUS.internal, message: messageOf(error) };
    }
    done.rollouts++;
  };

  const score = async (sample: Sample): Promise<void> => {
    signal?.throwIfAborted();
    if (!sample.row.evaluation_result) {
      try {
        const scored = checkScored(await withScope({ tag: JUDGE_TAG }, () => evaluate(copyOf(sample))));
        sample.row = { ...sample.row, ...scored };
      } catch (error) {
        invalidate(sample, "evaluator", error);
      }
      sample.row.rollout_status =
        validScore(sample.row) === undefined
          ? { code: STATUS.invalidScore, message: "Score is invalid" }
          : { code: STATUS.finished, message: "Rollout finished" };
    }
    done.scores++;
  };

  const describe = (): string => {
    const invalid = samples.filter(({ row }) => row.evaluation_result?.is_score_valid === false).length;
    const rollouts = processor ? `${done.rollouts}/${samples.length} rolled out, ` : "";
    return `${rollouts}${done.scores}/${samples.length} scored, ${invalid} invalid`;
  };
  await withProgress(describe, log, async () => {
    // Two entries may be one model under different prefixes.
    const rolloutLane = ({ question, params }: Sample): string => question + params.model.split("/").at(-1);
    if (processor) await inLanes(samples, rolloutLane, options.maxConcurrentRollouts ?? 8, rollOut);
    // Scoring waits for all rollouts, so that its order does not depend on which of them ended first.
    await inLanes(samples, ({ question }) => question, options.maxConcurrentEvaluations ?? 64, score);
  });
  return errors;
}
