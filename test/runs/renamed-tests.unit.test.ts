import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sessionFolder } from "../../src/store/names.ts";
import { scriptedSuite } from "../support/in-process/scripted-suite.ts";
import { everythingIn, recordingsIn } from "../support/setting.ts";
import { sessionsIn } from "../support/vitest-project.ts";

/** Every test begins alike, and then goes its own way. */
const chat = (last) => ["Hello", "tool", `Then ${last}`];
const named = (...titles) => Object.fromEntries(titles.map((title, index) => [title, chat(index)]));
const THREE = named("Shop/refunds an order", "Shop/cancels an order", "Shop/tracks a parcel");
const namesOf = (files) =>
  Object.entries(files)
    .flatMap(([file, tests]) => Object.keys(tests).map((title) => `${file}/${title}`))
    .sort();
const { "Shop/tracks a parcel": moved, ...staying } = THREE;

test.for([
  ["a renamed file", { "b.test.js": THREE }],
  [
    "a renamed suite",
    { "a.test.js": named("Store/refunds an order", "Store/cancels an order", "Store/tracks a parcel") },
  ],
  ["tests that all have new titles", { "a.test.js": named("x", "y", "z") }],
  ["a test moved to a later file", { "a.test.js": staying, "b.test.js": { "tracks a parcel": moved } }],
  ["a test moved to an earlier file, and renamed", { "0.test.js": { parcels: moved }, "a.test.js": staying }],
])("recordings follow %s, and the old folders go", async ([, files]) => {
  const suite = await scriptedSuite();
  const before = await suite.run({ "a.test.js": THREE });
  const after = await suite.run(files);

  expect(after).toMatchObject({ paid: 0, problems: [], leftovers: [], sessions: namesOf(files) });
  expect(Object.values(after.answers).sort()).toEqual(Object.values(before.answers).sort());
  expect(Object.keys(sessionsIn(suite.dir)).sort()).toEqual(namesOf(files));
  expect((await suite.run(files, { mode: "strict" })).answers).toEqual(after.answers);
});

test("a test whose title is generated follows to a file that runs first", async () => {
  const suite = await scriptedSuite();
  await suite.run({ "a.test.js": THREE }, { generated: true });
  const files = { "0.test.js": { "Shop/tracks a parcel": moved }, "a.test.js": staying };
  expect(await suite.run(files, { generated: true })).toMatchObject({ paid: 0, sessions: namesOf(files) });
});

test.for([
  ["its file", { "a.test.js": { copy: chat(0), ...THREE } }, false],
  ["another file", { "0.test.js": { "Shop/refunds an order": chat(0) }, "a.test.js": THREE }, false],
  [
    "another file, with generated titles",
    { "0.test.js": { "Shop/refunds an order": chat(0) }, "a.test.js": THREE },
    true,
  ],
  ["a renamed file", { "b.test.js": { copy: chat(0), ...THREE } }, false],
])("a new test in %s gets nothing from one that still exists", async ([, files, generated]) => {
  const suite = await scriptedSuite();
  await suite.run({ "a.test.js": THREE }, { generated });
  expect(await suite.run(files, { generated })).toMatchObject({ paid: 3, sessions: namesOf(files) });
});

test("a test that makes no call does not keep a session from a renamed one", async () => {
  const suite = await scriptedSuite();
  await suite.run({ "a.test.js": { "The support agent/refunds": chat(0), "The support agent/parses": [] } });
  const files = {
    "a.test.js": { "The support agent/gives money back": chat(0), "The support agent/parses": [] },
  };
  expect((await suite.run(files)).paid).toBe(0);
});

test("a filtered run leaves what the other tests need", async () => {
  const suite = await scriptedSuite();
  const { answers } = await suite.run({ "a.test.js": THREE });
  const files = { "b.test.js": { added: chat("new"), ...THREE } };
  expect((await suite.run(files, { only: /added|parcel/ })).paid).toBe(3);
  expect(await suite.run(files)).toMatchObject({ paid: 0, answers, sessions: namesOf(files) });
});

test("a new test that took a renamed one's session costs that one nothing", async () => {
  const suite = await scriptedSuite();
  const { answers } = await suite.run({ "a.test.js": { old: chat(0) } });
  const files = { "a.test.js": { added: chat("new"), renamed: chat(0) } };
  await suite.run(files, { only: /added/ });
  const after = await suite.run(files);
  expect(after).toMatchObject({ paid: 0, answers: { renamed: answers.old }, sessions: namesOf(files) });
  expect(recordingsIn(suite.dir)).toHaveLength(6);
});

test("the old folder outlasts a failed run, and goes with the next that passes", async () => {
  const suite = await scriptedSuite();
  await suite.run({ "a.test.js": { old: chat(0) } });
  const files = { "a.test.js": { renamed: chat(0) } };
  expect((await suite.run(files, { fails: true })).sessions).toHaveLength(2);
  expect(await suite.run(files)).toMatchObject({ paid: 0, sessions: namesOf(files) });
});

test.for([false, true])("deleting a renamed test's folder records it again (failed: %s)", async (fails) => {
  const suite = await scriptedSuite();
  await suite.run({ "a.test.js": { old: chat(0) } });
  const files = { "a.test.js": { renamed: chat(0) } };
  await suite.run(files, { fails });
  rmSync(join(suite.dir, "a.test.js/renamed"), { recursive: true });
  expect((await suite.run(files)).paid).toBe(3);
});

test("one run in accept takes a rename and an edited prompt together", async () => {
  const suite = await scriptedSuite();
  const { answers } = await suite.run({ "a.test.js": THREE });
  const [files, prompt] = [{ "b.test.js": THREE }, "Be kind."];
  const after = await suite.run(files, { mode: "accept", prompt });
  expect(after).toMatchObject({ answers, paid: 0, problems: [], sessions: namesOf(files) });
  expect(await suite.run(files, { mode: "strict", prompt })).toMatchObject({ answers, problems: [] });
  expect(recordingsIn(suite.dir)).toHaveLength(9);
});

test("strict misses after a rename, and writes nothing", async () => {
  const suite = await scriptedSuite();
  await suite.run({ "a.test.js": THREE });
  const before = everythingIn(suite.dir);
  expect((await suite.run({ "b.test.js": THREE }, { mode: "strict" })).problems).not.toEqual([]);
  expect(everythingIn(suite.dir)).toBe(before);
});

test("a file's folder that was moved by hand replays in strict, and auto mends it", async () => {
  const suite = await scriptedSuite();
  const tests = { ...THREE, plain: chat("plain"), [`A ${"long ".repeat(30)}title`]: chat("long") };
  const { answers } = await suite.run({ "a.test.js": tests });
  renameSync(join(suite.dir, "a.test.js"), join(suite.dir, "better.test.js"));
  const [files, before] = [{ "better.test.js": tests }, everythingIn(suite.dir)];

  expect(await suite.run(files, { mode: "strict" })).toMatchObject({ answers, problems: [] });
  expect(everythingIn(suite.dir)).toBe(before);
  expect(await suite.run(files)).toMatchObject({ answers, paid: 0, sessions: namesOf(files) });
  expect(everythingIn(suite.dir)).not.toContain("a.test.js");
  for (const name of namesOf(files))
    expect(recordingsIn(join(suite.dir, sessionFolder(name)))).toHaveLength(3);
});
