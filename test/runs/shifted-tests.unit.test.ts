import { cpSync, existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { pairRenamed } from "../../src/runs/renames/titles.ts";
import { sessionFolder } from "../../src/store/names.ts";
import { TestFileTexts } from "../../src/store/owners.ts";
import { scriptedSuite } from "../support/in-process/scripted-suite.ts";
import { everythingIn, recordingsIn, temporaryDir, writeFiles } from "../support/setting.ts";

const alike = (topic) => ["Hello", `tool ${topic}`, `Then ${topic}`];
const apart = (topic) => [`About ${topic}`, `tool ${topic}`, "And then?"];
const inFile = (tests) => ({ "a.test.js": tests });
const cases = (...topics) =>
  inFile(Object.fromEntries(topics.map((topic, at) => [`case${at}`, apart(topic)])));

test.for([/./, /granted/])(
  "renamed tests that begin alike keep their own answers (%s first)",
  async (only) => {
    const suite = await scriptedSuite();
    const { answers } = await suite.run(inFile({ "refund denied": alike(1), "refund allowed": alike(2) }));
    const files = inFile({ parses: [], "refund not allowed": alike(1), "refund granted": alike(2) });
    expect((await suite.run(files, { only })).paid).toBe(0);
    const after = await suite.run(files);
    expect(after).toMatchObject({ paid: 0, leftovers: [] });
    expect(after.answers["refund not allowed"]).toEqual(answers["refund denied"]);
    expect(after.answers["refund granted"]).toEqual(answers["refund allowed"]);
  },
);

test("titles that leave no doubt count for more than the tests' order", () => {
  const pairs = pairRenamed(["refund denied", "refund allowed"], ["refund is allowed", "refund is denied"]);
  expect(pairs.get("refund is denied")).toBe("refund denied");
});

test("tests that were renamed and swapped run no tool again, and lose no recording", async () => {
  const suite = await scriptedSuite();
  const { answers } = await suite.run(inFile({ a: alike(1), b: alike(2) }));
  const after = await suite.run(inFile({ x: alike(2), y: alike(1) }));
  expect([after.answers.x[1], after.answers.y[1]]).toEqual([answers.b[1], answers.a[1]]);
  for (const old of ["a", "b"]) expect(recordingsIn(join(suite.dir, "a.test.js", old))).toHaveLength(3);
});

test.for(["auto", "accept"])(
  "%s finds the turns that another branch added under its own title",
  async (mode) => {
    const suite = await scriptedSuite();
    await suite.run(inFile({ uno: ["Hello"] }));
    const [folder, saved] = [join(suite.dir, "a.test.js/uno"), temporaryDir()];
    cpSync(folder, saved, { recursive: true });
    const { answers } = await suite.run(inFile({ first: alike(1) }));
    cpSync(saved, folder, { recursive: true });

    const files = inFile({ uno: alike(1) });
    const expected = { paid: 0, problems: [], answers: { uno: answers.first }, sessions: ["a.test.js/uno"] };
    expect(await suite.run(files, { mode })).toMatchObject(expected);
    expect(await suite.run(files, { mode: "strict" })).toMatchObject(expected);
  },
);

test.for([
  ["a deleted case", cases("y", "z"), 0, false],
  ["an inserted case", cases("w", "x", "y", "z"), 3, false],
  ["an inserted case, with pruning", cases("w", "x", "y", "z"), 3, true],
])("recordings follow the numbers that shift after %s", async ([, files, paid, prune]) => {
  const suite = await scriptedSuite();
  const before = await suite.run(cases("x", "y", "z"), { generated: true });
  const after = await suite.run(files, { generated: true, prune });
  expect(after).toMatchObject({ paid, problems: [] });
  expect(Object.values(after.answers).slice(-2)).toEqual(Object.values(before.answers).slice(-2));
  expect((await suite.run(files, { generated: true, mode: "strict" })).answers).toEqual(after.answers);
});

test("recordings follow a test whose title another has taken", async () => {
  const suite = await scriptedSuite();
  const { answers } = await suite.run(inFile({ one: apart(1), two: apart(2) }));
  const after = await suite.run(inFile({ uno: apart(1), one: apart(2) }));
  expect(after).toMatchObject({ paid: 0, answers: { uno: answers.one, one: answers.two } });
});

test("a case that is added gets nothing from one that makes the same calls", async () => {
  const suite = await scriptedSuite();
  await suite.run(cases("x", "y"));
  expect((await suite.run(cases("x", "y", "x"))).paid).toBe(3);
});

test("a test that gains a tool call does not get the result of an unrelated, deleted test", async () => {
  const suite = await scriptedSuite();
  await suite.run(inFile({ stays: ["Hello"], goes: ["Empty the account", "tool"] }));
  expect((await suite.run(inFile({ stays: ["Hello", "tool"] }))).paid).toBe(1);
});

test("after a shift, deleting a folder still records it again", async () => {
  const suite = await scriptedSuite();
  await suite.run(cases("x", "y", "z"));
  await suite.run(cases("y", "z"));
  rmSync(join(suite.dir, "a.test.js/case0"), { recursive: true });
  expect((await suite.run(cases("y", "z"))).paid).toBe(3);
});

test("a recording that the user deleted is made anew, though a deleted test has the same call", async () => {
  const suite = await scriptedSuite();
  const { answers } = await suite.run(inFile({ stays: ["Hello", "tool"], goes: ["Hello", "tool"] }));
  const { used } = JSON.parse(readFileSync(join(suite.dir, "a.test.js/stays/session.json"), "utf8"));
  rmSync(join(suite.dir, "a.test.js/stays", used[1]));
  const after = await suite.run(inFile({ stays: ["Hello", "tool"] }));
  expect(after).toMatchObject({ paid: 1, answers: { stays: [answers.stays[0], "Found 5"] } });
});

test.for([
  ['def store(): return ask("Open the shop now")', false],
  ["def shop(): pass", true],
  ["def test_one(\n  client,\n  shop: Shop,\n): pass", true],
  ['@pytest.mark.usefixtures("shop")', true],
])("a word in a prompt does not keep a renamed fixture alive: %s", ([code, isAlive]) => {
  const dir = temporaryDir();
  writeFiles(dir, { "test_a.py": code });
  expect(new TestFileTexts().spells(join(dir, "test_a.py"), "test_a.py/(fixtures)/shop")).toBe(isAlive);
});

test.for(["auto", "accept"])(
  "a folder that was moved to a name with capitals is found by strict and %s",
  async (mode) => {
    const suite = await scriptedSuite();
    const tests = { plain: alike(1), "shop/refunds": alike(2), "The Shop/Cancels it": alike(3) };
    const { answers } = await suite.run(inFile(tests));
    renameSync(join(suite.dir, "a.test.js"), join(suite.dir, "Zed.test.js"));
    const [files, before] = [{ "Zed.test.js": tests }, everythingIn(suite.dir)];

    expect(await suite.run(files, { mode: "strict" })).toMatchObject({ answers, problems: [] });
    expect(everythingIn(suite.dir)).toBe(before);
    expect(await suite.run(files, { mode })).toMatchObject({ answers, paid: 0, problems: [] });
    expect(existsSync(join(suite.dir, "Zed.test.js"))).toBe(false);
    expect(recordingsIn(join(suite.dir, sessionFolder("Zed.test.js/plain")))).toHaveLength(3);
  },
);
