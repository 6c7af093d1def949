import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { currentScope } from "../../src/client/scope.ts";
import {
  ahaJudge,
  DynamicDataLoader,
  multiTurnAssistantToGroundTruth,
  readRows,
  runEvaluation,
  writeRows,
} from "../../src/evals/index.ts";
import { withProgress } from "../../src/evals/score-samples.ts";
import {
  answerIn,
  answersIn,
  asks,
  evaluate,
  liveProvider,
  questions,
  scored,
} from "../support/evaluation.ts";
import { temporaryDir } from "../support/setting.ts";
import { sendError } from "../support/upstream.ts";

const byQuestion = (scores) => (row) => scored(row, scores[row.messages[0].content]);

test("loaders, preprocessFn, two models and the judge make a leaderboard", async () => {
  const { requests } = await liveProvider(({ body }) => {
    const answers = answersIn(body);
    if (!answers) return `From ${body.model}`;
    return answers[0].includes("good") || answers[1].includes("poor") ? "[[A>B]]" : "[[B>A]]";
  });
  const captured = (question) => () => [
    { messages: [...asks(question).messages, { role: "assistant", content: "Captured" }] },
  ];
  const { error, models, rows, read, output } = await evaluate(
    {
      dataLoaders: new DynamicDataLoader({ generators: [captured("One"), captured("Two")] }),
      preprocessFn: multiTurnAssistantToGroundTruth,
      completionParams: [{ model: "poor" }, { model: "good" }],
    },
    ahaJudge,
  );

  expect(error).toBeUndefined();
  expect(requests).toHaveLength(4 + 8);
  const tokens = rows.slice(2).reduce((total, row) => total + row.execution_metadata.usage.total_tokens, 0);
  expect(models).toMatchObject([
    { model: "good", winRate: expect.closeTo(6 / 7, 9), valid: 2, invalid: 0, tokens },
    { model: "poor", winRate: expect.closeTo(1 / 7, 9) },
  ]);
  expect(models[0].judgeTokens).toBeGreaterThan(tokens);
  expect(output).toMatch(/^good +85\.7% +29\.3% to 95\.1% +2 +0 /m);
  expect(read("leaderboard.md")).toContain("| good | 85.7% | 29.3% to 95.1% | 2 | 0 |");
  expect(rows[0]).toMatchObject({
    ground_truth: "assistant: Captured",
    input_metadata: { completion_params: { model: "poor" } },
    rollout_status: { code: 100 },
    eval_metadata: { name: "an evaluation", num_runs: 1, passed: true },
  });
});

test("failed rollouts and judgments are counted and shown, and stay out of the mean", async () => {
  await liveProvider(({ body, response }) =>
    answerIn(body) === "0" ? void sendError(response, 400) : "Fine",
  );
  const evaluator = vi.fn((row) => {
    if (row.messages[0].content === "1") throw new Error("No verdict");
    return scored(row, 0.8);
  });
  const { error, models, rows, output, read } = await evaluate(
    { inputRows: questions(4), completionParams: [{ model: "m" }], passedThreshold: 0.4, maxInvalid: 2 },
    evaluator,
  );
  expect(error).toBeUndefined();
  expect(evaluator).toHaveBeenCalledTimes(3);
  expect(models).toMatchObject([{ winRate: 0.8, valid: 2, invalid: 2 }]);
  expect(rows.map((row) => row.rollout_status.code)).toEqual([13, 102, 100, 100]);
  for (const text of [output, read("leaderboard.md")])
    expect(text).toMatch(/1 invalid score for m: The rollout failed: m: 400.*\n.*No verdict/);
});

test.each([
  [0.33, undefined],
  [0.5, "scored 0.5, but 1 invalid score could make that 0.3333"],
  [0.51, "scored 0.5, below the passedThreshold of 0.51"],
  [{ success: 0, standardError: 0.01 }, "standard error"],
  [{ success: 0, maxInvalid: 0 }, "1 invalid score, and maxInvalid is 0"],
])("passedThreshold %j", async (passedThreshold, message) => {
  const evaluator = (row) =>
    answerIn(row) === "2"
      ? { ...row, evaluation_result: { score: 1, is_score_valid: false } }
      : byQuestion([0, 1])(row);
  const { error, rows } = await evaluate(
    { inputRows: questions(3), passedThreshold, maxInvalid: 1 },
    evaluator,
  );
  expect(error?.message).toEqual(message && expect.stringContaining(message));
  expect(rows[0].eval_metadata.passed).toBe(!message);
});

test.each([
  ["always throws", () => Promise.reject(new Error("Down")), "has no valid score"],
  ["returns nothing", () => {}, "returned nothing"],
  ["passes on an old score", (row) => row, "gave no score"],
  ["scores out of range", (row) => scored(row, 7), "gave 7"],
  ["scores NaN", (row) => scored(row, Number.NaN), "evaluation_result.score"],
  ["fails an expect", (row) => expect(row.tools, "its tools").toBeDefined(), "its tools"],
])("an evaluator that %s fails the test, after the results are written", async (_, evaluator, message) => {
  const { error, models } = await evaluate({ inputRows: [scored(asks("Hi"), 1)] }, evaluator);
  expect(error.message).toContain(message);
  expect(models).toMatchObject([{ winRate: null, interval: null, invalid: 1 }]);
});

test("the interval is the same each time, and as wide as the binomial one", async () => {
  const run = async (options) =>
    (await evaluate({ inputRows: questions(100), ...options }, (row) => scored(row, answerIn(row) % 2)))
      .models[0];
  const first = await run();
  // 100 fair coins: a standard error of 0.05, and an interval of 0.5 ± 1.96 × 0.05.
  expect(first.winRate).toBe(0.5);
  expect(Math.abs(first.standardError - 0.05)).toBeLessThan(0.003);
  expect(first.interval.map((end, side) => Math.abs(end - [0.402, 0.598][side]) < 0.015)).toEqual([
    true,
    true,
  ]);
  expect(await run()).toEqual(first);
  // Repeating each row adds no evidence.
  expect((await run({ numRuns: 4 })).standardError).toBeGreaterThan(0.045);
});

