import { expect, test, vi } from "vitest";
import { multiTurnAssistantToGroundTruth } from "../../src/evals/index.ts";
import {
  answerIn,
  asks,
  evaluate,
  liveProvider,
  numberOf,
  questions,
  scored,
} from "../support/evaluation.ts";
import { completionFor } from "../support/replies.ts";
import { sendError, sendJson } from "../support/upstream.ts";

const isRight = (row) => scored(row, Number(answerIn(row) === "right"));
const entries = (...names) => names.map((model) => ({ model }));

test.each([
  [18, /18 invalid scores of 20, which is more than a tenth/],
  [3, /3 invalid scores of 20/],
  [2, /^passed$/],
])("an evaluator that throws on %i of 20 rows", async (count, outcome) => {
  const evaluator = (row) => (numberOf(row) < count ? Promise.reject(new Error("Down")) : scored(row, 1));
  const { error } = await evaluate({ inputRows: questions(20), passedThreshold: 0.9 }, evaluator);
  expect(error?.message ?? "passed").toMatch(outcome);
});

test.each([
  [
    "its own failure, which counts against it",
    "This model's maximum context length is 8 tokens.",
    { winRate: 0.05, failed: 19, invalid: 0 },
  ],
  ["its provider's, which is invalid", "No capacity.", { winRate: 1, failed: 0, invalid: 19 }],
])("a model that errors on 19 of 20 rows ranks below one that gets 18: %s", async (_, message, standing) => {
  await liveProvider(({ body, response }) => {
    if (body.model === "steady") return numberOf(body) < 18 ? "right" : "wrong";
    return numberOf(body) < 19 ? void sendError(response, 400, message) : "right";
  });
  const { models } = await evaluate(
    { inputRows: questions(20), completionParams: entries("flaky", "steady") },
    isRight,
  );
  expect(models).toMatchObject([
    { model: "steady", winRate: 0.9 },
    { model: "flaky", ...standing },
  ]);
});

test("a model with no valid score fails the test, though another has some", async () => {
  await liveProvider(({ body, response }) =>
    body.model === "gone" ? void sendError(response, 404) : "right",
  );
  const { error } = await evaluate(
    { inputRows: questions(2), completionParams: entries("gone", "here"), maxInvalid: 9 },
    isRight,
  );
  expect(error.message).toContain("gone has no valid score");
});

test("a reply cut short with no text is reported and scores 0, and one with no usage has no tokens or cost", async () => {
  await liveProvider(({ body, response }) => {
    const completion = completionFor(body, []);
    completion.choices[0].finish_reason = "length";
    sendJson(response, { ...completion, usage: undefined });
  });
  const evaluator = vi.fn(isRight);
  const { models, rows, output } = await evaluate(
    { inputRows: questions(1), completionParams: entries("gpt-4.1") },
    evaluator,
  );
  expect(output).toContain("1 failed answer for gpt-4.1: It stopped (length) before it had said anything.");
  expect(evaluator).not.toHaveBeenCalled();
  expect(models[0]).toMatchObject({ winRate: 0, failed: 1 });
  expect([models[0].tokens, models[0].costUsd, rows[0].execution_metadata.usage]).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
});

test("the turns of a split conversation are one cluster", async () => {
  const turns = (number) =>
    questions(10).flatMap(() => [...asks(`${number}`).messages, { role: "assistant", content: "Yes" }]);
  const inputRows = questions(20).map((_, number) => ({ messages: turns(number) }));
  const { leaderboard } = await evaluate(
    { inputRows, preprocessFn: multiTurnAssistantToGroundTruth },
    (row) => scored(row, numberOf(row) % 2),
  );
  expect(leaderboard).toMatchObject({
    rows: 200,
    clusters: 20,
    models: [{ standardError: expect.closeTo(0.11, 2) }],
  });
});

