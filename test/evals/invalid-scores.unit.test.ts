import fc from "fast-check";
import { expect, test } from "vitest";
import {
  couldBeFall,
  estimateDifference,
  estimateScore,
  largestStandardError,
} from "../../src/evals/statistics.ts";
import { asks, evaluate, numberOf, scored } from "../support/evaluation.ts";
import { temporaryDir } from "../support/setting.ts";

/** Evaluates each model's scores, written as one character for each row: 1, 0, or ? for a scorer that throws. */
function scoring(byModel, options, context) {
  const inputRows = Object.entries(byModel).flatMap(([model, scores]) =>
    [...scores].map((_, row) =>
      asks(`${row}`, { input_metadata: { row_id: `${row}`, completion_params: { model } } }),
    ),
  );
  const score = (row) => {
    const mark = byModel[row.input_metadata.completion_params.model][numberOf(row)];
    if (mark === "?") throw new Error("No capacity.");
    return scored(row, Number(mark));
  };
  return evaluate({ inputRows, ...options }, score, context);
}
const marks = (right, wrong, invalid = 0) => "1".repeat(right) + "0".repeat(wrong) + "?".repeat(invalid);

test("16 right, 2 wrong and 2 invalid pass a threshold of 0.8, and not one of 0.85", async () => {
  const { error, models } = await scoring({ m: marks(16, 2, 2) }, { passedThreshold: 0.85 });
  expect(error.message).toContain("m scored 0.8889, but 2 invalid scores could make that 0.8, below");
  expect(models[0].winRate).toBeCloseTo(16 / 18, 9);
  expect((await scoring({ m: marks(16, 2, 2) }, { passedThreshold: 0.8 })).error).toBeUndefined();
});

test("an invalid run of a row counts against a threshold, though the row's other runs are valid", async () => {
  const evaluator = (row) => {
    if (row.execution_metadata.run_id === "10") throw new Error("No capacity.");
    return scored(row, 1);
  };
  const { error } = await evaluate({ inputRows: [asks("0")], numRuns: 10, passedThreshold: 0.95 }, evaluator);
  expect(error.message).toContain("1 invalid score could make that 0.9,");
});

test("invalid scores cannot hide a large standard error", async () => {
  const gate = async (standardError) =>
    (await scoring({ m: marks(18, 0, 2) }, { passedThreshold: { success: 0.5, standardError } })).error;
  expect((await gate(0.05)).message).toMatch(
    /standard error of 0, but 2 invalid scores could make that 0.07/,
  );
  expect(await gate(0.08)).toBeUndefined();
});

test("invalid scores cannot hide a fall from the baseline, and do not fail a model that is safe from one", async () => {
  const root = temporaryDir();
  const gate = async (scores) => (await scoring({ m: scores }, { baseline: true }, { root })).error?.message;
  expect(await gate(marks(20, 0))).toBeUndefined();
  expect(await gate(marks(17, 3))).toBeUndefined();
  expect(await gate(marks(15, 5))).toContain("is worse than its baseline");
  expect(await gate(marks(15, 3, 2))).toMatch(/may be worse than its baseline.*2 invalid scores/);
  expect(await gate(marks(18, 0, 2))).toBeUndefined();
  expect(await gate(marks(8, 10, 2))).toContain("is worse than its baseline");
});

test("a model is ahead beyond noise only if it would be whatever its invalid scores were", async () => {
  const other = `${"0".repeat(4)}${"1".repeat(16)}`;
  expect((await scoring({ a: marks(20, 0), b: other })).output).toContain("a is ahead beyond noise");
  const { leaderboard, output } = await scoring({ a: marks(18, 0, 2), b: other });
  expect(leaderboard.comparisons).toMatchObject([{ model: "a", rows: 18, verdict: "unclear" }]);
  expect(output).toContain("do not show that a is ahead");
});

test("two models are not the same when one has invalid scores", async () => {
  const { leaderboard } = await scoring({ a: marks(20, 0), b: marks(19, 0, 1) });
  expect(leaderboard.comparisons[0].verdict).toBe("unclear");
});

test("no scores in place of the invalid ones give a larger standard error, or a fall that the gate did not foresee", () => {
  const row = fc.record({
    before: fc.constantFrom(0.5, 1, 1),
    now: fc.constantFrom(0, 0.5, 1, undefined),
    hidden: fc.constantFrom(0, 0.25, 0.5, 1),
    cluster: fc.constantFrom(..."abcdefghij"),
  });
  const holds = (rows) => {
    const seen = (less) =>
      rows.map(({ now, cluster, before }) =>
        now === undefined
          ? { range: [-less * before, 1 - less * before], cluster }
          : { value: now - less * before, cluster },
      );
    const truth = (less) =>
      rows.map(({ now, hidden, cluster, before }) => ({ value: (now ?? hidden) - less * before, cluster }));
    const { standardError } = estimateScore(truth(0));
    if (standardError !== null) expect(largestStandardError(seen(0))).toBeGreaterThanOrEqual(standardError);
    if (estimateDifference(truth(1)).interval[1] < 0) expect(couldBeFall(seen(1), 0.95)).toBe(true);
  };
  fc.assert(fc.property(fc.array(row, { minLength: 8, maxLength: 25 }), holds), { seed: 1, numRuns: 300 });
});

test("an update during an outage leaves the failed rows in the gate", async () => {
  const root = temporaryDir();
  await scoring({ m: marks(20, 0) }, { baseline: true }, { root });
  const { output } = await scoring({ m: marks(18, 0, 2) }, { baseline: true }, { root, update: true });
  expect(output).toContain("keeps the old score of 2 rows");
  expect(output).not.toMatch(/drops|leaves out/);
  const { error } = await scoring({ m: marks(15, 5) }, { baseline: true }, { root });
  expect(error.message).toContain("is worse than its baseline");
});
