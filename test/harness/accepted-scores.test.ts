import { expect, test } from "vitest";
import { installed, project, upstream } from "../support/setting.ts";
import { runVitest, vitestConfig } from "../support/vitest-project.ts";

const EVALS = `
import { Agent, Runner } from "@openai/agents";
import OpenAI from "openai";
import { openaiAgentsHarness } from "respool/agents";
import { appHarness } from "respool/harness";
import { expect } from "vitest";
import { createJudge, describeEval } from "vitest-evals";

const setup = { model: "gpt-test", instructions: process.env.PROMPT };
const agents = openaiAgentsHarness({
  agent: new Agent({ name: "desk", ...setup }),
  runner: () => new Runner({ tracingDisabled: true }),
});
const app = appHarness({ run: async (input) => void (await new OpenAI().responses.create({ ...setup, input })) });
const judges = [createJudge("Lenient", async () => ({ score: 1 }))];
for (const [name, harness] of Object.entries({ agents, app })) {
  describeEval(name, { harness, judges }, (it) => it(name + " judged", async ({ run }) => void (await run("Hi"))));
  describeEval(name + " plain", { harness }, (it) =>
    it(name + " asserted", async ({ run }) => {
      expect((await run("Hi")).session.metadata.accepted).toBe(process.env.RESPOOL_MODE === "accept" ? 1 : undefined);
    }),
  );
}`;

test("a judge's score of an accepted answer fails the test until it is refreshed, under either harness", async () => {
  const model = await upstream(() => "Hello");
  const config = vitestConfig({ pool: "threads", testTimeout: 60_000 });
  const cwd = installed(project({ "desk.test.js": EVALS, "vitest.config.js": config }));
  const run = async (env) => {
    const { tests, output } = await runVitest(cwd, { upstream: model, env });
    return { output, statuses: Object.values(tests).map(({ status }) => status) };
  };
  const allPassed = Array(4).fill("passed");
  expect((await run({ PROMPT: "Be breif." })).statuses).toEqual(allPassed);

  const accepted = await run({ PROMPT: "Be brief.", RESPOOL_MODE: "accept" });
  expect(accepted.statuses, accepted.output).toEqual(["failed", "passed", "failed", "passed"]);
  expect(accepted.output).toContain("its score does not count");

  expect((await run({ PROMPT: "Be brief.", RESPOOL_REFRESH: "accepted" })).statuses).toEqual(allPassed);
}, 180_000);
