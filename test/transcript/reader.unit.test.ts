import { hash } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { eachRow } from "../../src/evals/rows/to-evaluation-rows.ts";
import { Secrets } from "../../src/redaction/secrets.ts";
import { openRedacted } from "../../src/transcript/open-redacted.ts";
import { readSession } from "../../src/transcript/reader.ts";
import { blocksOf } from "../../src/viewer/blocks.ts";
import { assistant, exchange, resultOf, toolRun, turn, user } from "../support/entries.ts";
import { cassetteEntries } from "../support/real-traffic/cassette-session.ts";
import { loadAllCassettes, loadCassettes, trafficDir } from "../support/real-traffic/traffic.ts";
import { calls, says } from "../support/replies.ts";
import { temporaryDir } from "../support/setting.ts";
import { scriptedSession } from "../viewer/recorded.ts";

/** A session in memory, with its entries in this order. `reads` lists the places of those that were read. */
function storeOf(entries) {
  const files = entries.map((_, place) => `call.${String(place).padStart(20, "0")}.json`);
  const texts = entries.map(({ recording }) => JSON.stringify(recording));
  const reads = [];
  return {
    name: "test",
    reads,
    allFiles: () => files,
    stamp: () => "1",
    readManifest: () => ({ used: files }),
    read(file) {
      reads.push(Number(file.slice(5, 25)));
      return JSON.parse(texts[reads.at(-1)]);
    },
  };
}

const inGroups = (store) => readSession(store, { large: 1 });

async function expectSameAsWhole(entries, shorten = (value) => value) {
  const store = storeOf(entries);
  const whole = await readSession(store, { large: Infinity });
  const streamed = await inGroups(store);
  const conversations = [...streamed.conversations];
  expect(conversations.map(shorten)).toEqual(whole.conversations.map(shorten));
  expect(streamed.entries.map(({ file }) => file)).toEqual(whole.entries.map(({ file }) => file));
  for (const outputOf of [blocksOf, eachRow])
    expect([...outputOf(await inGroups(store))].map(shorten)).toEqual([...outputOf(whole)].map(shorten));
  return whole;
}

const withoutIds = (item) => (item.role === "assistant" ? assistant(item.content[0].text) : item);

/** How a client sends `item` after `last`, which has the history so far. */
const STYLES = [
  (item) => ({ input: [item] }),
  (item, last) => ({ input: [...last.history, item] }),
  (item, last) => ({ input: [...last.history, item].map(withoutIds) }),
  (item, last) => ({ input: [...last.history.slice(-2), item].map(withoutIds) }),
  (item, last) => ({ input: [...last.history.slice(-1), item] }),
  (item, last) => ({
    input: [...last.history.filter(({ role }) => role === "user")],
    instructions: `${item.content}`,
  }),
  (item, last) => ({ input: [...last.history.map((old) => (old.id ? { id: old.id } : old)), item] }),
  (item, last) => ({ input: [item], previous_response_id: last.id }),
  (item) => ({ input: [item], conversation: "conv_1" }),
];

/** Dialogues that say much the same, fork, fail, run in the background and call tools. */
function trafficOf(choices) {
  const [entries, turns] = [[], []];
  for (const [kind, style, parent, asked, answered] of choices) {
    const last = turns.at(-1 - (parent % (turns.length || 1))) ?? { history: [] };
    const end = last.history.at(-1);
    const item = end?.call_id ? resultOf(end, asked) : user(asked);
    const request = STYLES[style](item, last);
    const answer =
      { call: calls("find", { answered }), handoff: calls("transfer_to_b") }[kind] ?? says(answered);
    const entry = turn(request, answer, kind === "same id" ? { id: "resp_same" } : {});
    const body = entry.recording.request.body;
    if (kind === "tool") entries.push(toolRun("find", { answered }, { output: asked }));
    else if (kind === "failure") entries.push(exchange("POST", "/responses", body, { error: {} }, 500));
    else if (kind === "stored")
      entries.push(exchange("POST", "/conversations", { items: request.input }, { id: `conv_${parent}` }));
    else {
      const queued = exchange("POST", "/responses", body, { ...entry.reply, status: "queued", output: [] });
      const poll = exchange("GET", `/responses/${entry.id}`, undefined, entry.reply);
      entries.push(...({ background: [queued, poll], retrieved: [poll] }[kind] ?? [entry]));
      turns.push({ id: entry.id, history: [...(style ? last.history : []), item, ...entry.output] });
    }
  }
  return entries;
}

