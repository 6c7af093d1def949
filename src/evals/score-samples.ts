import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, RespoolError } from "../core/errors.js";
import { isObject } from "../core/json/values.js";
import { CANDIDATE_TAG, JUDGE_TAG } from "../core/recording.js";
import type { EvaluationOptions, Evaluator } from "./options.js";
import { failingIfRefused, failsTheTest } from "./refusals.js";
import { withAnswerAsGroundTruth } from "./rows/ground-truth.js";
import {
  checkRow,
  type EvaluationRow,
  STATUS,
  usageFields,
  validScore,
  withInvalidScore,
} from "./rows/schema.js";
import { inLanes, type Sample } from "./samples.js";
import { inEvaluation, type PaidCall, type Spending, withTag } from "./spending.js";

const SHORTEST_PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 30_000;
const LONGEST_WARM_UP_MS = 2000;
const ACCEPTED_ANSWER =
  "The row holds an accepted answer, which the model gave to another set-up. Record it anew with RESPOOL_REFRESH=accepted.";

/** Logs how far `work` has come, less often as it goes on. A quick run logs nothing. */
export async function withProgress(
  describe: () => string,
  log: (line: string) => void,
  work: () => Promise<void>,
): Promise<void> {
  const startedAt = Date.now();
  const tick = (): void => {
    const elapsed = Date.now() - startedAt;
    log(`${describe()} (${Math.round(elapsed / 1000)} s)`);
    timer = setTimeout(tick, Math.min(Math.max(elapsed / 4, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS)).unref();
  };
  let timer = setTimeout(tick, SHORTEST_PAUSE_MS).unref();
  try {
    await work();
  } finally {
    clearTimeout(timer);
  }
}

/** The first call loads code and prices. It goes ahead of the others, which would count that as their models' time. */
function firstAlone(work: (sample: Sample) => Promise<void>): typeof work {
  let warmUp: Promise<void> | undefined;
  return (sample) => {
    if (warmUp) return warmUp.then(() => work(sample));
    const first = work(sample);
    warmUp = Promise.race([first.catch(() => {}), sleep(LONGEST_WARM_UP_MS, undefined, { ref: false })]);
    return first;
  };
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
  { signal, spending, log }: { signal?: AbortSignal; spending: Spending; log: (line: string) => void },
): Promise<Error[]> {
  const processor = options.rolloutProcessor;
  const errors: Error[] = [];
  const done = { rollouts: 0, scores: 0 };
  const invalidate = (sample: Sample, step: string, error: unknown): void => {
    if (failsTheTest(error)) errors.push(error as Error);
    sample.row = withInvalidScore(sample.row, `The ${step} failed: ${messageOf(error)}`);
  };
  const keep = (sample: Sample, row: EvaluationRow): void => {
    sample.row = { ...row, execution_metadata: { ...row.execution_metadata, ...sample.ids } };
  };

  const shared = new Map<string, unknown>();
  const callWithRow = <T>(
    sample: Sample,
    tag: string,
    paid: Set<PaidCall>,
    fn: (row: EvaluationRow) => T,
  ): Promise<Awaited<T>> => {
    // Parsing copies a row, so that code which changes its row leaves the other samples alone.
    const copy = checkRow(sample.row, "The row");
    return inEvaluation({ spending, signal, shared, sample, paid }, () =>
      withTag(tag, () => failingIfRefused(() => fn(copy))),
    );
  };

  const rollOut = async (sample: Sample): Promise<void> => {
    signal?.throwIfAborted();
    const paid = new Set<PaidCall>();
    sample.row = withAnswerAsGroundTruth(sample.row);
    try {
      const returned = await callWithRow(sample, CANDIDATE_TAG, paid, (row) =>
        processor?.rollout(row, sample.params, { signal }),
      );
      const { evaluation_result, ...row } = checkRow(returned, "What the rolloutProcessor returned");
      keep(sample, row);
      if (row.rollout_status?.code === STATUS.modelFailed)
        sample.row.evaluation_result = { score: 0, is_score_valid: true, reason: row.rollout_status.message };
    } catch (error) {
      invalidate(sample, "rollout", error);
      sample.row.rollout_status = { code: STATUS.internal, message: messageOf(error) };
    }
    // A rollout that broke off has still paid for its calls so far.
    if (!sample.row.execution_metadata?.usage)
      sample.row.execution_metadata = { ...sample.row.execution_metadata, ...usageFields([...paid]) };
    done.rollouts++;
  };

  const score = async (sample: Sample): Promise<void> => {
    signal?.throwIfAborted();
    // With no rollout, the answer to score is the row's own.
    if (sample.row.input_metadata.session_data?.accepted) {
      sample.row = withInvalidScore(sample.row, ACCEPTED_ANSWER);
      sample.row.rollout_status = { code: STATUS.invalidScore, message: "Score is invalid" };
    }
    if (!sample.row.evaluation_result) {
      try {
        keep(sample, {
          ...sample.row,
          ...checkScored(await callWithRow(sample, JUDGE_TAG, sample.judgeCalls, evaluate)),
        });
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
    if (processor)
      await inLanes(samples, rolloutLane, options.maxConcurrentRollouts ?? 8, firstAlone(rollOut));
    // Scoring waits for all rollouts, so that its order does not depend on which of them ended first.
    // Models are scored in order. If the user's own judge is recorded, a model that is added last shifts no other's takes.
    await inLanes(samples, ({ question }) => question, options.maxConcurrentEvaluations ?? 64, score);
  });
  return errors;
}
