import { describe, expect, test } from "vitest";
import { compareWithBaseline } from "../../src/evals/baseline.ts";
import {
  criticalValue,
  estimateDespiteInvalid,
  estimateDifference,
  estimateScore,
} from "../../src/evals/statistics.ts";

/** Numbers from 0 up to 1, the same for each seed. */
function seededRandom(seed) {
  let state = seed;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

const independent = (values) => values.map((value, index) => ({ value, cluster: `${index}` }));
const clustered = (clusters) =>
  clusters.flatMap((values, index) => values.map((value) => ({ value, cluster: `${index}` })));
const repeated = (count, value) => Array(count).fill(value);
const near = (...values) => values.map((value) => expect.closeTo(value, 3));

describe("cases worked by hand", () => {
  test("Student's t is as in the tables", () => {
    expect([1, 2, 3, 10, 19, 120].map((degrees) => criticalValue(0.95, degrees))).toEqual(
      near(12.7062, 4.3027, 3.1824, 2.2281, 2.093, 1.9799),
    );
    expect(criticalValue(0.99, 19)).toBeCloseTo(2.8609, 3);
  });

  test("independent rows have the usual standard error, and Wilson's interval", () => {
    // s² = 20 × 0.75 × 0.25 / 19, and √(s² / 20) = 0.0993. That is 19 coin flips, and t = 2.093:
    // (0.75 + 0.1153 ± 2.093 × √(0.00987 + 0.00303)) / 1.2306.
    expect(estimateScore(independent([...repeated(15, 1), ...repeated(5, 0)]))).toEqual({
      mean: 0.75,
      standardError: expect.closeTo(0.0993, 4),
      interval: near(0.51, 0.8964),
    });
  });

  test("20 conversations of 10 turns, each all won or all lost, are 20 pieces of evidence", () => {
    const conversations = repeated(20).map((_, index) => repeated(10, index % 2));
    // √(20 × 0.25 / 19 / 20)
    expect(estimateScore(clustered(conversations)).standardError).toBeCloseTo(0.1147, 4);
  });

  test("clusters of unequal size", () => {
    // The mean is 0.5, and the residuals add up to 0.5, -1 and 0.5: √(0.25 / (3/6) + 1 / (4/6) + 0.25 / (5/6)) / 6.
    expect(estimateScore(clustered([[1, 1, 0], [0, 0], [1]])).standardError).toBeCloseTo(
      Math.sqrt(2.3) / 6,
      9,
    );
  });

  test("30 of 30 right is 89 to 100%, never 100 to 100%", () => {
    // 30 / (30 + 1.96²)
    expect(estimateScore(independent(repeated(30, 1))).interval).toEqual(near(0.8864, 1));
    expect(estimateScore(independent(repeated(30, 0))).interval).toEqual(near(0, 0.1136));
  });

  test("one conversation has no standard error, and a wide interval", () => {
    expect(estimateScore(clustered([[1, 0, 1, 0]]))).toEqual({
      mean: 0.5,
      standardError: null,
      interval: near(0.1032, 0.8968),
    });
  });

  test("a paired difference", () => {
    // s² = (6 × 0.49 + 14 × 0.09) / 19, so -0.3 ± 2.093 × 0.1051.
    expect(estimateDifference(independent([...repeated(6, -1), ...repeated(14, 0)]))).toEqual({
      mean: -0.3,
      standardError: expect.closeTo(0.1051, 4),
      interval: near(-0.52, -0.08),
    });
  });

  test("the same drop on every row is beyond noise with 20 rows, and not with 3", () => {
    const upper = (count) => estimateDifference(independent(repeated(count, -0.1))).interval[1];
    expect([upper(20) < 0, upper(3) < 0]).toEqual([true, false]);
  });
});

describe("seeded simulations", () => {
  const TRIALS = 1500;
  const judgeScale = [0, 1 / 7, 1 / 2, 6 / 7, 1];
  /** Each draws a dataset: for every conversation, its turns' chances of a win. Those average `truth`. */
  const designs = {
    "20 rows at 50%": { truth: 0.5, draw: () => repeated(20, [0.5]) },
    "20 rows at 80%": { truth: 0.8, draw: () => repeated(20, [0.8]) },
    "20 rows of mixed difficulty, 4 runs": {
      truth: 0.7,
      runs: 4,
      draw: (random) => repeated(20).map(() => [0.4 + 0.6 * random()]),
    },
    "20 rows on the judge's scale": { truth: 0.5, scale: judgeScale, draw: () => repeated(20, [0.5]) },
    "20 conversations of 10 turns": {
      truth: 0.5,
      draw: (random) => repeated(20).map(() => repeated(10, random())),
    },
    "20 conversations of 1 to 12 turns": {
      truth: 0.6,
      draw: (random) => repeated(20).map(() => repeated(1 + Math.floor(random() * 12), 0.2 + 0.8 * random())),
    },
  };

  /** A model's luck on a conversation is shared by its turns, as when it misreads the first message. */
  const scoresOn = (chances, { runs = 1, scale }, random, loss = 0) =>
    clustered(
      chances.map((turns) => {
        const shared = random();
        const once = (chance) => {
          if (scale) return scale[Math.floor(random() * scale.length)];
          return Number((runs === 1 && random() < 0.6 ? shared : random()) < chance - loss);
        };
        return turns.map((chance) => repeated(runs).reduce((sum) => sum + once(chance), 0) / runs);
      }),
    );
  const shareOf = (trials, happens) => repeated(trials).filter(happens).length / trials;

  function alarms(chances, design, random, { models = 1, loss = 0 }) {
    const names = repeated(models).map((_, index) => `model ${index}`);
    const byRow = (scores) => new Map(scores.map((score, row) => [`${row}`, score]));
    const baseline = new Map(
      names.map((name) => [name, byRow(scoresOn(chances, design, random).map(({ value }) => value))]),
    );
    const scores = new Map(names.map((name) => [name, byRow(scoresOn(chances, design, random, loss))]));
    return (
      compareWithBaseline({ models: names.map((model) => ({ model })), scores }, baseline, "file").regressions
        .size > 0
    );
  }

  test.each(Object.entries(designs))(
    "%s: the intervals cover the truth 92 to 98% of the time",
    (_, design) => {
      const random = seededRandom(1);
      const holds = ({ interval: [low, high] }, truth) => low <= truth && truth <= high;
      const ofScore = shareOf(TRIALS, () =>
        holds(estimateScore(scoresOn(design.draw(random), design, random)), design.truth),
      );
      const loss = design.scale ? 0 : 0.15;
      const ofDifference = shareOf(TRIALS, () => {
        const chances = design.draw(random).map((turns) => turns.map((chance) => Math.max(chance, loss)));
        const [first, second] = [scoresOn(chances, design, random), scoresOn(chances, design, random, loss)];
        return holds(
          estimateDifference(first.map((row, index) => ({ ...row, value: row.value - second[index].value }))),
          loss,
        );
      });
      for (const coverage of [ofScore, ofDifference]) {
        expect(coverage).toBeGreaterThanOrEqual(0.92);
        expect(coverage).toBeLessThanOrEqual(0.98);
      }
    },
  );

  test.each(Object.entries(designs))(
    "%s: the gate raises at most 5% false alarms, with one model or three",
    (_, design) => {
      const random = seededRandom(2);
      for (const models of [1, 3]) {
        const share = shareOf(TRIALS / models, () => alarms(design.draw(random), design, random, { models }));
        expect(share).toBeLessThanOrEqual(0.05);
      }
    },
  );

  /** A twentieth of the scores are invalid: any of them, or with `ofLosses` only the low ones, and more of those. */
  const withSomeInvalid = (scores, random, ofLosses) =>
    scores.map(({ value, cluster }) =>
      random() < (ofLosses ? 0.2 * (value < 0.5) : 0.05) ? { range: [0, 1], cluster } : { value, cluster },
    );

  test.each(Object.entries(designs))(
    "%s: with some scores invalid, the intervals still cover the truth, and at most 5% of runs are wrongly called worse",
    (_, design) => {
      const random = seededRandom(4);
      const byRow = (scores) => new Map(scores.map((score, row) => [`${row}`, score]));
      for (const ofLosses of [false, true]) {
        const draw = (chances) => withSomeInvalid(scoresOn(chances, design, random), random, ofLosses);
        const coverage = shareOf(TRIALS / 3, () => {
          const [low, high] = estimateDespiteInvalid(draw(design.draw(random)), estimateScore).interval;
          return low <= design.truth && design.truth <= high;
        });
        const falseAlarms = shareOf(TRIALS / 5, () => {
          const chances = design.draw(random);
          const baseline = new Map([
            ["m", byRow(scoresOn(chances, design, random).map(({ value }) => value))],
          ]);
          const ranking = { models: [{ model: "m" }], scores: new Map([["m", byRow(draw(chances))]]) };
          const { regressions } = compareWithBaseline(ranking, baseline, "file");
          return regressions.get("m")?.includes("is worse");
        });
        expect(coverage).toBeGreaterThanOrEqual(0.92);
        expect(falseAlarms).toBeLessThanOrEqual(0.05);
      }
    },
  );

  test("the gate catches a fall from 80 to 55% on 100 rows", () => {
    const random = seededRandom(3);
    expect(shareOf(200, () => alarms(repeated(100, [0.8]), {}, random, { loss: 0.25 }))).toBeGreaterThan(0.9);
  });
});
