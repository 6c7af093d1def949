// Error bars after "Adding Error Bars to Evals" (arXiv 2411.00640), with corrections for small samples.

import { getOrInsert, groupBy } from "../core/collections.js";
import type { Estimate } from "./results.js";

/** One row's score, or its difference between two models. Rows of one cluster are not independent evidence. */
export interface Observation {
  value: number;
  cluster: string;
}

/** A row's score or difference, where some of its scores may be invalid. */
export interface Uncertain {
  /** From the valid scores alone. It is absent when there are none. */
  value?: number;
  /** The least and the most that it could be, whatever the invalid scores were. It is absent when none is invalid. */
  range?: [number, number];
  cluster: string;
}

export const rangeOf = ({ value = 0, range }: Uncertain): [number, number] => range ?? [value, value];

/** The rows that have a valid score. */
export const observed = (rows: Uncertain[]): Observation[] =>
  rows.flatMap(({ value, cluster }) => (value === undefined ? [] : { value, cluster }));

/** The rows as they would be if each came as near to `level` as its invalid scores allow. */
export const nearestTo = (level: number, rows: Uncertain[]): Observation[] =>
  rows.map((row) => {
    const [low, high] = rangeOf(row);
    return { value: Math.min(Math.max(level, low), high), cluster: row.cluster };
  });

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
export const mean = (values: number[]): number => sum(values) / values.length;

/** Keeps the noise of adding floats from deciding a threshold or a rank. */
export const rounded = (value: number): number => Number(value.toFixed(12)) + 0;

export const meanOf = (rows: Observation[]): number => rounded(mean(rows.map(({ value }) => value)));

/** From here on Student's t is as good as normal. */
const MANY_DEGREES = 2000;

/** The chance that Student's t lies within ±√degrees·tan(angle). For whole degrees it is a finite series. */
function centralChance(angle: number, degrees: number): number {
  const isOdd = degrees % 2 === 1;
  const cosine = Math.cos(angle);
  let series = 0;
  for (let power = isOdd ? 1 : 0, term = isOdd ? cosine : 1; power <= degrees - 2; power += 2) {
    series += term;
    term *= (cosine ** 2 * (power + 1)) / (power + 2);
  }
  return isOdd ? ((angle + Math.sin(angle) * series) * 2) / Math.PI : Math.sin(angle) * series;
}

/** How many standard errors a two-sided interval reaches to each side. */
export function criticalValue(confidence: number, degreesOfFreedom = MANY_DEGREES): number {
  const degrees = Math.min(Math.max(Math.round(degreesOfFreedom), 1), MANY_DEGREES);
  let [low, high] = [0, Math.PI / 2];
  while (high - low > 1e-13) {
    const middle = (low + high) / 2;
    if (centralChance(middle, degrees) < confidence) low = middle;
    else high = middle;
  }
  return Math.sqrt(degrees) * Math.tan(low);
}

/** Kept, since the series for so many degrees is long. */
const normalValues = new Map<number, number>();

function summarize(observations: Observation[], confidence: number) {
  const count = observations.length;
  const average = meanOf(observations);
  const clusters = [...groupBy(observations, ({ cluster }) => cluster).values()];
  // A cluster pulls the mean toward itself, so its residual is too small by its share of the rows.
  const squares = clusters.map(
    (rows) => sum(rows.map(({ value }) => value - average)) ** 2 / (1 - rows.length / count),
  );
  // Clusters of unequal size are worth fewer than their number.
  const evenClusters = count ** 2 / sum(clusters.map(({ length }) => length ** 2));
  const normal = getOrInsert(normalValues, confidence, () => criticalValue(confidence));
  return {
    average,
    /** How many more it takes, as long as these, before `unseen` is under a half. */
    clustersLacking: Math.max(0, Math.floor(normal ** 2 - evenClusters) + 1),
    standardError: clusters.length > 1 ? Number((Math.sqrt(sum(squares)) / count).toFixed(10)) : null,
    reach: criticalValue(confidence, evenClusters - 1),
    /** When all clusters agree: the share of others that could still differ. It is Wilson's bound for none in so many. */
    unseen: normal ** 2 / (evenClusters + normal ** 2),
  };
}

