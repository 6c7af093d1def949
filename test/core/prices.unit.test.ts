import { calcPrice } from "@pydantic/genai-prices";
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

const replyCost = (request, reply, prices) =>
  recordedSpending(
    {
      kind: "http",
      summary: { tokens: 1 },
      recordedAt: "2026-12-01",
      request: { method: "POST", body: {}, ...request },
      response: jsonResponse(200, reply),
    },
    prices,
  ).costUsd;
const CHAT = { path: "/v1/chat/completions" };
const MESSAGES = { upstream: "anthropic", path: "/v1/messages" };
const chatCounts = { prompt_tokens: 1000, completion_tokens: 100, total_tokens: 1100 };
const claude = (rest) => ({
  model: "claude-sonnet-4-5",
  usage: { input_tokens: 1000, output_tokens: 100, ...rest },
});
const iteration = { input_tokens: 50_000, output_tokens: 2000 };

test.each([
  [
    "audio tokens",
    CHAT,
    { model: "gpt-audio", usage: { ...chatCounts, prompt_tokens_details: { audio_tokens: 900 } } },
    { "gpt-audio": { input_audio_tokens: 900 } },
  ],
  [
    "image tokens",
    { path: "/v1/images/edits", body: { model: "gpt-image-1" } },
    {
      usage: {
        input_tokens: 1000,
        output_tokens: 100,
        total_tokens: 1100,
        input_tokens_details: { text_tokens: 100, image_tokens: 900 },
      },
    },
    { "gpt-image-1": { input_text_tokens: 100, input_image_tokens: 900 } },
  ],
  [
    "cache_write_tokens",
    CHAT,
    { model: "gpt-5.6-luna", usage: { ...chatCounts, prompt_tokens_details: { cache_write_tokens: 900 } } },
    { "gpt-5.6-luna": { cache_write_tokens: 900 } },
  ],
  [
    "one-hour cache writes",
    MESSAGES,
    claude({
      input_tokens: 100,
      cache_creation_input_tokens: 900,
      cache_creation: { ephemeral_1h_input_tokens: 900 },
    }),
    { "claude-sonnet-4-5": { cache_write_tokens: 900, cache_write_1h_tokens: 900 } },
  ],
  [
    "an advisor's tokens",
    MESSAGES,
    claude({
      iterations: [
        { type: "message", ...claude().usage },
        { type: "advisor_message", model: "claude-opus-4-5", ...iteration },
      ],
    }),
    { "claude-sonnet-4-5": {}, "claude-opus-4-5": iteration },
  ],
  [
    "a compaction's tokens",
    MESSAGES,
    claude({ iterations: [{ type: "compaction", ...iteration }] }),
    { "claude-sonnet-4-5": { input_tokens: 51_000, output_tokens: 2100 } },
  ],
])("%s cost what genai-prices says, and more than plain text", (_, request, reply, countsByModel) => {
  const listed = (model, counts) =>
    calcPrice({ input_tokens: 1000, output_tokens: 100, ...counts }, model, {
      timestamp: new Date("2026-12-01"),
    }).total_price;
  const parts = Object.entries(countsByModel);
  const expected = parts.reduce((sum, [model, counts]) => sum + listed(model, counts), 0);
  expect(replyCost(request, reply)).toBeCloseTo(expected, 12);
  expect(expected).toBeGreaterThan(listed(parts[0][0], {}));
});

test("reasoning that a compatible server counts beside the completion is paid for", () => {
  const usage = { ...chatCounts, total_tokens: 1600, completion_tokens_details: { reasoning_tokens: 500 } };
  const prices = { "grok-4": { input: 1, output: 10 } };
  for (const upstream of ["xai", undefined])
    expect(replyCost({ ...CHAT, upstream }, { model: "grok-4", usage }, prices)).toBeCloseTo(0.007, 12);
});

test("the user's price covers every kind of token, under the name that the request used", () => {
  const usage = { ...chatCounts, prompt_tokens_details: { audio_tokens: 900 } };
  const request = { ...CHAT, body: { model: "my-deployment" } };
  const prices = { "my-deployment": { input: 1, output: 10 }, "claude-sonnet-4-5": { input: 1, output: 10 } };
  expect(replyCost(request, { model: "gpt-audio", usage }, prices)).toBeCloseTo(0.002, 12);
  expect(replyCost(MESSAGES, claude({ server_tool_use: { web_search_requests: 2 } }), prices)).toBeCloseTo(
    0.002,
    12,
  );
});

test("Bedrock's one-hour cache writes cost more than its five-minute ones", () => {
  const request = {
    upstream: "bedrock",
    path: "/v1/model/us.anthropic.claude-sonnet-4-5-20250929-v1%3A0/converse",
  };
  const costWith = (ttl) => {
    const cache = { cacheWriteInputTokens: 900, cacheDetails: [{ ttl, inputTokens: 900 }] };
    return replyCost(request, { usage: { inputTokens: 100, outputTokens: 100, ...cache } });
  };
  expect(costWith("1h")).toBeGreaterThan(costWith("5m"));
});
