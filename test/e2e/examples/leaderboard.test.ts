import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { collectReportWorkspace } from "@vitest-evals/core";
import { expect, test, vi } from "vitest";
import { readRows } from "../../../src/evals/index.ts";
import { installed, project, repository } from "../../support/setting.ts";
import { runVitest } from "../../support/vitest-project.ts";

// These start Vitest up to twice, which takes minutes on a busy machine.
vi.setConfig({ testTimeout: 300_000 });

const BASELINE = "eval-baselines/leaderboard.test.ts/llm-judge.json";

/** A copy of the example, since a run may write its baseline. */
function example() {
  const dir = installed(project());
  for (const folder of ["examples/leaderboard", "recordings"])
    cpSync(join(repository, folder), join(dir, folder), { recursive: true });
  const cwd = join(dir, "examples/leaderboard");
  const run = (env, ...args) => runVitest(cwd, { env: { RESPOOL_MODE: "strict", ...env }, args });
  return { cwd, run, read: (file) => JSON.parse(readFileSync(join(cwd, file), "utf8")) };
}

test("the leaderboard example goes from capture to a gated comparison, in strict and with no key", async () => {
  const { cwd, run, read } = example();
  const results = "eval-results/leaderboard.test.ts/llm-judge";
  const { code, output } = await run({}, "--reporter=vitest-evals/reporter");

  expect(code, output).toBe(0);
  expect(output).toMatch(/production +76\.8% .* same .*\nchallenger +18\.8% .* worse +same /);
  // Of eight turns, one model wins six and ties two. The other ties one and loses seven.
  const winRates = [(6 * (6 / 7) + 2 * 0.5) / 8, (7 * (1 / 7) + 0.5) / 8].map((rate) =>
    expect.closeTo(rate, 9),
  );
  expect(read(`${results}/leaderboard.json`)).toMatchObject({
    clusters: 7,
    models: winRates.map((winRate) => ({ winRate, valid: 8, invalid: 0, costUsd: expect.any(Number) })),
  });
  expect(await readRows(join(cwd, results, "rows.jsonl"))).toHaveLength(16);

  // The reporter of vitest-evals shows the score, and its UI reads the report this way.
  expect(output).toContain("llm-judge [0.77]");
  expect(collectReportWorkspace(read("report.json")).cases).toMatchObject([
    {
      eval: {
        scores: [
          { name: "production", score: winRates[0] },
          { name: "challenger", score: winRates[1] },
        ],
      },
    },
  ]);
});

test("a worse model fails the gate, until vitest -u accepts it outside CI", async () => {
  const { run, read } = example();
  const before = read(BASELINE);
  const { tests } = await run({ SWAP_MODELS: "1" }, "-u");
  expect(tests["llm-judge"].failure).toMatch(
    /production is worse than its baseline.*7 rows flipped for production/s,
  );
  expect(read(BASELINE)).toEqual(before);

  expect((await run({ SWAP_MODELS: "1", CI: "" }, "-u")).code).toBe(0);
  expect(read(BASELINE).scores.production).toEqual(before.scores.challenger);
});
