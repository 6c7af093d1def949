import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { executeWithReplay } from "vitest-evals/replay";
import { scriptedModel } from "../../../examples/agent-evals/scripted-model.ts";
import { setEnvironment } from "../../client/support.ts";
import { startNode } from "../../support/cli.ts";
import { API_KEY, everythingIn, installed, project, repository, upstream } from "../../support/setting.ts";
import { typeErrorsIn } from "../../support/typecheck.ts";
import { runVitest, VITEST, vitestConfig } from "../../support/vitest-project.ts";

const read = (file) => readFileSync(join(repository, file), "utf8");
const [app, evals] = [read("examples/agent-evals/agent.ts"), read("test/fixtures/agents/switched.test.ts")];
const settings = { pool: "threads", testTimeout: 60_000 };

/** The parcels for which the real tool ran. */
const trackedIn = ({ output }) => [...output.matchAll(/carrier about (px_\d)/g)].map(([, id]) => id).sort();

function expectAllPassed({ code, tests, output }) {
  expect(code, output).toBe(0);
  expect(Object.values(tests).map(({ status }) => status)).toEqual(Array(6).fill("passed"));
}

/** A project that has switched its import, and holds a recording of px_6 that vitest-evals wrote. */
async function switchedProject(config, app) {
  const cwd = installed(project({ "agent.ts": app, "switched.test.ts": evals, "vitest.config.js": config }));
  setEnvironment({ VITEST_EVALS_REPLAY_DIR: join(cwd, ".vitest-evals/recordings") });
  const execute = (args) => ({ ...args, depot: "York", daysLate: 1 });
  await executeWithReplay({
    toolName: "track_parcel",
    args: { parcelId: "px_6" },
    context: {},
    execute,
    replay: true,
  });
  return cwd;
}

test("with no plugin the official adapter's examples pass, with tools replayed and the model live", async () => {
  const model = await upstream(scriptedModel);
  const cwd = await switchedProject(`export default { test: ${JSON.stringify(settings)} };`, app);
  const run = (env) => runVitest(cwd, { upstream: model, env: { OPENAI_BASE_URL: model.url, ...env } });

  const first = await run({
    VITEST_EVALS_REPLAY_MODE: "auto",
    VITEST_EVALS_REPLAY_DIR: ".vitest-evals/recordings",
  });
  const requests = model.requests.length;
  const second = await run({ VITEST_EVALS_REPLAY_MODE: "strict" });

  [first, second].forEach(expectAllPassed);
  expect(trackedIn(first)).toEqual(["px_1", "px_2", "px_3", "px_4", "px_5"]);
  expect(trackedIn(second)).toEqual(["px_1", "px_2", "px_4"]);
  expect(model.requests).toHaveLength(2 * requests);
}, 180_000);

test("under the plugin they pass again with the upstream gone and no key, FactualityJudge included", async () => {
  const model = await upstream(scriptedModel);
  // A tool that stays live has to answer alike, or the model's next request is a new one.
  const cwd = await switchedProject(vitestConfig(settings), app.replace("crypto.randomUUID()", "parcelId"));
  const live = await runVitest(cwd, { upstream: model });
  const recorded = everythingIn(join(cwd, "recordings"));
  await model.close();

  const offline = await runVitest(cwd, { env: { RESPOOL_UPSTREAM: model.url } });

  [live, offline].forEach(expectAllPassed);
  expect(recorded).toContain("judge_response");
  expect(recorded).not.toContain(API_KEY);
  expect(trackedIn(offline)).toEqual(["px_1", "px_2", "px_4"]);
}, 180_000);

test("the example replays in strict, and vitest-evals' reporter prints it", async () => {
  const unused = await upstream();
  const env = { CI: "1", NO_COLOR: "1", RESPOOL_UPSTREAM: unused.url };
  const args = [VITEST, "run", "--config", "examples/agent-evals/vitest.config.ts"];

  const { code, stdout, stderr } = await startNode(args, { cwd: repository, env }).done;

  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toMatch(/reports a late parcel.*\d+ tok.*1 tool/);
  expect(stdout + stderr).toContain("4 replayed");
  expect(stdout).not.toContain("Asking the carrier");
  expect(unused.requests).toEqual([]);
}, 120_000);

test("the examples type-check, and output, input and metadata keep their types", async () => {
  const errors =
    await typeErrorsIn(`${evals.replace(/import .*agent\.js";/, app.replace("Agent, tool", "tool"))}
    const typed = openaiAgentsHarness({
      metadata: { tier: "gold" },
      agent: ({ context }) => createParcelAgent(context.metadata.tier),
      runner: new Runner(),
      runOptions: { stream: true, maxTurns: 3 },
      output: ({ result }) => result.finalOutput?.reply.length ?? 0,
      toolReplay: { track_parcel: { key: (args: { parcelId: string }, { input }) => [args.parcelId, input], version: "2" } },
    });
    const byOrder = openaiAgentsHarness({
      agent: ({ input }: { input: { order: number } }) => createParcelAgent(input.order.toFixed()),
      run: async ({ agent, input }) => new Runner().run(agent, String(input.order)),
    });
    const context = { artifacts: {}, setArtifact() {} };
    const length: number = (await typed.run("a", context)).output;
    const reply: string | undefined = (await byOrder.run({ order: 1 }, context)).output?.reply;
    // @ts-expect-error
    await byOrder.run("a", context);
    // @ts-expect-error
    (await plain.run("a", context)).output?.missing;

    import type * as Types from "respool/agents";
    type Plain = { name: string; tools: Types.OpenAiAgentsTool<string>[] };
    const desk: Plain = { name: "desk", tools: [{ name: "ticket", invoke: async () => 1 }] };
    const fake: Types.OpenAiAgentsRunner<Plain, string, unknown, { finalOutput: number }> = {
      run: async (agent, _, options) => ({ finalOutput: Number(await agent.tools[0]?.invoke?.(options?.context, "{}")) }),
    };
    const policy: Types.OpenAiAgentsToolReplayPolicy = { sanitize: (recording: Types.OpenAiAgentsToolRecording) => recording };
    const mode: Types.OpenAiAgentsReplayMode = "strict";
    const callFirst = (runtime: Types.OpenAiAgentsRuntime) => runtime.tools[0]?.invoke?.(runtime.context, "{}");
    openaiAgentsHarness({ agent: desk, runner: fake, toolReplay: { ticket: policy } });
    openaiAgentsHarness({ agent: desk, run: ({ runtime }) => callFirst(runtime) });
    const faked = openaiAgentsHarness({ agent: desk, runner: { run: async () => ({ finalOutput: 1 }) } });
    const count: number = (await faked.run("a", context)).output;
  `);
  expect(errors).toBe("");
});
