import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startNode } from "../../support/cli.ts";
import { repository } from "../../support/setting.ts";

test("the README's demo replays with no key, and pays nothing back", async () => {
  const { scripts } = JSON.parse(readFileSync(join(repository, "package.json"), "utf8"));
  const { code, stdout, stderr } = await startNode(scripts.demo.split(" ").slice(1), { cwd: repository })
    .done;
  expect(stderr).toContain("4 replayed, 0 recorded, 0 missed");
  expect(stdout).toContain("I have refunded $38");
  expect(stdout).not.toContain("paying back");
  expect(code).toBe(0);
});
