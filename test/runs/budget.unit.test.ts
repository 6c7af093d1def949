import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { describeCounts } from "../../src/runs/report/journal.ts";
import { chunkFramesFor, completionFor, says } from "../support/replies.ts";
import { proxy, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";
import { sendError, sendFrames, sendJson } from "../support/upstream.ts";

/** With gpt-4.1 this costs one cent. */
const usage = { prompt_tokens: 1000, completion_tokens: 1000, total_tokens: 2000 };
const forOneCent = async ({ body, response }) => {
  await sleep(5);
  sendJson(response, { ...completionFor(body, [says("Hi")]), usage });
};
const ask = ({ openai }, content, more = {}) =>
  openai.chat.completions.create({ model: "gpt-4.1", messages: [{ role: "user", content }], ...more });
const askMany = (started, count, more) =>
  Promise.allSettled(Array.from({ length: count }, (_, index) => ask(started, `Question ${index}`, more)));

test.each(["auto", "off"])("forty calls at once keep a budget of 5 cents in mode %s", async (mode) => {
  const [dir, provider] = [temporaryDir(), await upstream(forOneCent)];
  const started = await proxy({ dir, mode, upstream: provider.url, maxCostUsd: 0.05 });
  const refused = (await askMany(started, 40)).filter(({ status }) => status === "rejected");
  const { counts, problems } = await started.close();
  const sent = provider.requests.length;
  expect([5, 6]).toContain(sent);
  expect(refused[0].reason).toMatchObject({ status: 400, code: "respool_over_budget" });
  expect(problems[0].message).toMatch(/maxCostUsd of \$0.05.*--max-cost-usd/);
  // One problem for each refusal shows that the SDK did not retry.
  expect(counts.failed).toBe(40 - sent);
  expect(recordingsIn(dir)).toHaveLength(mode === "auto" ? sent : 0);
  expect(describeCounts(counts)).toContain(`spent $0.0${sent} and ${sent * 2000} tokens`);
});

test("a budget with room lets calls run together, and replays do not count toward it", async () => {
  let [open, most] = [0, 0];
  const provider = await upstream(async (exchange) => {
    most = Math.max(most, ++open);
    await forOneCent(exchange);
    open--;
  });
  const dir = temporaryDir();
  const roomy = await proxy({ dir, upstream: provider.url, maxCostUsd: 10 });
  await askMany(roomy, 8);
  await roomy.close();
  expect(most).toBeGreaterThan(1);

  const spent = await proxy({ dir, upstream: provider.url, maxCostUsd: 0 });
  await askMany(spent, 8);
  const { counts } = await spent.close();
  expect(counts).toMatchObject({ replayed: 8, failed: 0 });
  expect(describeCounts(counts)).not.toContain("spent");
});

test("a model with no price gets one call, and the summary counts it", async () => {
  const provider = await upstream(forOneCent);
  const started = await proxy({ dir: temporaryDir(), upstream: provider.url, maxCostUsd: 5 });
  await askMany(started, 10, { model: "unheard-of" });
  const { counts, problems } = await started.close();
  expect(provider.requests).toHaveLength(1);
  expect(problems[0].message).toMatch(/call to unheard-of is unknown.*prices/);
  expect(describeCounts(counts)).toContain("spent 2000 tokens (1 call had no price)");
});

test("a stream with no usage is charged by its size", async () => {
  const provider = await upstream(({ body, response }) => {
    const frames = chunkFramesFor(
      { ...completionFor(body, [says("word ".repeat(1000))]), usage: undefined },
      (text) => [text],
    );
    sendFrames(response, frames);
  });
  const started = await proxy({ dir: temporaryDir(), upstream: provider.url, maxCostUsd: 0.025 });
  await askMany(started, 10, { stream: true });
  expect((await started.close()).counts.unpricedLive).toBe(3);
  expect(provider.requests).toHaveLength(3);
});

test("a call whose input alone is over the budget is not sent, and a failed call costs nothing", async () => {
  const provider = await upstream((exchange) =>
    exchange.number === 1 ? sendError(exchange.response, 400) : forOneCent(exchange),
  );
  const started = await proxy({ dir: temporaryDir(), upstream: provider.url, maxCostUsd: 0.005 });
  await expect(ask(started, "word ".repeat(20_000))).rejects.toThrow("its input alone");
  await expect(ask(started, "Refused")).rejects.toThrow("Scripted 400");
  await ask(started, "Answered");
  expect(provider.requests).toHaveLength(2);
});

test("a short first answer does not let many long ones start together", async () => {
  const long = { prompt_tokens: 10, completion_tokens: 20_000, total_tokens: 20_010 };
  const provider = await upstream(async ({ body, response }) => {
    await sleep(5);
    const isShort = body.messages[0].content === "Hi";
    sendJson(response, { ...completionFor(body, [says("Hi")]), usage: isShort ? usage : long });
  });
  const started = await proxy({ dir: temporaryDir(), upstream: provider.url, maxCostUsd: 0.2 });
  await ask(started, "Hi");
  await askMany(started, 8);
  // A long answer costs 16 cents, so the second one spends the budget.
  expect(provider.requests).toHaveLength(3);
});

const dear = { prompt_tokens: 20_000, completion_tokens: 10, total_tokens: 20_010 };
const image = [{ type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } }];

test.each([
  ["images", { max_tokens: 10, messages: [{ role: "user", content: image }] }, dear],
  [
    "many choices",
    { max_tokens: 100, n: 50 },
    { prompt_tokens: 10, completion_tokens: 5000, total_tokens: 5010 },
  ],
  ["a deployment that has a price only under its model's name", { model: "mine" }, dear],
])("after a cheap call, calls with %s do not all start together", async (_, more, dearUsage) => {
  const cheap = { prompt_tokens: 5, completion_tokens: 5, total_tokens: 10 };
  const provider = await upstream(async ({ body, response, number }) => {
    await sleep(5);
    sendJson(response, {
      ...completionFor(body, [says("Hi")]),
      model: "gpt-4.1",
      usage: number > 1 ? dearUsage : cheap,
    });
  });
  const started = await proxy({ dir: temporaryDir(), upstream: provider.url, maxCostUsd: 0.05 });
  await ask(started, "Hi", { model: more.model ?? "gpt-4.1" });
  await askMany(started, 20, more);
  // Each costs 4 cents.
  expect((await started.close()).counts.usdSpent).toBeCloseTo(0.08, 2);
});
