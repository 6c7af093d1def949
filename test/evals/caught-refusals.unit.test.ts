import { readdirSync } from "node:fs";
import { request } from "node:http";
import Anthropic from "@anthropic-ai/sdk";
import { expect, test } from "vitest";
import { ahaJudge } from "../../src/evals/index.ts";
import { replayTool } from "../../src/index.ts";
import {
  asks,
  behindProxy,
  evaluate,
  liveProvider,
  numberOf,
  questions,
  scored,
} from "../support/evaluation.ts";
import { temporaryDir } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";

const question = { model: "m", max_tokens: 9, messages: [{ role: "user", content: "Is it right?" }] };
const askClaude = ({ url }) =>
  new Anthropic({ baseURL: url.replace(/\/v1$/, "/u/anthropic"), apiKey: "none" }).messages.create(question);

test.each([
  ["its OpenAI client", ({ openai }) => openai.chat.completions.create(question).catch(() => {})],
  ["Anthropic's SDK, which throws an error of its own", askClaude],
  ["a wrapped tool", () => replayTool("grade", async () => 1)().catch(() => {})],
  [
    "node:http",
    ({ url }) =>
      new Promise((resolve) =>
        request(`${url}/chat/completions`, { method: "POST" }, (reply) => resolve(reply.resume())).end(
          JSON.stringify(question),
        ),
      ),
  ],
])("a scorer's miss through %s fails the evaluation, and writes no baseline", async (_, miss) => {
  const served = await behindProxy({ dir: temporaryDir(), mode: "strict" });
  const root = temporaryDir();
  const score = async (row) => {
    if (numberOf(row) === 3) await miss(served);
    return scored(row, 1);
  };
  const { error, leaderboard } = await evaluate({ inputRows: questions(20), baseline: true }, score, {
    root,
  });
  expect(error.message).toContain("1 sample could not be scored");
  expect(leaderboard).toMatchObject({ passed: false, models: [{ valid: 19, invalid: 1 }] });
  expect(readdirSync(root)).toEqual([]);
});

test("a judge that the budget refuses gives no fallback score", async () => {
  await liveProvider(() => "[[A=B]]");
  const messages = [...asks("0").messages, { role: "assistant", content: "Yes" }];
  const { error } = await evaluate(
    { inputRows: [{ messages, ground_truth: "No" }], maxCostUsd: 1e-9 },
    (row) => ahaJudge(row).catch(() => scored(row, 0.5)),
  );
  expect(error.message).toContain("maxCostUsd");
});

test("a provider's own error that the scorer handles leaves the score valid", async () => {
  const provider = await liveProvider(({ response }) =>
    sendJson(response, { error: { message: "No" } }, 400),
  );
  const { openai } = await behindProxy({ dir: temporaryDir(), upstream: provider.url });
  const score = (row) =>
    openai.chat.completions.create(question).catch(({ status }) => scored(row, Number(status === 400)));
  const { error, models } = await evaluate({ inputRows: questions(1) }, score);
  expect([error, models[0].winRate]).toEqual([undefined, 1]);
});