test("rollouts and evaluations each fill their own limit, and no more", async () => {
  const gauge = (result) => {
    const state = { now: 0, peak: 0 };
    state.run = async (row) => {
      state.peak = Math.max(state.peak, ++state.now);
      await sleep(2);
      state.now--;
      return result(row);
    };
    return state;
  };
  const [rollouts, scores] = [gauge((row) => row), gauge((row) => scored(row, 1))];
  const limits = { maxConcurrentRollouts: 3, maxConcurrentEvaluations: 2 };
  await evaluate(
    { inputRows: questions(9), rolloutProcessor: { rollout: rollouts.run }, ...limits },
    scores.run,
  );
  expect([rollouts.peak, scores.peak]).toEqual([3, 2]);
});

test("an evaluator may change its row, and its calls are marked as a judge's", async () => {
  const { rows } = await evaluate({ inputRows: questions(1), numRuns: 2 }, (row) => {
    row.messages.push({ role: "user", content: currentScope().tag });
    row.evaluation_result = { score: 1 };
    return row;
  });
  expect(rows.map((row) => [row.execution_metadata.run_id, row.messages.length, answerIn(row)])).toEqual([
    ["1", 2, "judge"],
    ["2", 2, "judge"],
  ]);
});

test("one model with two settings gets two lines, and names stay text", async () => {
  await liveProvider();
  const completionParams = [{ model: "m", top_p: 0 }, { model: "m", top_p: 1 }, { model: "<b>|\u001b[2J" }];
  const { models, read, output } = await evaluate(
    { inputRows: questions(1), completionParams },
    byQuestion([1]),
  );
  expect(models.map(({ model }) => model).slice(0, 2)).toEqual(["m (top_p=0)", "m (top_p=1)"]);
  expect(read("leaderboard.md")).toContain(String.raw`| \<b\>\|\\u001b\[2J |`);
  expect(output).not.toContain("\u001b");
});

test("sources add up, and maxDatasetRows counts after preprocessFn", async () => {
  const inputDataset = join(temporaryDir(), "rows.jsonl");
  await writeRows(inputDataset, [asks("file")]);
  const dataLoaders = [
    new DynamicDataLoader({ generators: [async () => questions(3)], preprocessFn: (rows) => rows.slice(1) }),
  ];
  const options = { dataLoaders, inputRows: [asks("inline")], inputDataset, maxDatasetRows: 3 };
  const { rows } = await evaluate({ ...options, preprocessFn: (all) => all.reverse() }, (row) =>
    scored(row, 1),
  );
  expect(rows.map(answerIn)).toEqual(["file", "inline", "2"]);
  expect(new Set(rows.map((row) => row.input_metadata.row_id)).size).toBe(3);
});

test.each([
  [{ inputRows: [] }, "no rows to evaluate"],
  [{ inputRows: questions(1), preprocessFn: multiTurnAssistantToGroundTruth }, "preprocessFn kept none of 1"],
  [{ inputRows: [{ messages: "Hi" }] }, "Row 1 from inputRows"],
  [{ num_runs: 2 }, 'unknown key "num_runs"'],
  [{ numRuns: 0 }, "numRuns"],
  [{ maxCostUsd: -1 }, "maxCostUsd"],
  [{ prices: { m: { input: 1 } } }, "prices.m.output"],
  [{ passedThreshold: 80 }, "passedThreshold"],
  [{ completionParams: [{}] }, "completionParams.0.model"],
])("%j is refused", async (options, message) => {
  expect((await evaluate(options, ahaJudge)).error.message).toContain(message);
});

test("a long run logs its progress, and a short one does not", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const log = vi.fn();
  await withProgress(
    () => "short",
    log,
    () => vi.advanceTimersByTimeAsync(1000),
  );
  await withProgress(
    () => "long",
    log,
    () => vi.advanceTimersByTimeAsync(5000),
  );
  expect(log.mock.calls).toEqual([["long (2 s)"], ["long (4 s)"]]);
});

test("scored rows have one experiment_id and invocation_id, and each its own rollout_id", async () => {
  const rolloutProcessor = { rollout: ({ messages }) => ({ messages }) };
  const completionParams = [{ model: "a" }, { model: "b" }];
  const { rows } = await evaluate({ inputRows: questions(3), completionParams, rolloutProcessor }, (row) =>
    scored(row, 1),
  );
  const distinct = (field) =>
    new Set(rows.map((row) => row.execution_metadata[field].length > 0 && row.execution_metadata[field]))
      .size;
  expect(["experiment_id", "invocation_id", "rollout_id"].map(distinct)).toEqual([1, 1, 6]);
});

test("runEvaluation needs no test runner, and gives its results", async () => {
  const root = temporaryDir();
  const { leaderboard, rows } = await runEvaluation({ inputRows: questions(2) }, byQuestion([0, 1]), {
    root,
    log() {},
  });
  expect(leaderboard).toMatchObject({
    name: "evaluation",
    passed: true,
    rows: 2,
    models: [{ winRate: 0.5 }],
  });
  expect(await readRows(join(root, "eval-results/evaluation/rows.jsonl"))).toMatchObject(
    rows.map(({ messages }) => ({ messages })),
  );
  await expect(runEvaluation({ inputRows: questions(2) })).rejects.toThrow(
    "Give a function that scores a row",
  );
});
