import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { ahaJudge } from "../../src/evals/index.ts";
import {
  answerIn,
  answersIn,
  asks,
  behindProxy,
  evaluate,
  liveProvider,
  scored,
  setEnvironment,
  withConfig,
} from "../support/evaluation.ts";
import { API_KEY, everythingIn, temporaryDir, upstream } from "../support/setting.ts";
import { sendError } from "../support/upstream.ts";

const inputRows = [asks("Hi", { ground_truth: "Hello" })];
const full = (row) => scored(row, 1);
const seen = ({ requests }) => requests.map(({ body, headers }) => [body.model, headers.authorization]);
/** A live call is timed by its caller, and a replay by the proxy that recorded it. */
const untimed = (text) => text.replace(/"latencyMs": \d+/g, "");
const KEYS = { fire: "fire-0123456789abcdef", judge: "judge-0123456789abcdef" };

test("three providers are recorded with their own keys, and replay with none", async () => {
  const [main, fire, judge] = [
    await upstream(),
    await upstream(() => "Hey"),
    await upstream(() => "[[A>B]]"),
  ];
  const settings = { dir: temporaryDir(), upstreams: { fireworks_ai: fire.url, judges: judge.url } };
  const completionParams = [{ model: "meta/llama" }, { model: "fireworks_ai/accounts/f/kimi" }];
  const run = (apiKey) =>
    evaluate({ inputRows, completionParams }, (row) =>
      ahaJudge(row, { model: "j", baseURL: judge.url, apiKey }),
    );

  await behindProxy({ ...settings, upstream: main.url });
  setEnvironment({ OPENAI_API_KEY: API_KEY, FIREWORKS_API_KEY: KEYS.fire });
  const live = await run(KEYS.judge);
  expect(seen(main)).toEqual([["meta/llama", `Bearer ${API_KEY}`]]);
  expect(seen(fire)).toEqual([["accounts/f/kimi", `Bearer ${KEYS.fire}`]]);
  expect(seen(judge)).toEqual(Array(4).fill(["j", `Bearer ${KEYS.judge}`]));

  const strict = await behindProxy(settings);
  setEnvironment({ OPENAI_API_KEY: undefined, FIREWORKS_API_KEY: undefined });
  const replayed = await run();
  expect(replayed.error).toBeUndefined();
  expect(untimed(replayed.read("leaderboard.json"))).toBe(untimed(live.read("leaderboard.json")));
  expect((await strict.close()).counts).toMatchObject({ replayed: 6, missed: 0 });
  expect(everythingIn(settings.dir) + everythingIn(live.outputDir)).not.toMatch(/0123456789abcdef|T3stK3y/);
});

test("samples are independent, and replay to the same rows however they interleave", async () => {
  const labels = ["[[A>>B]]", "[[A>B]]", "[[A=B]]", "[[B>A]]", "[[B>>A]]"];
  // Few distinct answers, so that many of the judge's requests are identical too.
  const provider = await upstream(async ({ body, number }) => {
    await sleep((number * 7) % 5);
    return answersIn(body) ? labels[((number * number) % 7) % 5] : `Answer ${number % 3}`;
  });
  const dir = temporaryDir();
  const run = async (limit, delayOf) => {
    const { rows, read, error } = await evaluate(
      {
        inputRows: ["One", "Two", "One"].map((text) => asks(text, { ground_truth: "Answer 0" })),
        completionParams: [{ model: "a" }, { model: "b" }],
        numRuns: 3,
        maxConcurrentRollouts: limit,
        maxConcurrentEvaluations: limit,
      },
      async (row) => ahaJudge(await sleep(delayOf(Number(row.execution_metadata.run_id)), row)),
    );
    expect(error).toBeUndefined();
    return [
      rows.map((row) => [answerIn(row), row.evaluation_result.score]),
      untimed(read("leaderboard.json")),
    ];
  };

  await behindProxy({ dir, upstream: provider.url });
  const live = await run(16, (runId) => runId * 3);
  expect(provider.requests.filter(({ body }) => !answersIn(body))).toHaveLength(18);
  expect(new Set(live[0].map(([, score]) => score)).size).toBeGreaterThan(2);
  for (const limit of [1, 16]) {
    await behindProxy({ dir });
    expect(await run(limit, (runId) => 12 - runId * 4)).toEqual(live);
  }
});