const estimate = (average: number, standardError: number | null, low: number, high: number): Estimate => ({
  mean: average,
  standardError,
  interval: [rounded(low), rounded(high)],
});

/** The mean of scores from 0 to 1, with a 95% interval that stays in that range and never has zero width. */
export function estimateScore(scores: Observation[]): Estimate {
  const { average, standardError, reach, unseen } = summarize(scores, 0.95);
  if (!standardError)
    return estimate(average, standardError, average * (1 - unseen), average + (1 - average) * unseen);
  // Wilson's interval, for as many coin flips as would have this standard error.
  const pull = (reach * standardError) ** 2 / (average * (1 - average));
  const centre = (average + pull / 2) / (1 + pull);
  const half = Math.sqrt((reach * standardError) ** 2 + pull ** 2 / 4) / (1 + pull);
  return estimate(average, standardError, centre - half, centre + half);
}

/** How many more clusters these rows need before the same change in every one of them is beyond noise. */
export const clustersLacking = (rows: Observation[], confidence: number): number =>
  summarize(rows, confidence).clustersLacking;

/** The mean of paired differences. It is beyond noise when its interval leaves out 0. */
export function estimateDifference(differences: Observation[], confidence = 0.95): Estimate {
  const { average, standardError, reach, unseen } = summarize(differences, confidence);
  // With no spread to go by, the unseen rows may differ as much the other way.
  const half = standardError ? reach * standardError : unseen * (2 * Math.abs(average) || 1);
  return estimate(average, standardError, Math.max(average - half, -1), Math.min(average + half, 1));
}

/** A standard error that these rows cannot exceed, whatever their invalid scores were. */
export function largestStandardError(rows: Uncertain[]): number {
  const clusters = [...groupBy(rows, ({ cluster }) => cluster).values()];
  // Each cluster takes the end of its range that is further from the mean, and the mean is at an end of its own.
  const squaresAround = (average: number): number[] =>
    clusters.map((own) => {
      const residuals = [-1, 1].map((end) => sum(nearestTo(end, own).map(({ value }) => value - average)));
      return Math.max(...residuals.map(Math.abs)) ** 2 / (1 - own.length / rows.length);
    });
  const squares = [-1, 1].map((end) => sum(squaresAround(meanOf(nearestTo(end, rows)))));
  return Number((Math.sqrt(Math.max(...squares)) / rows.length).toFixed(10));
}

/**
 * Estimates from the valid scores, with an interval that holds whatever the invalid ones were. Scores seldom fail
 * at random: the hard rows are the ones that time out. It returns nothing when no score is valid.
 */
export function estimateDespiteInvalid(
  rows: Uncertain[],
  estimateOf: (rows: Observation[]) => Estimate,
): Estimate | undefined {
  const valid = observed(rows);
  if (valid.length === 0) return undefined;
  const own = estimateOf(valid);
  if (!rows.some(({ range }) => range)) return own;
  const ends = [-1, 1].flatMap((end) => estimateOf(nearestTo(end, rows)).interval);
  return { ...own, interval: [Math.min(...ends, own.interval[0]), Math.max(...ends, own.interval[1])] };
}

const LEVELS = Array.from({ length: 201 }, (_, step) => step / 100 - 1);

/**
 * Whether some scores in place of the invalid ones would make these differences a fall beyond noise. The lowest scores
 * need not be the ones, since they also widen the interval, so it tries every level that the rows could share.
 */
export function couldBeFall(differences: Uncertain[], confidence: number): boolean {
  const levels = differences.some(({ range }) => range) ? LEVELS : [0];
  return levels.some(
    (level) => estimateDifference(nearestTo(level, differences), confidence).interval[1] < 0,
  );
}
