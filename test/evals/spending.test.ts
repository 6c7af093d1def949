import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { AgentRolloutProcessor, ahaJudge } from "../../src/evals/index.ts";
import { loadSession } from "../../src/index.ts";
import { recorded, resultFor } from "../support/conversations.ts";
import {
  answersIn,
  asks,
  behindProxy,
  evaluate,
  liveProvider,
  questions,
  scored,
  withConfig,
} from "../support/evaluation.ts";
import { calls, completionFor, says } from "../support/replies.ts";
import { temporaryDir, upstream } from "../support/setting.ts";
import { sendError, sendJson } from "../support/upstream.ts";

const full = (row) => scored(row, 1);
const usage = {
  prompt_tokens: 1000,
  completion_tokens: 100,
  total_tokens: 1100,
  prompt_tokens_details: { cached_tokens: 500 },
  completion_tokens_details: { reasoning_tokens: 60 },
};
const metered = ({ body, response }) =>
  sendJson(response, { ...completionFor(body, [says(answersIn(body) ? "[[A=B]]" : "Hi")]), usage });

test("a model's cost and the judge's are apart, the user's prices count, and an unknown price is absent", async () => {
  await liveProvider(metered);
  withConfig({ prices: { mine: { input: 1, output: 10 } } });
  const completionParams = [{ model: "gpt-4.1" }, { model: "mine" }, { model: "unheard-of" }];
  const { models, rows, output } = await evaluate(
    { inputRows: [asks("Hi", { ground_truth: "Hello" })], completionParams },
    ahaJudge,
  );

  // gpt-4.1: 500 × $2 + 500 × $0.50 + 100 × $8, for a million. It also judges, in two rounds.
  expect(models.map(({ costUsd, judgeCostUsd }) => [costUsd, judgeCostUsd])).toEqual([
    [0.00205, 0.0041],
    [0.002, 0.0041],
    [undefined, 0.0041],
  ]);
  expect(rows[0].execution_metadata).toMatchObject({
    usage,
    cost_metrics: { input_cost: 0.00125, output_cost: 0.0008, total_cost_dollar: 0.00205 },
  });
  expect(rows[2].execution_metadata).not.toHaveProperty("cost_metrics");
  expect(output).toMatch(/^mine .* \$0\.002 /m);
});

test("live and on replay, duration_seconds and latencyMs are the recorded time", async () => {
  const [dir, provider] = [temporaryDir(), await upstream(() => sleep(120, "Hi"))];
  const options = { inputRows: questions(1), completionParams: [{ model: "m" }] };
  const recorder = await behindProxy({ dir, upstream: provider.url });
  const live = await evaluate(options, full);
  await recorder.close();
  const { durationMs } = loadSession("default", { dir }).entries[0].recording;
  expect(live.models[0].latencyMs).toBe(durationMs);

  await behindProxy({ dir });
  const { rows, models } = await evaluate(options, full);
  expect([rows[0].execution_metadata.duration_seconds, models[0].latencyMs]).toEqual([
    durationMs / 1000,
    durationMs,
  ]);
});

test("maxCostUsd stops live calls, and replays do not count toward it", async () => {
  const [dir, provider] = [temporaryDir(), await upstream(metered)];
  const options = {
    inputRows: questions(5),
    completionParams: [{ model: "gpt-4.1" }],
    maxConcurrentRollouts: 1,
    maxCostUsd: 0.005,
  };
  await behindProxy({ dir, upstream: provider.url });
  expect((await evaluate(options, full)).error.message).toMatch(
    /2 samples could not be scored.*reached the maxCostUsd of \$0.005/,
  );
  expect(provider.requests).toHaveLength(3);

  await behindProxy({ dir, upstream: provider.url });
  expect((await evaluate(options, full)).error).toBeUndefined();
  expect(provider.requests).toHaveLength(5);
});