test("64 rows of 4 coin flips have a standard error of 0.031", async () => {
  // A row's last four bits are its flips, so each way that they can fall comes up equally often.
  const flip = (row) => scored(row, (numberOf(row) >> (row.execution_metadata.run_id - 1)) & 1);
  const { models } = await evaluate({ inputRows: questions(64), numRuns: 4 }, flip);
  expect(models[0].standardError).toBeCloseTo(0.031, 3);
});

test("a row counts once, however many of its runs are valid", async () => {
  const evaluator = (row) =>
    numberOf(row) === 0 || row.execution_metadata.run_id === "1"
      ? scored(row, numberOf(row))
      : Promise.reject(new Error("Down"));
  expect((await evaluate({ inputRows: questions(2), numRuns: 3 }, evaluator)).models[0].winRate).toBe(0.5);
});

test("paired differences tell models apart whose intervals overlap, and say when they cannot", async () => {
  const solved = { best: 20, close: 19, behind: 13 };
  // Rows that were answered elsewhere pair up by their question.
  const inputRows = Object.entries(solved).flatMap(([model, count]) =>
    questions(40).map(({ messages }, number) => ({
      messages: [...messages, { role: "assistant", content: number < count ? "right" : "wrong" }],
      input_metadata: { completion_params: { model } },
    })),
  );
  const { leaderboard, models, output } = await evaluate({ inputRows }, isRight);
  expect(models[2].interval[1]).toBeGreaterThan(models[0].interval[0]);
  expect(
    leaderboard.comparisons.map(({ model, versus, mean, rows, verdict }) => [
      model,
      versus,
      mean,
      rows,
      verdict,
    ]),
  ).toEqual([
    ["best", "close", 0.025, 40, "unclear"],
    ["best", "behind", 0.175, 40, "better"],
    ["close", "behind", 0.15, 40, "better"],
  ]);
  expect(output).toMatch(
    /behind .* -17\.5 \(-29\.8 to -5\.2\) worse\n.*They do not show that best is ahead of close\./,
  );
});

test.each([
  [{ finish_reason: "error" }, {}],
  [{ finish_reason: "insufficient_system_resource" }, {}],
  [{ error: { code: 502, message: "Disconnected" } }, {}],
  [{ error: { code: 400, message: "The prompt is too long" } }, { invalid: 0, failed: 1 }],
])(
  "a failure inside a 200, %j, counts against the model only when it is its own",
  async (fields, standing) => {
    await liveProvider(({ body, response }) => {
      const completion = completionFor(body, []);
      Object.assign(completion.choices[0], fields).message.content = "";
      sendJson(response, completion);
    });
    const { models } = await evaluate({ inputRows: questions(1), completionParams: entries("m") }, isRight);
    expect(models).toMatchObject([{ invalid: 1, failed: 0, ...standing }]);
  },
);

const OVERFLOW = "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).";
test.each([
  [{ error: { message: OVERFLOW } }, 1],
  [[{ error: { message: OVERFLOW } }], 1],
  [{ object: "error", message: "The prompt is longer than the maximum model length of 4096." }, 1],
  [{ error: { message: "This model's maximum prompt length is 131072." } }, 1],
  [{ error: { message: "input length and `max_tokens` exceed context limit" } }, 1],
  [{ error: { message: "Too many tokens per minute." } }, 0],
])(
  "a context overflow scores 0 in any provider's wording, and a rate limit does not: %j",
  async (body, failed) => {
    await liveProvider(({ response }) => sendJson(response, body, 400));
    const { models } = await evaluate({ inputRows: questions(1), completionParams: entries("m") }, isRight);
    expect(models).toMatchObject([{ failed, invalid: 1 - failed }]);
  },
);

test("identical rows count as one, and a note says so", async () => {
  const inputRows = [asks("1"), asks("1"), asks("1"), asks("0")];
  const { models, output } = await evaluate({ inputRows, numRuns: 2 }, (row) => scored(row, numberOf(row)));
  expect(models[0].winRate).toBe(0.5);
  expect(output).toContain("Counted 2 repeated rows as further runs of the first");
});