test.each(["rollout", "judge"])(
  "a strict miss in a %s fails the test, though other scores are valid",
  async (step) => {
    const [dir, provider] = [temporaryDir(), await upstream(() => "[[A=B]]")];
    const completionParams = [{ model: "m" }];
    await behindProxy({ dir, upstream: provider.url });
    await evaluate({ inputRows, completionParams }, ahaJudge);
    const added = asks("New", { ground_truth: "Hello" });
    if (step === "judge") await evaluate({ inputRows: [added], completionParams }, full);

    await behindProxy({ dir });
    const { error, models } = await evaluate(
      { inputRows: [...inputRows, added], completionParams },
      ahaJudge,
    );
    expect(models).toMatchObject([{ valid: 1, invalid: 1 }]);
    expect(error.message).toContain("No recording matches");
  },
);

test.each([
  ["respool run", {}],
  ["respool serve", { RESPOOL_URL: undefined }],
])("under %s, a baseURL that would bypass the proxy is never called", async (_, variables) => {
  const elsewhere = await upstream();
  await behindProxy({ dir: temporaryDir() });
  setEnvironment(variables);
  const params = { model: "m", baseURL: elsewhere.url };
  const { error } = await evaluate({ inputRows, completionParams: [params] }, full);
  expect(error.message).toMatch(/would bypass the proxy.*upstreams/);
  const answered = { messages: [{ role: "assistant", content: "Hi" }], ground_truth: "Hello" };
  await expect(ahaJudge(answered, params)).rejects.toThrow("would bypass the proxy");
  expect(elsewhere.requests).toEqual([]);
});

test("RESPOOL_MODE=strict with no proxy calls no model", async () => {
  const { requests } = await liveProvider();
  setEnvironment({ RESPOOL_MODE: "strict" });
  const { error } = await evaluate({ inputRows, completionParams: [{ model: "m" }] }, full);
  expect(error.message).toContain("there is no proxy");
  expect(requests.filter(({ method }) => method === "POST")).toEqual([]);
});

test("with no proxy, providers are called directly, and none gets OpenAI's credentials", async () => {
  await liveProvider();
  const other = await upstream();
  withConfig({ upstreams: { local: other.url } });
  setEnvironment({ OPENAI_API_KEY: API_KEY, OPENAI_ORG_ID: "org-1", OPENAI_CUSTOM_HEADERS: "x-gateway: g" });
  const completionParams = [
    { model: "local/a" },
    { model: "local/b", upstream: "local" },
    { model: "c", baseURL: `${other.url}/other`, apiKey: "k" },
    { model: "d", upstream: "nowhere" },
  ];
  const { error } = await evaluate({ inputRows, completionParams, maxConcurrentRollouts: 1 }, full);
  expect(seen(other)).toEqual([
    ["a", undefined],
    ["local/b", undefined],
    ["c", "Bearer k"],
  ]);
  expect(JSON.stringify(other.requests.map(({ headers }) => headers))).not.toMatch(/org-1|x-gateway/);
  expect(error.message).toContain('No upstream is named "nowhere"');
});

test("a key that a provider quotes reaches no file or log, and a missing one is named", async () => {
  await liveProvider(({ headers, response }) => sendError(response, 401, `Bad ${headers.authorization}`));
  const completionParams = [
    { model: "a", apiKey: KEYS.fire },
    { model: "b", api_key: KEYS.judge },
    { model: "c" },
  ];
  const { outputDir, output } = await evaluate({ inputRows, completionParams }, full);
  expect(everythingIn(outputDir) + output).not.toContain("0123456789abcdef");
  expect(output).toMatch(/b: 401 Bad Bearer \[redacted\]\n.*No key was sent: set OPENAI_API_KEY/);
});

test("a fireworks_ai/ model with no such upstream is a clear error, and is not sent to the default provider", async () => {
  const { requests, url } = await liveProvider();
  const model = "fireworks_ai/accounts/f/kimi";
  const { error } = await evaluate({ inputRows, completionParams: [{ model }] }, full);
  expect(error.message).toMatch(/No upstream is named "fireworks_ai".*Add it to upstreams/);
  expect(requests.filter(({ method }) => method === "POST")).toEqual([]);

  await evaluate({ inputRows, completionParams: [{ model, baseURL: url }] }, full);
  expect(requests.at(-1).body.model).toBe(model);
});
