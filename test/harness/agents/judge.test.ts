import { expect, test } from "vitest";
import { runJudgeHarness } from "vitest-evals/judges";
import { callProxy } from "../../../src/client/proxy.ts";
import { withScope } from "../../../src/client/scope.ts";
import { openaiAgentsJudgeHarness } from "../../../src/harness/agents/index.ts";
import { proxy, temporaryDir } from "../../support/setting.ts";
import { agent, liveModel, outline, runnerAt } from "./support.ts";

const judgeAt = (url, config) =>
  openaiAgentsJudgeHarness({ model: "gpt-judge", runner: runnerAt(url), ...config });

test("settings reach the model, and a whole schema becomes structured output", async () => {
  const model = await liveModel(() => '{"output":1}');
  const judge = judgeAt(model.url, {
    temperature: 0,
    maxOutputTokens: 50,
    modelSettings: { topP: 0.5, temperature: 1 },
  });
  const schema = {
    type: "object",
    properties: { output: { type: "number" } },
    required: ["output"],
    additionalProperties: false,
  };

  const verdict = await runJudgeHarness(judge, {
    system: "Grade.",
    prompt: "2+2=4",
    responseFormat: { type: "json", schema },
  });

  expect(verdict).toEqual({ output: 1 });
  expect(model.requests[0].body).toMatchObject({
    model: "gpt-judge",
    temperature: 0,
    top_p: 0.5,
    max_output_tokens: 50,
    instructions: expect.stringMatching(/^Grade\.\n\n.*JSON/),
    text: { format: { type: "json_schema", strict: true, schema } },
  });
});

test("a partial schema goes into the instructions only, and the answer stays text", async () => {
  const model = await liveModel(() => "[1]");
  const responseFormat = { type: "json", schema: { type: "array" } };
  expect(await runJudgeHarness(judgeAt(model.url), { prompt: "List", responseFormat })).toBe("[1]");
  expect(model.requests[0].body.instructions).toContain('{"type":"array"}');
  expect(model.requests[0].body.text?.format).toBeUndefined();
});

test("a judge's call is recorded under its tag, and is not in the app's usage or transcript", async () => {
  const model = await liveModel();
  const { url } = await proxy({ dir: temporaryDir(), upstream: model.url });
  const base = url.replace(/\/v1$/, "");
  const { id } = await callProxy(base, "runs", { capture: true });
  const selfChecking = async ({ runner, agent, input }) => {
    const result = await runner.run(agent, input);
    await runJudgeHarness(judgeAt(url), { prompt: "Is it right?" });
    return result;
  };

  const run = await withScope({ proxy: base, runId: id }, () =>
    model.run({ agent: agent("clerk"), runner: runnerAt(url), run: selfChecking }),
  );

  expect(outline(run)).toEqual(["system: clerk", "user: Go", "assistant: Hello"]);
  expect(run.usage.metadata.requests).toBe(1);
  const { entries } = await callProxy(base, `runs/${id}`);
  expect(entries.map(({ outcome, tag }) => [outcome, tag])).toEqual([
    ["recorded", undefined],
    ["recorded", "judge"],
  ]);
});
