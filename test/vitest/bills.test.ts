import { join } from "node:path";
import { expect, test } from "vitest";
import { startNode } from "../support/cli.ts";
import { responseFor, says } from "../support/replies.ts";
import { upstream, writeFiles } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";
import { runVitest, SEVERAL_RUNS_MS, vitestEnvironment, vitestProject } from "../support/vitest-project.ts";

const suite = (word, count = 3) => `
  for (let n = 0; n < ${count}; n++)
    test("case " + n, async () => {
      for (const turn of [1, 2]) await ask("Be ${word}. This is turn " + turn + " of case " + n);
    });`;

/** Runs the tests once in watch mode, and then does what pressing u does. */
const WATCHER = `
  import { createVitest } from "vitest/node";
  const vitest = await createVitest("test", { watch: true }, { server: { watch: null } });
  await vitest.start();
  console.error("PRESSING U");
  await vitest.updateSnapshot();
  await vitest.close();
  process.exit();`;

test(
  "in watch mode an edit is told once and waits for u, while a new test records",
  async () => {
    const provider = await upstream();
    const cwd = vitestProject({ "a.test.js": suite("polte"), "watch.js": WATCHER });
    await runVitest(cwd, { upstream: provider });
    writeFiles(cwd, { "a.test.js": suite("polite", 4) });

    const env = vitestEnvironment(provider);
    const { stderr } = await startNode([join(cwd, "watch.js")], { cwd, env }).done;
    const [waiting, updated] = stderr.split("PRESSING U");
    expect(waiting).toContain("3 tests missed with this difference at input.");
    expect(waiting).toMatch(/about 6 calls.*\nTo record them, press u\./);
    expect(waiting).toContain("2 recorded, 3 missed");
    // Once where the first test fails, and once in the summary.
    expect(waiting.match(/Be polte/g)).toHaveLength(2);
    expect(updated).toContain("2 replayed, 6 recorded, 0 missed");
    expect(provider.requests).toHaveLength(14);
  },
  SEVERAL_RUNS_MS,
);

test(
  "a suite's workers share one budget, and with no key what they recorded replays in auto",
  async () => {
    const usage = { input_tokens: 1000, output_tokens: 1000, total_tokens: 2000 };
    const provider = await upstream(({ body, response, headers }) =>
      headers.authorization.includes("placeholder")
        ? sendJson(response, {}, 401)
        : sendJson(response, { ...responseFor(body, [says("Hi")]), usage }),
    );
    const files = { "a.test.js": suite("kind"), "b.test.js": suite("brief") };
    const cwd = vitestProject(files, { maxWorkers: 2 }, { prices: { m: { input: 5, output: 5 } } });
    const paid = await runVitest(cwd, { upstream: provider, env: { RESPOOL_MAX_COST_USD: "0.035" } });
    expect(paid.code).toBe(1);
    expect(paid.output).toContain("spent $0.04 and 8000 tokens");
    expect(provider.requests).toHaveLength(4);

    const keyless = await runVitest(cwd, { upstream: provider, env: { OPENAI_API_KEY: "" } });
    expect(keyless.output).toContain("4 replayed, 0 recorded");
    expect(keyless.output).toContain("To record them, set OPENAI_API_KEY, then run: npx vitest run -u");
  },
  SEVERAL_RUNS_MS,
);
