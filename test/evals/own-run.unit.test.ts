import OpenAI from "openai";
import { expect, test } from "vitest";
import { ahaJudge } from "../../src/evals/index.ts";
import { withSession } from "../../src/index.ts";
import {
  answerIn,
  answersIn,
  asks,
  behindProxy,
  evaluate,
  liveProvider,
  questions,
  scored,
  setEnvironment,
} from "../support/evaluation.ts";
import { completionFor, says } from "../support/replies.ts";
import { proxy, temporaryDir, upstream } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";

const halfRight = ({ number }) => (number % 2 ? "right" : "wrong");
const isRight = (row) => scored(row, Number(answerIn(row) === "right"));
const tenRuns = (params) => ({
  inputRows: questions(1),
  completionParams: [{ model: "m", ...params }],
  numRuns: 10,
});
const winRateOf = async (options, evaluator = isRight) =>
  (await evaluate(options, evaluator)).models[0].winRate;

/** A proxy whose takes start over, as those of `respool serve` do. */
async function serving(script) {
  const provider = await upstream(script);
  return { provider, served: await proxy({ dir: temporaryDir(), upstream: provider.url, repeat: "cycle" }) };
}

test.each([
  ["OPENAI_BASE_URL", (url) => setEnvironment({ OPENAI_BASE_URL: url })],
  ["RESPOOL_URL", (url) => setEnvironment({ OPENAI_BASE_URL: url, RESPOOL_URL: url.replace(/\/v1$/, "") })],
  ["a session's URL", (url) => setEnvironment({ OPENAI_BASE_URL: url.replace(/\/v1$/, "/s/mine/v1") })],
  ["the model's baseURL", (baseURL) => ({ baseURL })],
])(
  "ten runs behind a proxy that cycles are ten samples, and replay, when %s leads to it",
  async (_, lead) => {
    const { provider, served } = await serving(halfRight);
    const options = tenRuns(lead(served.url));
    expect([await winRateOf(options), await winRateOf(options)]).toEqual([0.5, 0.5]);
    expect(provider.requests).toHaveLength(10);
  },
);

test("so are they in a test's run that cycles, and through the user's own client", async () => {
  const { provider, served } = await serving(halfRight);
  setEnvironment({ RESPOOL_URL: served.url.replace(/\/v1$/, "") });
  const rollout = async (row) => {
    const { choices } = await served.openai.chat.completions.create({ model: "m", messages: row.messages });
    return { ...row, messages: [...row.messages, choices[0].message] };
  };
  const options = { ...tenRuns(), rolloutProcessor: { rollout } };
  expect([await winRateOf(options), await withSession("a test", () => winRateOf(options))]).toEqual([
    0.5, 0.5,
  ]);
  expect(provider.requests).toHaveLength(20);
});

test("the takes of an app behind the same proxy still start over", async () => {
  const { provider, served } = await serving(halfRight);
  await winRateOf(tenRuns({ baseURL: served.url }));
  for (const _ of [1, 2]) await served.openai.responses.create({ model: "m", input: "Hi" });
  expect(provider.requests).toHaveLength(11);
});

test.each([
  ["before", ["new", "old"]],
  ["after", ["old", "new"]],
])("a model that is added %s another leaves that one's score alone", async (_, both) => {
  const asked = new Map();
  const provider = await upstream(({ body }) => {
    const count = (asked.get(JSON.stringify(body)) ?? 0) + 1;
    asked.set(JSON.stringify(body), count);
    // The new model gives in its first run what the old one gives in its second, and the judge changes its mind.
    if (!answersIn(body)) return (body.model === "old") === (count === 2) ? "Shared" : `Only ${body.model}`;
    return count === 1 ? "[[A=B]]" : answersIn(body)[0] === "Truth" ? "[[A>>B]]" : "[[B>>A]]";
  });
  const dir = temporaryDir();
  const oldsScore = async (names) => {
    await behindProxy({ dir, upstream: provider.url });
    const inputRows = [asks("Hi", { ground_truth: "Truth" })];
    const { models } = await evaluate(
      { inputRows, completionParams: names.map((model) => ({ model })), numRuns: 2 },
      ahaJudge,
    );
    return models.find(({ model }) => model === "old").winRate;
  };
  expect([await oldsScore(["old"]), await oldsScore(both)]).toEqual([0.5, 0.5]);
});

/** With gpt-4.1 a call costs one cent. */
const forOneCent = ({ body, response }) =>
  sendJson(response, {
    ...completionFor(body, [says("[[A=B]]")]),
    usage: { prompt_tokens: 1000, completion_tokens: 1000, total_tokens: 2000 },
  });
const answered = questions(100).map(({ messages }) => ({
  messages: [...messages, { role: "assistant", content: "Hi" }],
  ground_truth: "Hello",
}));

test("a hundred judgments at once keep a budget of five cents", async () => {
  const { requests } = await liveProvider(forOneCent);
  const { error } = await evaluate({ inputRows: answered, maxCostUsd: 0.05 }, ahaJudge);
  expect(error.message).toContain("reached the maxCostUsd");
  expect([5, 6]).toContain(requests.length);
});

test("behind a proxy, the budget and the prices also hold for a judge with a client of its own, and end with the evaluation", async () => {
  const { provider, served } = await serving(forOneCent);
  const client = new OpenAI({ baseURL: served.url, apiKey: "none" });
  const ask = (messages) => client.chat.completions.create({ model: "mine", messages });
  const limits = { maxCostUsd: 0.05, prices: { mine: { input: 2, output: 8 } } };
  const { error } = await evaluate({ inputRows: answered, ...limits }, async (row) => {
    await ask(row.messages);
    return scored(row, 1);
  });
  expect(error.message).toContain("reached the maxCostUsd");
  expect([5, 6]).toContain(provider.requests.length);
  await ask([{ role: "user", content: "Later" }]);
});

test("an evaluation's own budget does not lift the suite's", async () => {
  const { requests } = await liveProvider(forOneCent);
  setEnvironment({ RESPOOL_MAX_COST_USD: "0.0287" });
  await evaluate({ inputRows: answered, maxCostUsd: 5 }, ahaJudge);
  expect(requests).toHaveLength(3);
});
