const RESAMPLES = 2000;

/** Whole numbers below a bound, from a 32-bit linear congruential generator's high bits. */
function seededPicker(seed: number): (bound: number) => number {
  let state = seed >>> 0;
  return (bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/**
 * The 95% percentile interval and the standard error of the mean score. Runs of one row are not independent
 * evidence, so rows are drawn first, and then runs within each.
 */
export function bootstrap(
  scoresByRow: number[][],
  seed: number,
): { interval: [number, number]; standardError: number } {
  const pick = seededPicker(seed);
  const means = Array.from({ length: RESAMPLES }, () => {
    let [total, count] = [0, 0];
    for (let drawn = 0; drawn < scoresByRow.length; drawn++) {
      const runs = scoresByRow[pick(scoresByRow.length)] ?? [];
      for (let run = 0; run < runs.length; run++) total += runs[pick(runs.length)] ?? 0;
      count += runs.length;
    }
    return total / count;
  }).sort((a, b) => a - b);
  const centre = sum(means) / RESAMPLES;
  const tail = RESAMPLES * 0.025;
  return {
    interval: [means[tail] ?? 0, means[RESAMPLES - 1 - tail] ?? 1],
    standardError: Math.sqrt(sum(means.map((mean) => (mean - centre) ** 2)) / (RESAMPLES - 1)),
  };
}