test("maxCostUsd counts the judge, and does not let a model with no price run on", async () => {
  const { requests } = await liveProvider(metered);
  const inputRows = questions(3).map((row) => ({ ...row, ground_truth: "Hello" }));
  const limits = {
    inputRows,
    maxConcurrentRollouts: 1,
    maxConcurrentEvaluations: 1,
    maxCostUsd: 0.003,
    completionParams: [{ model: "mine" }],
  };
  expect((await evaluate(limits, ahaJudge)).error.message).toMatch(
    /cost of a call to mine is unknown.*prices/,
  );
  expect(requests).toHaveLength(1);

  expect(
    (await evaluate({ ...limits, prices: { mine: { input: 0, output: 0 } } }, ahaJudge)).error.message,
  ).toContain("reached the maxCostUsd");
  expect(requests.filter(({ body }) => answersIn(body))).toHaveLength(2);
});

const CALL_USD = 0.00205;
const answered = (count) =>
  questions(count).map(({ messages }) => ({
    messages: [...messages, { role: "assistant", content: "Hi" }],
    ground_truth: "Hello",
  }));

test("judge calls that maxCostUsd cut off from a score are in the judge's cost, and the error gives the total", async () => {
  const { requests } = await liveProvider(metered);
  const { error, models } = await evaluate({ inputRows: answered(10), maxCostUsd: 0.006 }, ahaJudge);
  // All ten rows are judged at once, so this holds only because calls in flight count.
  expect(requests).toHaveLength(3);
  expect(models).toMatchObject([{ valid: 0, judgeCostUsd: expect.closeTo(3 * CALL_USD, 9) }]);
  expect(error.message).toMatch(/Live calls cost \$0.006[12] in all/);
});

test("a judge that gives no label, or whose metrics are dropped, still costs what it did", async () => {
  const { requests } = await liveProvider(({ body, response }) =>
    sendJson(response, { ...completionFor(body, [says(body.top_p ? "No idea" : "[[A=B]]")]), usage }),
  );
  const { models } = await evaluate({ inputRows: answered(2) }, async (row) => {
    await ahaJudge(row, { top_p: 1 });
    return scored(row, (await ahaJudge(row)).evaluation_result.score);
  });
  expect(requests).toHaveLength(10);
  expect(models).toMatchObject([{ judgeTokens: 11_000, judgeCostUsd: expect.closeTo(10 * CALL_USD, 9) }]);
});

test("the turns of an agent before its provider failed are in its cost", async () => {
  await liveProvider(({ body, response, number }) =>
    number > 2
      ? sendError(response, 400)
      : sendJson(response, { ...completionFor(body, [calls("look")]), usage }),
  );
  const { models } = await evaluate(
    {
      inputRows: questions(1),
      completionParams: [{ model: "gpt-4.1" }],
      rolloutProcessor: new AgentRolloutProcessor(),
    },
    full,
  );
  expect(models).toMatchObject([{ invalid: 1, costUsd: 2 * CALL_USD }]);
});

test("a captured agent run that is scored as it is costs its whole tool loop, as a candidate's does", async () => {
  const call = calls("look");
  const { rows, dir } = await recorded(["Hello.", call, "Done."], async (openai) => {
    let previous_response_id = null;
    for (const input of ["Hi", "Look", [resultFor(call, "seen")]])
      previous_response_id = (
        await openai.responses.create({ model: "gpt-4.1", input, previous_response_id })
      ).id;
  });
  const [, first, second] = loadSession("default", { dir }).conversations[0].turns;
  const both = (field) => first.usage[field] + second.usage[field];
  expect(rows[0].execution_metadata.usage.total_tokens).toBe(second.usage.totalTokens);
  expect((await evaluate({ inputRows: rows }, full)).models).toMatchObject([
    {
      tokens: both("totalTokens"),
      costUsd: expect.closeTo((2 * both("inputTokens") + 8 * both("outputTokens")) / 1e6, 9),
      latencyMs: first.durationMs + second.durationMs,
    },
  ]);
});

test("start-up is not charged to the model that is listed first: one rollout goes ahead, then models take turns", async () => {
  const events = [];
  const rollout = async (row, { model }) => {
    events.push(model);
    await Promise.resolve();
    events.push("end");
    return row;
  };
  await evaluate(
    {
      inputRows: questions(3),
      completionParams: [{ model: "a" }, { model: "b" }],
      rolloutProcessor: { rollout },
    },
    full,
  );
  expect(events.slice(0, 7).join(" ")).toBe("a end b a b a b");
});
