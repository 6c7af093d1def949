import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { asking, record } from "../support/cycle.ts";
import { downgrade } from "../support/format-1.ts";
import { recordingsIn, temporaryDir, writeFiles } from "../support/setting.ts";

test("a hint to rekey names the folder and the config that the run had", async () => {
  const { dir, replay } = await record(asking("Today is 2026-01-01"));
  const folder = temporaryDir();
  writeFiles(folder, { "my config.mjs": "export default {};" });
  const config = join(folder, "my config.mjs");
  expect(await replay(asking("Today is 2026-01-02"), { config })).toContain(
    `Add this to ${config}, then run \`npx respool rekey --dir ${dir} --config '${config}'\``,
  );
});

test("a hint to rekey says which rules a command would not see", async () => {
  const variables = { order: /ord_\w+/ };
  const { replay } = await record(asking("Today is 2026-01-01"), { variables });
  const miss = await replay(asking("Today is 2026-01-02"), { variables });
  expect(miss).toContain("Beside the variables that you have, add this");
  expect(miss).toContain("First move these to respool.config.ts: variables.");
  expect(await replay(asking("Something else"), { variables })).not.toContain("First move");
});

test("a miss sees the takes and the other sessions of format 1", async () => {
  const times = (count) => async (started) => {
    for (let asked = 1; asked < count; asked++) await asking("Hi")(started);
    return asking("Hi")(started);
  };
  const { dir, replay } = await record(times(2), { session: "old" });
  await downgrade(dir);
  expect(await replay(times(1), { session: "new" })).toContain('recorded under another session, "old"');
  expect(await replay(times(3))).toContain("recorded 2, asked 3");
  const first = recordingsIn(dir).find((file) => !file.endsWith(".2.json"));
  rmSync(join(dir, first));
  expect(await replay(times(1))).toMatch(/Take 1 of .* is missing, though later takes exist/);
});
