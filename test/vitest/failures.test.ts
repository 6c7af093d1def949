import { expect, test, vi } from "vitest";
import { shellCommand } from "../../src/core/system/shell.ts";
import { startNode } from "../support/cli.ts";
import { upstream } from "../support/setting.ts";
import {
  runVitest,
  SEVERAL_RUNS_MS,
  VITEST,
  vitestConfig,
  vitestEnvironment,
  vitestProject,
} from "../support/vitest-project.ts";

vi.setConfig({ testTimeout: SEVERAL_RUNS_MS });

const TESTS = `
  const refund = () => ask("Refund order " + (process.env.CI ? 42 : 41));
  const swallow = () => refund().catch(() => {});
  const replayOnly = (respool) => ({ meta: { respool: process.env.CI ? respool : {} } });
  test("thrown", refund);
  test.concurrent("swallowed", swallow);
  test.concurrent("bystander", () => ask("unchanged"));
  test.fails("expected to fail", async () => { await refund(); throw new Error("known bug"); });
  test.fails("fails for its own reason", async () => { await ask("unchanged"); throw new Error("known bug"); });
  test("skipped on error", ({ skip }) => refund().catch(() => skip()));
  describe("suite", () => {
    beforeAll(swallow);
    test("inside", () => {});
  });
  test("misspelt", replayOnly({ mode: "stirct" }), () => {});
  test("faulted", replayOnly({ fault: { kind: "429" } }), async () => {
    if (process.env.CI) await expect(ask("unchanged")).rejects.toThrow("injected this 429");
    await ask("unchanged");
  });
  test("paced", replayOnly({ speed: 0.000001 }), async () => {
    const waited = process.env.CI && new Promise((resolve) => setTimeout(resolve, 200, "still waiting"));
    const first = await Promise.race([ask("slow").catch(() => {}), waited].filter(Boolean));
    if (waited) expect(first).toBe("still waiting");
  });`;

test("a miss fails the test that caused it, however that test hides it, and no other", async () => {
  const dir = vitestProject({ "a b.test.js": TESTS });
  const api = await upstream(() => new Promise((resolve) => setTimeout(resolve, 5, "Done.")));
  const live = await runVitest(dir, { upstream: api });
  expect(live.code, live.output).toBe(0);

  const { code, tests, output } = await runVitest(dir);
  expect(code).toBe(1);
  const passed = Object.keys(tests).filter((name) => tests[name].status === "passed");
  expect(passed, output).toEqual([
    "bystander",
    "fails for its own reason",
    "suite inside",
    "faulted",
    "paced",
  ]);
  for (const name of ["thrown", "swallowed", "expected to fail", "skipped on error"]) {
    expect(tests[name].status).toBe("failed");
    expect(tests[name].failure.match(/No recording matches/g), name).toHaveLength(1);
    expect(tests[name].failure).toMatch(
      /(order 41[\s\S]*order 42|input changed, in the same way as in)[\s\S]*npx vitest run ['"]a b\.test\.js['"] -u/,
    );
  }
  expect(output).toMatch(/FAIL +a b\.test\.js > suite\n.*No recording matches.*suite\/\(hooks\)/);
  expect(tests.misspelt.failure).toContain('Invalid meta.respool. mode: "stirct" is not one of auto, strict');
});

test("under the vitest-evals reporter a miss is still shown whole, with a command that finds the same config", async () => {
  const cwd = vitestProject({
    "my evals.config.js": vitestConfig({
      globals: true,
      setupFiles: "./ask.js",
      reporters: ["vitest-evals/reporter"],
    }),
    "a.test.js": 'test("asks", () => ask(process.env.CI ? "order 42" : "order 41"));',
  });
  const run = (api) =>
    startNode([VITEST, "run", "-c", "my evals.config.js"], { cwd, env: vitestEnvironment(api) }).done;
  expect((await run(await upstream())).code).toBe(0);

  const { code, stderr } = await run();
  expect(code).toBe(1);
  expect(stderr).toMatch(/respool: No recording matches[\s\S]*recorded: "order 41"\n +received: "order 42"/);
  expect(stderr).toContain(`npx vitest run a.test.js --config ${shellCommand(["my evals.config.js"])} -u`);
  expect((await runVitest(cwd)).stderr).not.toContain("respool: No recording matches");
});

test("a request from a finished test, or a miss outside any test, fails a run whose tests all pass", async () => {
  const dir = vitestProject({
    "a.test.js": `
      let release, late;
      test("leaky", () => { late = new Promise((resolve) => { release = resolve; }).then(() => ask("late")); });
      test("next", async () => { release(); await expect(late).rejects.toThrow("after its run had finished"); });
      test("elsewhere", () => fetch(process.env.RESPOOL_URL + "/s/other/v1/models"));`,
  });
  const { code, stderr, tests } = await runVitest(dir);
  expect(Object.values(tests).map(({ status }) => status)).toEqual(["passed", "passed", "passed"]);
  expect(code).toBe(1);
  expect(stderr).toContain('A request came for session "a.test.js/leaky" after its run had finished');
  expect(stderr).toContain('No recording matches GET /v1/models (session "other"');
});

test("a setup file that points OPENAI_BASE_URL elsewhere fails the tests before they go live", async () => {
  const live = await upstream();
  const cwd = vitestProject(
    {
      "elsewhere.js": `process.env.OPENAI_BASE_URL = "${live.url}";`,
      "a.test.js": `
        test("recorded", () => ask("one"));
        test("live by choice", { meta: { respool: { mode: "off" } } }, () => ask("two"));`,
    },
    { setupFiles: ["./ask.js", "./elsewhere.js"] },
  );
  const { tests } = await runVitest(cwd);

  expect(tests.recorded.failure).toContain("changed OPENAI_BASE_URL");
  expect(tests["live by choice"].status).toBe("passed");
  expect(live.requests.map(({ body }) => body.input)).toEqual(["two"]);
});

test("a plugin that was listed and not called stops the run", async () => {
  const config = 'import { respool } from "respool/vitest-plugin"; export default { plugins: [respool] };';
  const { code, output } = await runVitest(vitestProject({ "vitest.config.js": config }));
  expect(code).toBe(1);
  expect(output).toContain("Write plugins: [respool()]");
});
