// Several agents get the same message, so their recordings have one dialogue.
import { expect, test } from "vitest";
import { asks, outcomesOf, suite, textsOf } from "./app.ts";

const agents = (...prompts) => asks(...prompts.map((instructions) => ({ instructions })));
const PREAMBLE = "You work for the Acme shop. Be polite. ";
const [WRITER, GUARD] = [`${PREAMBLE}Reply to the customer.`, "Say SAFE or UNSAFE."];

test.each([
  [
    "the next agent's preamble",
    ["Classify the intent.", WRITER],
    [`${PREAMBLE}Classify the intent.`, WRITER],
  ],
  [
    "the last agent's preamble",
    [WRITER, "Classify the intent."],
    [WRITER, `${PREAMBLE}Classify the intent.`],
  ],
  [
    "a sentence that the other loses",
    ["Classify.", "Write a reply. You work for Acme shop and are polite."],
    [
      "Classify the message below. Reply with one word only. You work for Acme shop and are polite.",
      "Write a reply.",
    ],
  ],
])("an agent that gains %s keeps its own answer", async (_, before, after) => {
  const { run, files } = await suite();
  const recorded = await run("auto", agents(...before));
  const accepted = await run("accept", agents(...after));
  expect(textsOf(accepted)).toEqual(textsOf(recorded));
  expect(accepted).toMatchObject({ problems: [], obsolete: [] });
  expect(Object.keys(files())).toHaveLength(2);
});

test("agents that differ in one word keep their answers in any order", async () => {
  const { run } = await suite();
  const prompts = (end) => ["lawyer", "doctor", "poet"].map((role) => `You are a ${role}. ${end}`);
  const recorded = await run("auto", agents(...prompts("Be breif.")));
  const accepted = await run("accept", agents(...prompts("Be brief.").reverse()));
  expect(textsOf(accepted)).toEqual(textsOf(recorded).reverse());
});

test("a new agent does not get the answer that an earlier call has replayed", async () => {
  const { run, files } = await suite();
  await run("auto", agents("Translate to French."));
  const before = files();
  const accepted = await run("accept", agents("Translate to French.", "Translate to German."));
  expect(outcomesOf(accepted)).toEqual(["replayed", "miss"]);
  expect(accepted.problems[0].message).toContain("belongs to another request");
  expect(files()).toEqual(before);
});

test.each([
  ["is unchanged", WRITER, false],
  ["is unchanged, in a pool", WRITER, true],
  ["has been edited too", `${WRITER} Be brief.`, false],
])("a new agent loses the answer of a later one that %s", async (_, writer, pool) => {
  const { run, files, live } = await suite();
  await run("auto", agents(WRITER), { pool });
  const before = files();
  const { problems, obsolete } = await run("accept", agents(GUARD, writer), { pool });
  expect(problems[0].message).toContain("Two agents must not share an answer");
  expect(obsolete).toEqual([]);
  expect(files()).toEqual(before);
  expect(outcomesOf(await run("auto", agents(GUARD, WRITER), { pool }))).toEqual(["recorded", "replayed"]);
  expect(live.requests).toHaveLength(2);
});

test("the later turns of a conversation that was wrongly accepted go with it", async () => {
  const { run, files } = await suite();
  const input = [
    { role: "user", content: "Hi" },
    { role: "assistant", content: "Answer 1" },
    { role: "user", content: "More" },
  ];
  const turns = (instructions) => [{ instructions }, { instructions, input }];
  await run("auto", asks(...turns(WRITER)));
  const before = files();
  await run("accept", asks(...turns(GUARD), { instructions: WRITER }));
  expect(files()).toEqual(before);
});

test("what a run accepted before it broke off is taken back once the owner shows", async () => {
  const { run, files } = await suite();
  await run("auto", agents(WRITER));
  const before = files();
  await run("accept", agents(GUARD), { passed: false });
  expect((await run("accept", agents(GUARD, WRITER))).problems).toHaveLength(1);
  expect(files()).toEqual(before);
});

test("two new requests do not share one answer, even when they come at once", async () => {
  const { run, marks } = await suite();
  await run("auto", agents("Translate to French."));
  const { problems } = await run("accept", ({ ask }) =>
    Promise.all(["German", "Dutch"].map((to) => ask({ instructions: `Translate to ${to}.` }))),
  );
  expect(problems).not.toEqual([]);
  expect(marks()).toEqual([undefined]);
});

test("tests that shared a recording in a pool may each edit it in their own way", async () => {
  const { run } = await suite();
  for (const prompt of ["Be breif.", "Be breif."]) await run("auto", agents(prompt), { pool: true });
  for (const prompt of ["Be brief.", "Be short."])
    expect(outcomesOf(await run("accept", agents(prompt), { pool: true }))).toEqual(["accepted"]);
});
