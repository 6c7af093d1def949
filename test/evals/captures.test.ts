import { expect, test } from "vitest";
import { ahaJudge, CaptureDataLoader } from "../../src/evals/index.ts";
import { recorded } from "../support/conversations.ts";
import { asks, behindProxy, evaluate, setEnvironment } from "../support/evaluation.ts";
import { calls, responseFor, says } from "../support/replies.ts";
import { upstream } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";

const TRAFFIC = {
  old: { created_at: Date.parse("2026-01-01T12:00:00Z") / 1000 },
  snapshot: { model: "gpt-4.1-2025-04-14", metadata: { plan: "pro", region: "eu" } },
  mini: { model: "gpt-4.1-mini", metadata: { plan: "pro" } },
  refund: { output: [calls("refund")] },
  cut: { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } },
};
const capture = (traffic, options) =>
  recorded(
    ({ body, response }) =>
      sendJson(response, {
        ...responseFor(body, [says("Hi")]),
        id: `resp_${body.input}`,
        created_at: Date.parse("2026-02-01T12:00:00Z") / 1000,
        ...traffic[body.input],
      }),
    async (openai) => {
      for (const [input, { metadata }] of Object.entries(traffic))
        await openai.responses.create({ model: "m", input, metadata });
    },
    options,
  );
const asked = async (selection) =>
  (await new CaptureDataLoader(selection).load()).map((row) => row.messages[0].content);

test("rows are chosen by date, model, tool, status and metadata", async () => {
  const { dir } = await capture(TRAFFIC);
  for (const [filter, expected] of [
    [{ until: "2026-01-01" }, ["old"]],
    [{ since: "2026-01-01T13:00:00+00:00", status: "finished" }, ["snapshot", "mini", "refund"]],
    [{ model: "gpt-4.1" }, ["snapshot"]],
    [{ model: ["gpt-4.1", "gpt-4.1-mini"] }, ["snapshot", "mini"]],
    [{ tool: "refund" }, ["refund"]],
    [{ status: ["incomplete", "failed"] }, ["cut"]],
    [{ metadata: { plan: "pro", region: "eu" } }, ["snapshot"]],
  ])
    expect(await asked({ dir, ...filter }), JSON.stringify(filter)).toEqual(expected);
  await expect(asked({ dir, tool: "none" })).rejects.toThrow(/No conversation in .* fits {"tool":"none"}/);
  await expect(asked({ dir, sessions: "nowhere" })).rejects.toThrow('no session "nowhere"');
});

test("a sample follows its seed, keeps the order, and changes by at most one row for one more", async () => {
  const { dir } = await capture(
    Object.fromEntries(Array.from({ length: 20 }, (_, number) => [10 + number, {}])),
  );
  const sample = await asked({ dir, sample: 5, seed: 1 });
  expect(sample).toHaveLength(5);
  expect(await asked({ dir, sample: 5, seed: 1 })).toEqual(sample.toSorted());
  expect(await asked({ dir, sample: 5, seed: 2 })).not.toEqual(sample);

  await capture({ 99: {} }, { dir, session: "later" });
  expect(
    (await asked({ dir, sample: 5, seed: 1 })).filter((text) => !sample.includes(text)).length,
  ).toBeLessThanOrEqual(1);
});

test.each([
  ["respool run", {}],
  ["startProxy or serve", { RESPOOL_URL: undefined }],
])(
  "under %s, an evaluation's own answers are no capture, unless their session is named",
  async (_, variables) => {
    const { dir } = await capture({ real: {} });
    const proxy = await behindProxy({
      dir,
      session: "evaluation",
      upstream: (await upstream(() => "[[A=B]]")).url,
    });
    setEnvironment(variables);
    await evaluate(
      { inputRows: [asks("candidate", { ground_truth: "Hi" })], completionParams: [{ model: "m" }] },
      ahaJudge,
    );
    await proxy.close();
    expect(await asked({ dir })).toEqual(["real"]);
    expect(await asked({ dir, sessions: "evaluation" })).toEqual(["candidate"]);
  },
);

test.each([
  [{ since: "last week" }, "since: expected a date such as"],
  [{ until: "2026-02-30" }, "until: expected a date"],
  [{ status: "ok" }, "one of finished, incomplete"],
  [{ sample: 0 }, "sample"],
  [{ models: "m" }, 'unknown key "models"'],
])("%j is refused", (selection, message) => {
  expect(() => new CaptureDataLoader(selection)).toThrow(message);
});
