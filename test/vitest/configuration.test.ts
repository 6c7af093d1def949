import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { startNode } from "../support/cli.ts";
import { everythingIn, upstream } from "../support/setting.ts";
import {
  runVitest,
  SEVERAL_RUNS_MS,
  sessionsIn,
  vitestEnvironment,
  vitestProject,
} from "../support/vitest-project.ts";

vi.setConfig({ testTimeout: SEVERAL_RUNS_MS });

test("projects keep apart whether or not they extend the root config, and each follows its own test.env", async () => {
  const own = { globals: true, setupFiles: "./ask.js", pool: "threads" };
  const dir = vitestProject(
    {
      "respool.config.js": 'export default { dir: "tapes", note: "from the file", port: 1 };',
      "a.test.js": `
        import { replayTool } from "respool";
        test("t", async () => [await ask("hello"), await replayTool("clock", async () => 12)()]);`,
    },
    {
      projects: [
        { extends: true, test: { name: "extends", env: { RESPOOL_NOTE: "from test.env" } } },
        { test: { ...own, name: "plain", env: { VITEST_EVALS_REPLAY_MODE: "off" } } },
      ],
    },
  );
  const { code, output } = await runVitest(dir, {
    upstream: await upstream(),
    env: { RESPOOL_NOTE: "from the shell" },
  });
  expect(code, output).toBe(0);
  expect(sessionsIn(join(dir, "tapes"))).toEqual({
    "extends/a.test.js/t": ["hello", "clock"],
    "plain/a.test.js/t": ["hello"],
  });
  expect(everythingIn(join(dir, "tapes/extends"))).toContain("from test.env");
  expect(everythingIn(join(dir, "tapes/plain"))).toContain("from the shell");
  expect(output.match(/^respool: .*/gm)).toEqual([expect.stringContaining("3 recorded, 1 passed through")]);
});

test("in watch mode, u records for one run, and every rerun starts from the first take", async () => {
  const dir = vitestProject({
    "a.test.js":
      'test("t", async () => expect([await ask("q"), await ask("q")]).toEqual(["Answer 1", "Answer 2"]));',
    "watch.js": `
      import { startVitest } from "vitest/node";
      const vitest = await startVitest("test", [], { watch: true });
      await vitest.updateSnapshot();
      await vitest.rerunFiles();
      await vitest.close();`,
  });
  const api = await upstream();
  const { stderr } = await startNode(["watch.js"], { cwd: dir, env: { ...vitestEnvironment(api), CI: "1" } })
    .done;
  expect(stderr.match(/\d+ replayed.* missed|\(mode \w+\)/g)).toEqual([
    "0 replayed, 0 recorded, 1 missed",
    "(mode strict)",
    "0 replayed, 2 recorded, 0 missed",
    "(mode auto)",
    "2 replayed, 0 recorded, 0 missed",
    "(mode strict)",
  ]);
  expect(api.requests.map(({ headers }) => headers.authorization).join()).not.toContain("placeholder");
});