test("a session that is read in groups gives what it gives as a whole", async () => {
  const rare = ["handoff", "same id", "failure", "stored", "background", "retrieved"];
  const choice = fc.tuple(
    fc.constantFrom("answer", "answer", "answer", "answer", "call", "call", "tool", "tool", ...rare),
    fc.nat(STYLES.length - 1),
    fc.nat(3),
    fc.constantFrom("Hi", "Why?", "Context. Why?"),
    fc.constantFrom("Yes.", "No.", "Maybe."),
  );
  const moves = fc.array(fc.tuple(fc.nat(), fc.nat()), { maxLength: 3 });
  await fc.assert(
    fc.asyncProperty(
      fc.array(choice, { minLength: 2, maxLength: 16, size: "max" }),
      moves,
      async (choices, moved) => {
        const entries = trafficOf(choices);
        for (const [from, to] of moved)
          entries.splice(to % entries.length, 0, ...entries.splice(from % entries.length, 1));
        await expectSameAsWhole(entries);
      },
    ),
    { seed: 1, numRuns: 150 },
  );
});

test.skipIf(!trafficDir)(
  "so does all real traffic as one session, interleaved",
  { timeout: 300_000 },
  async () => {
    const placed = [];
    for (const [number, cassette] of [...loadAllCassettes(), ...loadCassettes("providers")].entries())
      for (const [index, entry] of (await cassetteEntries(cassette)).entries())
        placed.push({ entry, time: number + index * 7 });
    const entries = placed.sort((a, b) => a.time - b.time).map(({ entry }) => entry);

    const whole = await expectSameAsWhole(entries, (value) => hash("sha1", JSON.stringify(value)));

    expect(whole.conversations.length).toBeGreaterThan(500);
  },
);

test("conversations that overlap, and use the same tool and words, are still read one at a time", async () => {
  const entries = [];
  const dialogues = Array.from({ length: 30 }, (_, number) => {
    const [question, call] = [user(`Order ${number}?`), calls("clock")];
    const history = [question, call, resultOf(call, "noon")];
    return [
      turn({ input: [question] }, call),
      toolRun("clock", {}, { output: "noon" }),
      turn({ input: history }, "Done."),
      turn({ input: [...history, assistant("Done."), user("Thanks")] }, "Bye."),
    ];
  });
  for (let time = 0; time < 34; time++)
    for (const step of [3, 2, 1, 0]) entries.push(...(dialogues[time - step]?.slice(step, step + 1) ?? []));
  const store = storeOf(entries);
  const { conversations } = await inGroups(store);

  const reads = [];
  store.reads.length = 0;
  for (const _ of conversations) reads.push(store.reads.splice(0).length);

  expect(reads).toEqual(Array(30).fill(4));
});

const PASSWORD = "Zq8xK2mW9vLp4Rt7Yb3N";

function withSecretNamedLast() {
  const dir = temporaryDir();
  const script = scriptedSession(dir, "default");
  const history = script.turn({ input: `Ask with ${PASSWORD}` }, "No.");
  script.tool("sign_in", { password: PASSWORD }, { output: "ok" });
  script.turn({ input: [...history.map(withoutIds), user("Zero chance?")] }, "None.");
  return { script, store: openRedacted(dir, new Secrets({}, [])).store.session("default") };
}

test("a secret that only a later recording names is hidden in an earlier group, and splits no conversation", async () => {
  const blocks = [...blocksOf(await inGroups(withSecretNamedLast().store))];

  expect(JSON.stringify(blocks)).toContain("Ask with [redacted]");
  expect(JSON.stringify(blocks.map(({ file: _, ...block }) => block))).not.toContain(PASSWORD);
  expect(blocks.filter(({ kind, number }) => kind === "heading" && number)).toHaveLength(1);
});

test("a file that goes between the two readings is an error, and no shorter conversation", async () => {
  const { script, store } = withSecretNamedLast();
  const { conversations } = await inGroups(store);

  rmSync(join(script.folder, script.files[2]));

  expect(() => [...conversations]).toThrow(/changed while its session was being read/);
});
