import OpenAI from "openai";
import { expect, onTestFinished, test } from "vitest";
import { resolveSettings } from "../../src/config/settings.ts";
import { startServer } from "../../src/server/server.ts";
import { summarizeSuite } from "../../src/server/suite.ts";
import { API_KEY, temporaryDir, upstream } from "../support/setting.ts";

const REMEDIES = { record: "run: record-it", accept: "run: accept-it", noun: "test" };
const prompt = (word, name) => `You answer for ${name}. Be ${word} with every customer.`;

async function started(options, hooks = { summarizes: true }) {
  const server = await startServer(await resolveSettings({ config: false, ...options }), hooks);
  onTestFinished(() => server.close({}));
  /** Runs one test of several turns, and gives the message of its failure. */
  const runTest = async (
    name,
    word,
    { turns = 3, model = "gpt-4.1", question = `I am ${name}`, ...runOptions } = {},
  ) => {
    const run = server.engine.open({ session: name, suite: "pass", ...runOptions });
    const openai = new OpenAI({ baseURL: server.url.replace(/v1$/, `r/${run.id}/v1`), apiKey: API_KEY });
    const messages = [{ role: "system", content: prompt(word, name) }];
    let failure: string | undefined;
    try {
      for (let turn = 0; turn < turns; turn++) {
        messages.push({ role: "user", content: `${question}, turn ${turn}` });
        const { choices } = await openai.chat.completions.create({ model, messages });
        messages.push({ role: "assistant", content: choices[0].message.content });
      }
    } catch (error) {
      failure = error.message;
    }
    await server.engine.finish(run, { passed: !failure });
    return failure;
  };
  const summary = () => server.engine.journal.misses.describe(REMEDIES).join("\n");
  return { ...server, runTest, summary };
}

async function recorded(names, options) {
  const [dir, provider] = [temporaryDir(), await upstream()];
  const { runTest } = await started({ dir, mode: "auto", upstream: provider.url });
  for (const name of names) await runTest(name, "polte", options);
  return { dir, provider, strict: { dir, mode: "strict", upstream: provider.url } };
}

test("an edit that tests share is told once, and its cost has the turns that they never reached", async () => {
  const { strict } = await recorded(["ann", "bob", "cy"]);
  const { runTest, summary } = await started(strict);
  expect(await runTest("ann", "polite")).toContain("polte");
  const second = await runTest("bob", "polite");
  expect(second).toContain('messages[0].content changed, in the same way as in session "ann"');
  expect(second).not.toContain("polte");
  expect(await runTest("cy", "polite", { question: "Who am I" })).toContain("Who am I");

  expect(summary().match(/polte/g)).toHaveLength(1);
  expect(summary()).toContain("3 tests missed with this difference at messages[0].content.");
  expect(summary()).toContain("Who am I");
  expect(summary()).toMatch(
    /3 calls missed in 3 tests. Recording would take about 9 calls \(\$0\.\d+, \d+ tokens\)/,
  );
  expect(summary()).toContain("To record them, run: record-it");
  // The third test asks another question, which no recording has answered.
  expect(summary()).toContain("To keep the recorded answers of 2 tests at no cost, run: accept-it");
});

test("misses are counted beyond the hundred problems that a journal keeps, and a new test cannot be accepted", async () => {
  const { runTest, summary } = await started({ dir: temporaryDir(), mode: "strict" });
  for (let number = 0; number < 105; number++) await runTest(`test ${number}`, "polite");
  expect(summary()).toContain("105 tests missed with this cause.");
  expect(summary()).toContain("at least 105 calls");
  expect(summary()).not.toContain("accept-it");
});

test("in a shared session the cost leaves out the conversations of other tests", async () => {
  const pool = { session: "shared", pool: true };
  const { strict } = await recorded(["ann", "bob"], pool);
  const { runTest, summary } = await started(strict);
  await runTest("ann", "polite", pool);
  expect(summary()).toContain("about 3 calls");
});

test("a lasting proxy sums up each suite apart, and gives a caller with no suite the whole difference", async () => {
  const { strict } = await recorded(["ann", "bob"]);
  const { runTest, engine } = await started(strict, {});
  await runTest("ann", "polite");
  expect(await runTest("bob", "polite")).not.toContain("polte");
  expect(await runTest("bob", "polite", { suite: "another" })).toContain("polte");
  expect(await runTest("bob", "polite", { suite: undefined })).toContain("polte");
  expect(summarizeSuite(engine, "pass").join("\n")).toContain("2 calls missed in 2 tests");
});

test("where changes are held, an edited test waits, while a new test and a further turn record", async () => {
  const { dir, provider } = await recorded(["ann"]);
  const { runTest, engine } = await started({ dir, mode: "auto", upstream: provider.url });
  engine.holdsChanges = true;
  expect(await runTest("ann", "polite")).toContain("press u");
  expect(provider.requests).toHaveLength(3);
  expect(await runTest("ann", "polte", { turns: 4 })).toBeUndefined();
  expect(await runTest("bob", "polite")).toBeUndefined();
  expect(provider.requests).toHaveLength(7);
});

test("after a change of model, recording is priced at the new model's rates", async () => {
  const estimate = async (recordedWith) => {
    const { strict } = await recorded(["ann"], { model: recordedWith });
    const { runTest, summary } = await started(strict);
    await runTest("ann", "polite", { model: "gpt-4.1" });
    return /would take about 3 calls \((\$[\d.]+)/.exec(summary())[1];
  };

  expect(await estimate("gpt-4.1-nano")).toBe(await estimate("gpt-4.1"));
});
