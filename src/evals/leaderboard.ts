import { groupBy } from "../core/collections.js";
import { asNumber, asObject } from "../core/json/values.js";
import { plural } from "../core/printable.js";
import type { EvaluationOptions, Threshold } from "./options.js";
import type { Difference, Leaderboard, Standing } from "./results.js";
import { type EvaluationRow, STATUS, validScore } from "./rows/schema.js";
import type { Sample } from "./samples.js";
import {
  estimateDespiteInvalid,
  estimateDifference,
  estimateScore,
  largestStandardError,
  mean,
  meanOf,
  nearestTo,
  rangeOf,
  rounded,
  sum,
  type Uncertain,
} from "./statistics.js";

/** One model's score on each row, by the row's key. */
export type RowScores = Map<string, Uncertain>;

/** One model's score on one row: the mean of its valid runs, if it has any. */
export function meanOfRuns(runs: EvaluationRow[]): number | undefined {
  const valid = runs.flatMap((row) => validScore(row) ?? []);
  return valid.length > 0 ? rounded(mean(valid)) : undefined;
}

/** Runs of one row are no further evidence about other rows, so they are averaged first. */
function rowScoresOf(samples: Sample[]): RowScores {
  const scores: RowScores = new Map();
  for (const [key, runs] of groupBy(samples, ({ rowKey }) => rowKey)) {
    const rows = runs.map(({ row }) => row);
    const withInvalidAs = (score: number): number => mean(rows.map((row) => validScore(row) ?? score));
    const [least, most] = [withInvalidAs(0), withInvalidAs(1)];
    scores.set(key, {
      value: meanOfRuns(rows),
      range: least < most ? [least, most] : undefined,
      cluster: runs[0]?.cluster ?? key,
    });
  }
  return scores;
}

/** One side less the other on each row that both were asked, so that how hard a row is cancels out. */
export function differencesOf(
  own: RowScores,
  otherScore: (rowKey: string) => Uncertain | undefined,
): Uncertain[] {
  return [...own].flatMap(([key, mine]): Uncertain[] => {
    const other = otherScore(key);
    if (!other) return [];
    const [[low, high], [otherLow, otherHigh]] = [rangeOf(mine), rangeOf(other)];
    const value =
      mine.value === undefined || other.value === undefined ? undefined : mine.value - other.value;
    const isUncertain = mine.range ?? other.range;
    return [{ value, range: isUncertain && [low - otherHigh, high - otherLow], cluster: mine.cluster }];
  });
}

/** Returns nothing when no row has a valid score on both sides. */
export function pairedDifference(differences: Uncertain[], confidence?: number): Difference | undefined {
  const estimate = estimateDespiteInvalid(differences, (rows) => estimateDifference(rows, confidence));
  if (!estimate) return undefined;
  const [low, high] = estimate.interval;
  const withinNoise = differences.every(({ value, range }) => value === 0 && !range) ? "same" : "unclear";
  return {
    ...estimate,
    rows: differences.filter(({ value }) => value !== undefined).length,
    verdict: low > 0 ? "better" : high < 0 ? "worse" : withinNoise,
  };
}

/** A total with a part missing would read as a low one. */
function totalOf(parts: unknown[]): number | undefined {
  const known = parts.flatMap((part) => asNumber(part) ?? []);
  return known.length > 0 && known.length === parts.length ? rounded(sum(known)) : undefined;
}

function median(values: number[]): number | undefined {
  const middle = (values.length - 1) / 2;
  const central = values.toSorted((a, b) => a - b).slice(Math.floor(middle), Math.ceil(middle) + 1);
  return central.length > 0 ? Math.round(mean(central)) : undefined;
}

/** Each of the judge's calls once, and what the user's own metrics say that they used. */
function judgmentsOf(samples: Sample[]): { tokens: unknown; usd: unknown }[] {
  const calls = new Set(samples.flatMap(({ judgeCalls }) => [...judgeCalls]));
  const reported = samples.flatMap(({ row, judgeCalls }) =>
    Object.values(row.evaluation_result?.metrics ?? {})
      .map(({ data }) => data ?? {})
      // `ahaJudge` names its `judge`, and its calls are counted already.
      .filter(({ judge, usage }) => (judge ? judgeCalls.size === 0 : usage)),
  );
  return [
    ...[...calls].map(({ usage, cost }) => ({
      tokens: usage?.totalTokens || undefined,
      usd: cost?.totalUsd,
    })),
    ...reported.map(({ usage, cost_usd }) => ({ tokens: asObject(usage)?.total_tokens, usd: cost_usd })),
  ];
}

