import { expect, test } from "vitest";
import { formatUsd } from "../../src/core/dollars.ts";
import { jsonResponse } from "../../src/core/http/exchange.ts";
import { costOf } from "../../src/core/prices.ts";
import { recordedSpending } from "../../src/dialects/index.ts";

const usage = (inputTokens, outputTokens, rest) => ({
  inputTokens,
  outputTokens,
  totalTokens: inputTokens + outputTokens,
  cachedTokens: 0,
  reasoningTokens: 0,
  ...rest,
});
const total = (call, prices) =>
  costOf({ at: "2025-10-01", usage: usage(1000, 100), ...call }, prices)?.totalUsd;

test("cached tokens are cheaper, and reasoning is paid once, as output", () => {
  // gpt-4.1 costs $2 in, $0.50 cached and $8 out: 500 × 2 + 500 × 0.5 + 100 × 8 millionths.
  const counts = usage(1000, 100, { cachedTokens: 500, reasoningTokens: 60 });
  expect(total({ model: "gpt-4.1-2025-04-14", usage: counts })).toBeCloseTo(0.00205, 12);
  expect(total({ model: "gpt-4.1", usage: usage(1000, 40, { totalTokens: 1100 }) })).toBeCloseTo(0.0028, 12);
});

test("a call costs what it did on its day", () => {
  expect(total({ model: "o3", at: "2025-05-01" })).toBeCloseTo(5 * total({ model: "o3" }), 12);
});

test("other providers' models, and embeddings, are found", () => {
  expect(total({ model: "claude-sonnet-4-5", upstream: "anthropic" })).toBeCloseTo(0.0045, 12);
  expect(total({ model: "gemini-2.5-pro", upstream: "gemini" })).toBeCloseTo(0.00225, 12);
  expect(
    total({ model: "accounts/fireworks/models/deepseek-v3-0324", upstream: "fireworks_ai" }),
  ).toBeGreaterThan(0);
  expect(total({ model: "text-embedding-3-small", usage: usage(1000, 0) })).toBeCloseTo(0.00002, 12);
});

test("the user's prices come first, for a model's snapshots too", () => {
  const prices = {
    "gpt-4.1": { input: 1, output: 10, cachedInput: 0 },
    "local/gpt-4.1": { input: 0, output: 0 },
  };
  const counts = usage(1000, 100, { cachedTokens: 400 });
  expect(total({ model: "gpt-4.1-2025-04-14", usage: counts }, prices)).toBeCloseTo(0.0016, 12);
  expect(total({ model: "gpt-4.1", upstream: "local" }, prices)).toBe(0);
});

test.each([
  { model: "my-finetune" },
  { model: "constructor" },
  { model: "gpt-oss-20b", upstream: "local" },
  { model: "gpt-4.1", usage: undefined },
  { model: "gpt-4.1", usage: usage(0, 0) },
  { model: "gpt-4.1", usage: usage(1, 1, { cachedTokens: 5 }) },
])("an unknown price is absent, never 0: %j", (call) => {
  expect(total(call)).toBeUndefined();
});

test("a small amount does not read as free", () => {
  expect([0, 0.0000123, 0.034, 1234.5].map(formatUsd)).toEqual(["$0.00", "$0.000012", "$0.034", "$1,234.50"]);
});

test("an Anthropic reply is priced with what it wrote to the cache, and a Gemini one with its thoughts", () => {
  const priced = (upstream, path, reply) => {
    const request = { upstream, method: "POST", path, body: {} };
    return recordedSpending({
      kind: "http",
      summary: { tokens: 1 },
      recordedAt: "2025-10-01",
      request,
      response: jsonResponse(200, reply),
    }).costUsd;
  };
  const counts = {
    input_tokens: 100,
    cache_creation_input_tokens: 1000,
    cache_read_input_tokens: 2000,
    output_tokens: 10,
  };
  // 100 × $3 + 1,000 × $3.75 + 2,000 × $0.30 + 10 × $15, for a million.
  expect(
    priced("anthropic", "/v1/messages", { model: "claude-sonnet-4-5", content: [], usage: counts }),
  ).toBeCloseTo(0.0048, 12);
  const usageMetadata = { promptTokenCount: 1000, candidatesTokenCount: 40, thoughtsTokenCount: 60 };
  const reply = { modelVersion: "gemini-2.5-pro", candidates: [], usageMetadata };
  expect(priced("gemini", "/v1beta/models/gemini-2.5-pro:generateContent", reply)).toBeCloseTo(0.00225, 12);
});

test("the user's input price covers the cache where no other is given, whatever the model is called", () => {
  const counts = usage(1000, 100, { cachedTokens: 400, cacheWriteTokens: 300, reasoningTokens: 160 });
  const prices = { "My/Model": { input: 1, output: 10 } };
  expect(total({ model: "My/Model", usage: counts }, prices)).toBeCloseTo(0.002, 12);
});
