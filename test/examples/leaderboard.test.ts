import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readRows } from "../../src/evals/index.ts";
import { startNode } from "../support/cli.ts";
import { repository } from "../support/setting.ts";
import { VITEST, vitestEnvironment } from "../support/vitest-project.ts";

test("the leaderboard example replays in strict, with no key", async () => {
  const cwd = join(repository, "examples/leaderboard");
  const results = join(cwd, "eval-results/leaderboard.test.ts/llm-judge");
  rmSync(results, { recursive: true, force: true });
  const env = { ...vitestEnvironment(), RESPOOL_MODE: "strict" };
  const { code, stdout, stderr } = await startNode([VITEST, "run"], { cwd, env }).done;

  expect(stdout + stderr).toMatch(/models\/careful +67\.9% .*\n.*models\/hasty +23\.2% /);
  expect(code).toBe(0);
  // Of four turns, one model wins two and ties two. The other ties one and loses three.
  expect(JSON.parse(readFileSync(join(results, "leaderboard.json"), "utf8")).models).toMatchObject([
    { winRate: expect.closeTo((2 * (6 / 7) + 2 * 0.5) / 4, 9), valid: 4, invalid: 0 },
    { winRate: expect.closeTo((3 * (1 / 7) + 0.5) / 4, 9), valid: 4, invalid: 0 },
  ]);
  expect(await readRows(join(results, "rows.jsonl"))).toHaveLength(8);
});
