// The examples and recordings of release 0.1.0, unchanged, as a user's project that has upgraded to today's build.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLI, startNode } from "../support/cli.ts";
import { everythingIn, installed, project, repository, upstream } from "../support/setting.ts";
import { VITEST } from "../support/vitest-project.ts";

const RELEASE = join(repository, "test/fixtures/release-0.1");

/** Runs node in a copy of the release. It must pass with no key, nothing sent, and no recording changed. */
async function replay(args, folder = ".") {
  const dir = installed(project());
  cpSync(RELEASE, dir, { recursive: true });
  const unused = await upstream();
  const env = {
    NO_COLOR: "1",
    RESPOOL_MODE: "strict",
    RESPOOL_UPSTREAM: unused.url,
    FIREWORKS_BASE_URL: unused.url,
  };

  const { code, stdout, stderr } = await startNode(args, { cwd: join(dir, folder), env }).done;

  expect(code, stdout + stderr).toBe(0);
  expect(unused.requests).toEqual([]);
  expect(everythingIn(join(dir, "recordings"))).toBe(everythingIn(join(RELEASE, "recordings")));
  return stdout + stderr;
}

test("the released refund agent replays", async () => {
  const app = [process.execPath, "examples/refund-agent/app.js"];
  const output = await replay([CLI, "run", "--session", "refund-agent", "--", ...app]);
  expect(output).toContain("4 replayed, 0 recorded, 0 missed");
  expect(output).toContain("I have refunded $38");
  expect(output).not.toContain("paying back");
});

test("the released agent evaluation replays", async () => {
  const output = await replay([VITEST, "run", "--config", "examples/agent-evals/vitest.config.ts"]);
  expect(output).toContain("4 replayed, 0 recorded, 0 missed");
  expect(output).not.toContain("Asking the carrier");
});

test("the released leaderboard replays, with the same scores", async () => {
  const output = await replay([VITEST, "run"], "examples/leaderboard");
  expect(output).toMatch(/models\/careful +67\.9% .*\n.*models\/hasty +23\.2% /);
});

test("the released recordings pass respool check", async () => {
  expect(await replay([CLI, "check"])).toContain("Checked 36 recordings: no problems.");
});