function standingOf(model: string, samples: Sample[], scores: RowScores): Standing {
  const rows = samples.map(({ row }) => row);
  const estimate = estimateDespiteInvalid([...scores.values()], estimateScore);
  const valid = rows.filter((row) => validScore(row) !== undefined).length;
  // A call that the provider refused used nothing.
  const answers = rows
    .map(({ execution_metadata }) => execution_metadata ?? {})
    .filter(({ usage, duration_seconds }) => usage || duration_seconds != null);
  const judgments = judgmentsOf(samples);
  return {
    model,
    winRate: estimate?.mean ?? null,
    interval: estimate?.interval ?? null,
    standardError: estimate?.standardError ?? null,
    valid,
    invalid: rows.length - valid,
    failed: rows.filter((row) => row.rollout_status?.code === STATUS.modelFailed).length,
    tokens: totalOf(answers.map(({ usage }) => usage?.total_tokens)),
    judgeTokens: totalOf(judgments.map(({ tokens }) => tokens)),
    costUsd: totalOf(answers.map(({ cost_metrics }) => cost_metrics?.total_cost_dollar)),
    judgeCostUsd: totalOf(judgments.map(({ usd }) => usd)),
    latencyMs: median(
      answers.flatMap(({ duration_seconds: seconds }) => (seconds == null ? [] : seconds * 1000)),
    ),
    uncapturedCalls: totalOf(answers.map(({ extra }) => extra?.uncaptured_tool_calls)),
  };
}

const usualMaxInvalid = ({ valid, invalid }: Standing): number => Math.floor((valid + invalid) / 10);

/** A few valid scores say little, so a model with many invalid ones ranks as if those were 0. */
export function rankedScore(standing: Standing): number {
  const { winRate, valid, invalid } = standing;
  if (winRate === null) return -1;
  return invalid > usualMaxInvalid(standing) ? (winRate * valid) / (valid + invalid) : winRate;
}

export const RERUN_INVALID = "Mend the cause, and run it again.";

export interface Ranking extends Pick<Leaderboard, "models" | "comparisons"> {
  scores: Map<string, RowScores>;
}

export function rank(samples: Sample[]): Ranking {
  const scores = new Map<string, RowScores>();
  const models = [...groupBy(samples, ({ entrant }) => entrant)]
    .map(([model, own]) => {
      const rowScores = rowScoresOf(own);
      scores.set(model, rowScores);
      return standingOf(model, own, rowScores);
    })
    .sort((a, b) => rankedScore(b) - rankedScore(a));
  const compare = (own: Standing, other: Standing): Difference | undefined =>
    pairedDifference(
      differencesOf(scores.get(own.model) ?? new Map(), (key) => scores.get(other.model)?.get(key)),
    );
  const [best, ...rest] = models;
  for (const standing of rest) standing.versusBest = best && compare(standing, best);
  const comparisons = models.flatMap((higher, place) =>
    models.slice(place + 1).flatMap((lower) => {
      const difference = compare(higher, lower);
      return difference ? { model: higher.model, versus: lower.model, ...difference } : [];
    }),
  );
  return { models, comparisons, scores };
}

/**
 * Why a model fails the test, if it does. Even with no threshold, too little measured is no pass. A threshold has to
 * hold whatever the invalid scores were.
 */
export function shortfallOf(
  standing: Standing,
  scores: RowScores | undefined,
  { passedThreshold, maxInvalid }: EvaluationOptions,
): string | undefined {
  const given = typeof passedThreshold === "number" ? { success: passedThreshold } : passedThreshold;
  const threshold: Partial<Threshold> = { maxInvalid, ...given };
  const { model, winRate, standardError, valid, invalid } = standing;
  const shown = (value: number): number => Number(value.toFixed(4));
  if (winRate === null) return `${model} has no valid score.`;
  if (invalid > (threshold.maxInvalid ?? usualMaxInvalid(standing))) {
    return threshold.maxInvalid === undefined
      ? `${model} has ${plural(invalid, "invalid score")} of ${valid + invalid}, which is more than a tenth. Mend the cause, or set maxInvalid.`
      : `${model} has ${plural(invalid, "invalid score")}, and maxInvalid is ${threshold.maxInvalid}.`;
  }
  if (winRate < rounded(threshold.success ?? 0))
    return `${model} scored ${shown(winRate)}, below the passedThreshold of ${threshold.success}.`;
  const rows = [...(scores?.values() ?? [])];
  const least = meanOf(nearestTo(0, rows));
  if (least < rounded(threshold.success ?? 0))
    return `${model} scored ${shown(winRate)}, but ${plural(invalid, "invalid score")} could make that ${shown(least)}, below the passedThreshold of ${threshold.success}. ${RERUN_INVALID}`;
  if (threshold.standardError === undefined) return undefined;
  if (standardError === null)
    return `${model} has no standard error, since all its rows are of one conversation. Add rows.`;
  if (standardError > threshold.standardError)
    return `${model} has a standard error of ${shown(standardError)}, above ${threshold.standardError}. Add rows.`;
  const largest = invalid > 0 ? largestStandardError(rows) : standardError;
  if (largest > threshold.standardError)
    return `${model} has a standard error of ${shown(standardError)}, but ${plural(invalid, "invalid score")} could make that ${shown(largest)}, above ${threshold.standardError}. ${RERUN_INVALID}`;
  return undefined;
}
