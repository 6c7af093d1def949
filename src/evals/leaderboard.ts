import { plural } from "../core/printable.js";
import { bootstrap, sum } from "./bootstrap.js";
import type { Threshold } from "./options.js";
import type { EvaluationRow } from "./rows/schema.js";
import { chatUsage } from "./rows/usage.js";
import type { Sample } from "./samples.js";
import { validScore } from "./scores.js";

/** One model's line. The three estimates are null when it has no valid score. */
export interface Standing {
  model: string;
  /** The mean of the valid scores. */
  winRate: number | null;
  interval: [number, number] | null;
  standardError: number | null;
  valid: number;
  invalid: number;
  tokens: number;
  judgeTokens: number;
}

// Keeps the noise of adding floats from deciding a threshold or a rank.
const rounded = (value: number): number => Number(value.toFixed(12));

const judgeTokensOf = (row: EvaluationRow): number[] =>
  Object.values(row.evaluation_result?.metrics ?? {}).map(
    ({ data }) => chatUsage(data?.usage)?.total_tokens ?? 0,
  );

function standingOf(model: string, samples: Sample[], seed: number): Standing {
  const byRow = new Map<number, number[]>();
  for (const { row, rowIndex } of samples) {
    const score = validScore(row);
    if (score !== undefined) byRow.set(rowIndex, [...(byRow.get(rowIndex) ?? []), score]);
  }
  const scores = [...byRow.values()].flat();
  const spread = scores.length > 0 ? bootstrap([...byRow.values()], seed) : null;
  return {
    model,
    winRate: spread && rounded(sum(scores) / scores.length),
    interval: spread && [rounded(spread.interval[0]), rounded(spread.interval[1])],
    standardError: spread && rounded(spread.standardError),
    valid: scores.length,
    invalid: samples.length - scores.length,
    tokens: sum(samples.map(({ row }) => row.execution_metadata?.usage?.total_tokens ?? 0)),
    judgeTokens: sum(samples.flatMap(({ row }) => judgeTokensOf(row))),
  };
}

/** Best first. */
export function leaderboardOf(samples: Sample[], seed: number): Standing[] {
  const samplesBy = (model: string): Sample[] => samples.filter(({ entrant }) => entrant === model);
  return [...new Set(samples.map(({ entrant }) => entrant))]
    .map((model) => standingOf(model, samplesBy(model), seed))
    .sort((a, b) => (b.winRate ?? -1) - (a.winRate ?? -1));
}

/** Why a model does not meet the threshold, if it does not. */
export function shortfallOf(standing: Standing, threshold: Threshold): string | undefined {
  const { model, winRate, standardError, invalid } = standing;
  const shown = (value: number): number => Number(value.toFixed(4));
  if (winRate === null || standardError === null) return `${model} has no valid score.`;
  if (winRate < rounded(threshold.success))
    return `${model} scored ${shown(winRate)}, below the passedThreshold of ${threshold.success}.`;
  if (standardError > (threshold.standardError ?? Infinity))
    return `${model} has a standard error of ${shown(standardError)}, above ${threshold.standardError}. Add rows.`;
  if (invalid > (threshold.maxInvalid ?? Infinity))
    return `${model} has ${plural(invalid, "invalid score")}, and maxInvalid is ${threshold.maxInvalid}.`;
  return undefined;
}
