import { expect, test, vi } from "vitest";
import { respool } from "../support/cli.ts";
import { asking, record } from "../support/cycle.ts";
import { temporaryDir, upstream, writeFiles } from "../support/setting.ts";
import { runVitest, SEVERAL_RUNS_MS, vitestProject } from "../support/vitest-project.ts";

vi.setConfig({ testTimeout: SEVERAL_RUNS_MS });

// The inputs are not arguments, since only the same command can show that a recording is unused.
const APP = `for (const input of process.env.INPUTS.split(","))
  await fetch(process.env.OPENAI_BASE_URL + "/responses", { method: "POST", body: JSON.stringify({ input }) });`;

test.for(["shop", "default"])(
  "strict names the unused recordings of session %s, and --fail-on-unused fails on them",
  async (session) => {
    const cwd = temporaryDir();
    writeFiles(cwd, { "app.mjs": APP });
    const run = (flags, inputs, env) =>
      respool(["run", "--session", session, ...flags, "--", process.execPath, "app.mjs"], {
        cwd,
        env: { ...env, INPUTS: inputs.join() },
      });
    await run(["--upstream", (await upstream()).url], ["one", "two"]);
    const strict = ["--mode", "strict"];
    const results = await Promise.all([
      run(strict, ["one"]),
      run([...strict, "--fail-on-unused"], ["one"]),
      run(strict, ["one"], { RESPOOL_FAIL_ON_UNUSED: "1" }),
    ]);
    expect(results.map(({ code }) => code)).toEqual([0, 1, 1]);
    for (const { stderr } of results) expect(stderr.match(/went unused:\n.*two\./g)).toHaveLength(1);
  },
);

test("under the Vitest plugin, failOnUnused fails the test, unless -u removes what is unused", async () => {
  const asking = (...inputs) =>
    `test("chat", async () => { for (const input of ${JSON.stringify(inputs)}) await ask(input); });`;
  const dir = vitestProject({ "a.test.js": asking("one", "two") });
  const api = await upstream();
  await runVitest(dir, { upstream: api });
  writeFiles(dir, { "a.test.js": asking("one") });
  const env = { CI: "1", RESPOOL_FAIL_ON_UNUSED: "1" };
  expect(await runVitest(dir, { env })).toMatchObject({
    code: 1,
    output: expect.stringMatching(/went unused:\n.*two\./),
  });
  expect(await runVitest(dir, { env, upstream: api, args: ["-u"] })).toMatchObject({ code: 0 });
});

test("the list of unused recordings shows no secret through a file's name", async () => {
  const { dir } = await record(asking("My pin is pin_Hunter7"), { session: "shop" });
  const cwd = temporaryDir();
  writeFiles(cwd, { "respool.config.mjs": "export default { secrets: [/pin_\\w+/] };" });
  const flags = ["--dir", dir, "--session", "shop", "--mode", "strict", "--fail-on-unused"];
  const { stderr } = await respool(["run", ...flags, "--", process.execPath, "-v"], { cwd });
  expect(stderr).toContain("went unused");
  expect(stderr).not.toMatch(/hunter/i);
});
