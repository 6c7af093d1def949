import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { respool } from "../../support/cli.ts";
import { calls } from "../../support/replies.ts";
import { proxy, upstream } from "../../support/setting.ts";
import { repository } from "./support.ts";

test("two ids or seeds above 2^53 differ, and are printed with all their digits", async () => {
  const { dir, commit, diff } = repository();
  async function record(id) {
    rmSync(dir, { recursive: true, force: true });
    const model = await upstream(() => ({ ...calls("refund"), arguments: `{"id":${id}}` }));
    const recorder = await proxy({ dir, upstream: model.url });
    await (await recorder.post(`{"model":"m","input":"Refund it","seed":${id}}`)).text();
    await recorder.close();
  }
  await record("9007199254740992");
  commit();
  await record("9007199254740993");

  const { code, stdout } = await diff(["--fail-on", "arguments"]);
  expect(code).toBe(1);
  expect(stdout).toContain("seed, in default: 9007199254740992 → 9007199254740993\n");
  expect(stdout).toMatch(/before: 9007199254740992\n +after: +9007199254740993\n/);
  expect((await diff(["--json"])).stdout).toContain('"after": 9007199254740993\n');
});

test("after accept, a stand-in's real value is no edit, and another value is one", async () => {
  const { record, commit, json, cwd, dir } = repository();
  const desk = (instructions) => (ask) => ask({ instructions, input: "Hi" });
  const PROMPT = "Be breif. We are at help@shop.test and +1 800 555 0199.";
  await record(() => "Hello", { live: desk(PROMPT) }, { mode: "capture" });
  await respool(["extract", "--to", "bug"], { cwd });
  rmSync(join(dir, "live"), { recursive: true });
  commit();

  const accept = (prompt) => record(() => "", { bug: desk(prompt) }, { keep: true, mode: "accept" });
  await accept(PROMPT.replace("breif", "brief"));
  const { changes, sessions } = await json();
  expect(changes).toMatchObject([{ words: [{ removed: "breif", added: "brief" }] }]);
  expect(sessions).toMatchObject([{ session: "bug", result: "same", accepted: 1 }]);

  renameSync(join(dir, "bug"), join(dir, "renamed"));
  expect(await json()).toMatchObject({
    changes: [{ words: [{ added: "brief" }] }],
    sessions: [{ renamedFrom: "bug" }],
  });
  renameSync(join(dir, "renamed"), join(dir, "bug"));

  commit();
  await accept(PROMPT.replace("breif", "brief").replace("help@", "care@"));
  expect((await json()).changes).toMatchObject([{ words: [{ removed: "help", added: "care" }] }]);
});
