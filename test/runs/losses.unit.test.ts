import { readFileSync, rmSync, truncateSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { originOf } from "../../src/core/origin.ts";
import { loadSession } from "../../src/index.ts";
import { Store } from "../../src/store/store.ts";
import { MAX_TRASH_BYTES } from "../../src/store/trash.ts";
import { downgrade } from "../support/format-1.ts";
import { scriptedRuns } from "../support/in-process/scripted-runs.ts";
import { everythingIn, recordingsIn } from "../support/setting.ts";

const CHAT = ["One", "tool", "Two"];
const [RECORD, STRICT] = [{ mode: "record" }, { mode: "strict" }];
const UPDATE = { ending: { passed: true, prune: true } };
const [A, B] = [{ origin: "0000000a" }, { origin: "0000000b" }];
const sessionIn = ({ dir }) => everythingIn(join(dir, "s"));
const trashIn = ({ dir }) => new Store(dir).trash.all();

test.for([
  ["meets a 404", [{ input: "One", refusal: 404 }], {}],
  ["meets a 404 at turn 2", ["One", { input: "Two", refusal: 404 }], {}],
  ["meets a 429 at turn 2", ["One", { input: "Two", refusal: 429 }], {}],
  ["fails", CHAT, { ending: { passed: false } }],
  ["fails in a pool", CHAT, { pool: true, ending: { passed: false } }],
  ["is killed", ["One"], { killed: true }],
  ["is stopped at turn 2 with no verdict", ["One"], { ending: { passed: true, partial: true } }],
])("a record that %s leaves the session as it was", async ([, steps, options]) => {
  const runs = await scriptedRuns();
  const { answers } = await runs.run(CHAT);
  const before = sessionIn(runs);
  await runs.run(steps, { ...RECORD, ...options });

  expect(sessionIn(runs)).toBe(before);
  expect(await runs.run(CHAT)).toMatchObject({ answers, paid: 0 });
});

test.for([
  ["passes", {}],
  ["passes in a pool", { pool: true }],
  ["is stopped after the whole conversation", { ending: { passed: true, partial: true } }],
])("a record that %s takes effect, and the old answer is in the trash", async ([, options]) => {
  const runs = await scriptedRuns();
  await runs.run(CHAT);
  const { answers } = await runs.run(CHAT, { ...RECORD, ...options });

  expect((await runs.run(CHAT, STRICT)).answers).toEqual(answers);
  expect(trashIn(runs).map((trashed) => trashed.read().summary.answered)).toEqual(["Answer 1"]);
  expect(readFileSync(join(runs.dir, ".trash/.gitignore"), "utf8")).toBe("*\n");
  expect(new Store(runs.dir).sessions().map(({ name }) => name)).toEqual(["s"]);
});

test("a failed record does not supersede recordings of format 1", async () => {
  const runs = await scriptedRuns();
  const { answers } = await runs.run(CHAT);
  await downgrade(runs.dir);
  await runs.run(["One"], { ...RECORD, ending: { passed: false } });
  expect(await runs.run(CHAT)).toMatchObject({ answers, paid: 0 });
});

test("a killed record's first recordings are in the session at once", async () => {
  const runs = await scriptedRuns();
  const { answers } = await runs.run(CHAT, { ...RECORD, killed: true });
  expect((await runs.run(CHAT, STRICT)).answers).toEqual(answers);
});

test("auto finds the answers that a killed record paid for", async () => {
  const runs = await scriptedRuns();
  await runs.run(["tool"]);
  const killed = await runs.run(["tool", "New"], { ...RECORD, killed: true });
  expect(await runs.run(["New"])).toMatchObject({ answers: killed.answers.slice(1), paid: 0 });
});

test("auto gets pruned calls and tools back for nothing, and strict does not look", async () => {
  const runs = await scriptedRuns();
  const { answers } = await runs.run(CHAT);
  await runs.run(["Other"]);
  await runs.prune();

  expect(await runs.run(["One"], STRICT)).toMatchObject({ answers: [400], paid: 0 });
  expect(await runs.run(CHAT)).toMatchObject({ answers, paid: 0 });
  expect((await runs.run(CHAT, STRICT)).answers).toEqual(answers);
});

test("a pruned recording of format 1 comes back too", async () => {
  const runs = await scriptedRuns();
  const { answers } = await runs.run(["One"]);
  await downgrade(runs.dir);
  await runs.run(["Other"], UPDATE);
  expect(await runs.run(["One"])).toMatchObject({ answers, paid: 0 });
});

test.for([
  ["replaced", (runs) => runs.run(["One"], RECORD)],
  ["recorded in vain", (runs) => runs.run(["One"], { ...RECORD, ending: { passed: false } })],
  ["pruned and recorded anew", (runs) => runs.run(["Other"], UPDATE).then(() => runs.run(["One"], RECORD))],
])("a recording that was %s, and then deleted by hand, is recorded again", async ([, change]) => {
  const runs = await scriptedRuns();
  await runs.run(["One"]);
  await change(runs);
  rmSync(join(runs.dir, "s"), { recursive: true });
  expect((await runs.run(["One"])).paid).toBe(1);
});

test("an update of a test that returns before its first call deletes nothing", async () => {
  const runs = await scriptedRuns();
  await runs.run(CHAT);
  const before = everythingIn(runs.dir);
  expect((await runs.run([], UPDATE)).obsolete).toEqual([]);
  expect(everythingIn(runs.dir)).toBe(before);
});

test("commands that gather conversations in one session make only their own recordings obsolete", async () => {
  const runs = await scriptedRuns();
  for (const question of ["Refund", "Return", "Repair"])
    await runs.run([question], { origin: originOf(["node", "app.js", question]) });
  await runs.prune();
  expect(loadSession("s", { dir: runs.dir }).conversations).toHaveLength(3);

  const { obsolete } = await runs.run(["Edited"], { origin: originOf(["node", "app.js", "Return"]) });
  expect(obsolete).toEqual([expect.stringMatching(/^return\./)]);
});

test("what a command's failed run recorded is obsolete once that command passes without it", async () => {
  const runs = await scriptedRuns();
  await runs.run(["Tried"], { ...A, ending: { passed: false } });
  expect((await runs.run(["Another's"], B)).obsolete).toEqual([]);
  expect((await runs.run(["Mended"], A)).obsolete).toEqual([expect.stringMatching(/^tried\./)]);
});

test("a command is the same wherever its checkout and its tools are", () => {
  expect(originOf(["/opt/bin/node", join(process.cwd(), "app.js")])).toBe(originOf(["node", "./app.js"]));
});

test("a replay by another command leaves the checkout clean", async () => {
  const runs = await scriptedRuns();
  await runs.run(CHAT);
  const before = everythingIn(runs.dir);
  await new Promise((resolve) => setTimeout(resolve, 20));
  await runs.run(CHAT, A);
  await runs.run(["One"], B);
  expect(everythingIn(runs.dir)).toBe(before);
});

test("two tests of one file that share a name keep their recordings, even when one runs alone", async () => {
  const runs = await scriptedRuns();
  await runs.run(["First"], A);
  await runs.run(["Second"], { ...A, ending: { passed: true, partial: true } });
  expect((await runs.run(["Second"], A)).obsolete).toEqual([]);
  expect((await runs.run(["First"], A)).obsolete).toEqual([]);
});

test("prune spares a reverted prompt that only strict has run since, until the other passes again", async () => {
  const runs = await scriptedRuns();
  const { answers } = await runs.run(CHAT);
  await runs.run(["Tried"]);
  const before = sessionIn(runs);
  await runs.run(CHAT, STRICT);
  await runs.prune();
  expect(sessionIn(runs)).toBe(before);
  expect((await runs.run(CHAT, STRICT)).answers).toEqual(answers);

  await runs.run(["Tried"]);
  await runs.prune();
  expect(recordingsIn(runs.dir)).toHaveLength(1);
});

const SECRET = "plum-tree-ledger-77";

test.for([
  ["rekey", (runs) => runs.rekey({ secrets: [SECRET] })],
  ["the next recording", (runs) => runs.run([`Code ${SECRET}`, "Two"], UPDATE)],
])("a secret that is declared later is out of the trash after %s", async ([, clean]) => {
  const runs = await scriptedRuns();
  await runs.run([`Code ${SECRET}`]);
  await runs.run([`Another code ${SECRET}`], UPDATE);
  expect(trashIn(runs)).toHaveLength(1);
  runs.rules = { secrets: [SECRET] };
  await clean(runs);
  expect(everythingIn(runs.dir)).not.toContain(SECRET);
});

test("rekey takes a secret out of the trash of a session that is gone", async () => {
  const runs = await scriptedRuns();
  await runs.run([`Code ${SECRET}`]);
  await runs.run(["Other"], UPDATE);
  rmSync(join(runs.dir, "s"), { recursive: true });
  await runs.rekey({ secrets: [SECRET] });
  expect(everythingIn(runs.dir)).toBe(".trash/.gitignore\n*\n");
});

test("an answer that holds a secret declared later does not come back", async () => {
  const runs = await scriptedRuns();
  await runs.run(["One"]);
  await runs.run(["Other"], UPDATE);
  runs.rules = { secrets: [/Answer 1/] };
  expect((await runs.run(["One"])).paid).toBe(1);
  expect(everythingIn(runs.dir)).not.toContain("Answer 1");
});

test("the trash drops what is old, and the oldest of what is too much", async () => {
  const runs = await scriptedRuns();
  await runs.run(["Ancient", "Older", "Large"]);
  await runs.run(["Other"], UPDATE);
  const age = (slug, days) => {
    const { path } = trashIn(runs).find(({ file }) => file.startsWith(slug));
    if (slug === "large") truncateSync(path, MAX_TRASH_BYTES);
    const time = new Date(Date.now() - days * 86_400_000);
    utimesSync(path, time, time);
  };
  age("ancient", 31);
  await runs.run(["Other"]);
  expect(trashIn(runs)).toHaveLength(2);
  age("older", 2);
  age("large", 1);
  await runs.run(["Other"]);
  expect(trashIn(runs).map(({ file }) => file)).toEqual([expect.stringMatching(/^large\./)]);
});
