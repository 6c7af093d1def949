import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Store } from "../../src/store/store.ts";
import { findMarked } from "../../src/upkeep/prune/removal.ts";
import { filesIn, proxy, temporaryDir } from "../support/setting.ts";
import { chain, converse, lastText, pass } from "../support/state.ts";
import { sendMessage } from "../support/upstreams/providers.ts";
import { statefulUpstream } from "../support/upstreams/stateful-upstream.ts";
import { REQUESTS, suite } from "./accept/app.ts";

const QUESTIONS = ["One?", "Two?", "Three?"];

const contentsOf = (dir) => filesIn(dir).map((file) => [file, readFileSync(join(dir, file), "utf8")]);
const sessionsIn = (dir) => new Store(dir).sessions().map(({ name }) => name);
const outcomes = ({ result }) => result.map(({ outcome }) => outcome);

/** An app that sends its whole history with each question. */
const talk =
  (api, setUp = {}, questions = QUESTIONS) =>
  async ({ post }) => {
    const [replies, history] = [[], []];
    const message = (role, text) =>
      api === "gemini"
        ? { role: role === "user" ? role : "model", parts: [{ text }] }
        : { role, content: text };
    for (const question of questions) {
      const [path, body] = REQUESTS[api]({ instructions: "Be brief.", ...setUp, question });
      (body.input ?? body.messages ?? body.contents).splice(-1, 0, ...history);
      const { outcome, text } = await post([path, body]);
      const answer = /Answer \d+/.exec(text)?.[0] ?? text;
      history.push(message("user", question), message("assistant", answer));
      replies.push({ outcome, answer });
    }
    return replies;
  };

test.each(Object.keys(REQUESTS))(
  "%s: earlier turns replay under another prompt and model, and the fork replays by itself",
  async (api) => {
    const { dir, run, live } = await suite();
    await run("auto", talk(api));
    const original = contentsOf(join(dir, "s"));
    const today = talk(api, { instructions: "Be kind.", model: "other" });

    const forked = await run("auto", today, { liveFrom: 3 });
    expect(forked.result.map(({ answer }) => answer)).toEqual(["Answer 1", "Answer 2", "Answer 4"]);
    expect(forked.fork).toContain('The fork is the session "s.fork-1"');
    expect(forked.fork).toContain("[-brief-]{+kind+}");
    expect(forked.fork).toMatch(/turn 3, asked "Three\?":\n.*text.*Answer 3.*Answer 4/s);
    expect(contentsOf(join(dir, "s"))).toEqual(original);

    const again = await run("strict", today, { session: "s.fork-1" });
    expect(outcomes(again)).toEqual(["replayed", "replayed", "replayed"]);
    expect(again.obsolete).toEqual([]);
    expect(live.requests).toHaveLength(4);
  },
);

test("a turn that would match goes live, and a second fork leaves the first alone, even after a failed run", async () => {
  const { dir, run } = await suite();
  await run("auto", talk("chat"));
  const first = await run("auto", talk("chat"), { liveFrom: 2, passed: false });
  expect(outcomes(first)).toEqual(["replayed", "recorded", "recorded"]);
  const before = contentsOf(dir);

  expect(outcomes(await run("record", talk("chat"), { liveFrom: 1 }))).toEqual(Array(3).fill("recorded"));
  expect(contentsOf(dir)).toEqual(expect.arrayContaining(before));
  expect(sessionsIn(dir)).toEqual(["s", "s.fork-1", "s.fork-2"]);
  expect(findMarked(new Store(dir)).removals).toEqual([]);
  expect((await run("strict", talk("chat"), { session: "s.fork-1" })).result.at(-1).answer).toBe("Answer 5");
});

test("an earlier turn that cannot replay is a miss, and costs nothing", async () => {
  const { dir, run, live } = await suite();
  await run("auto", talk("chat"));
  const { problems } = await run("auto", talk("chat", {}, ["Uno?"]), { liveFrom: 2 });
  expect(problems).toMatchObject([{ code: "miss", message: expect.stringContaining("Lower liveFrom") }]);
  expect(problems[0].message).toContain('session "s"');
  expect(problems[0].message).not.toContain("fork-1");
  expect(live.requests).toHaveLength(3);
  expect(sessionsIn(dir)).toEqual(["s"]);
});

test("a number past the last message sends nothing, keeps nothing, and says so", async () => {
  const { dir, run } = await suite();
  await run("auto", talk("chat"));
  const before = contentsOf(dir);
  const { fork } = await run("auto", talk("chat", { instructions: "Be kind." }), { liveFrom: 4 });
  expect(fork).toContain("liveFrom is 4, and its longest conversation had 3 user messages");
  expect(contentsOf(dir)).toEqual(before);
});

test("each conversation forks at its own message, and a helper's call after the fork goes live", async () => {
  const { run } = await suite();
  const app = async (client) => [
    ...(await talk("chat", {}, ["A1", "A2"])(client)),
    ...(await talk("chat", {}, ["Sum it up."])(client)),
    ...(await talk("chat", {}, ["B1", "B2"])(client)),
  ];
  await run("auto", app);
  expect(outcomes(await run("auto", app, { liveFrom: 2 }))).toEqual([
    "replayed",
    "recorded",
    "recorded",
    "replayed",
    "recorded",
  ]);
});

describe("with tools", () => {
  const callsTool = (call) => {
    const isResult = Array.isArray(call.body.messages.at(-1).content);
    const use = { type: "tool_use", id: `toolu_${call.number}`, name: "lookup", input: { order: 41 } };
    sendMessage(call, [isResult ? { type: "text", text: "Done." } : use]);
  };
  const agent =
    (ran, questions = ["One?", "Two?"]) =>
    async ({ post }) => {
      const messages = [];
      const ask = async (content) => {
        messages.push({ role: "user", content });
        const { text } = await post(REQUESTS.anthropic({ messages }));
        messages.push({ role: "assistant", content: JSON.parse(text).content });
        return messages.at(-1).content[0];
      };
      for (const question of questions) {
        const { id, name, input } = await ask(question);
        const begun = JSON.parse((await post(["/_respool/tools/begin", { name, input }])).text);
        const output = begun.action === "run" ? `Found ${ran.push(question)}` : begun.output;
        if (begun.action === "run") await post(["/_respool/tools/end", { ticket: begun.ticket, output }]);
        await ask([{ type: "tool_result", tool_use_id: id, content: output }]);
      }
    };

  test("a result is no user message, and only the tools after the fork run", async () => {
    const { run } = await suite(callsTool);
    const ran = [];
    await run("auto", agent(ran));
    const { counts } = await run("auto", agent(ran), { liveFrom: 2 });
    expect(ran).toEqual(["One?", "Two?", "Two?"]);
    expect(counts).toMatchObject({ replayed: 3, recorded: 3, missed: 0 });
    expect((await run("strict", agent(ran), { session: "s.fork-1" })).counts.replayed).toBe(6);
  });

  test("the earlier tools of a second conversation do not run", async () => {
    const { run } = await suite(callsTool);
    const ran = [];
    const app = async (client) => {
      await agent(ran, ["A1", "A2"])(client);
      await agent(ran, ["B1", "B2"])(client);
    };
    await run("auto", app);
    expect((await run("auto", app, { liveFrom: 2 })).problems).toEqual([]);
    expect(ran.slice(4)).toEqual(["A2", "B2"]);
  });

  test("a strict tool mode holds after the fork too", async () => {
    const { run } = await suite(callsTool);
    const ran = [];
    await run("auto", agent(ran));
    const { counts } = await run("auto", agent(ran), { liveFrom: 2, toolMode: "strict" });
    expect(ran).toHaveLength(2);
    expect(counts).toMatchObject({ recorded: 2, missed: 0 });
  });
});

test.each([
  ["previous_response_id", chain],
  ["a conversation's id", converse],
])("messages are counted through %s, and the live turn is sent with its history", async (_, link) => {
  const [live, dir] = [await statefulUpstream(), temporaryDir()];
  const options = { dir, upstream: live.url, session: "s" };
  const app = async (openai) => [
    ...(await link(["A1", "A2", "A3"])(openai)),
    ...(await link(QUESTIONS)(openai)),
  ];
  const original = await pass(options, app);
  const sent = live.requests.length;

  const forked = await pass({ ...options, liveFrom: 3 }, app);
  expect(lastText(forked)).toBe(lastText(original));
  const bodies = live.requests.slice(sent).map(({ body }) => body);
  expect(bodies.map(({ input }) => input.length)).toEqual([5, 5]);
  expect(bodies.flatMap((body) => body.previous_response_id ?? body.conversation ?? [])).toEqual([]);
  expect(forked.logs.join("\n")).toContain("It has the same answers.");
  expect(lastText(await pass({ dir, session: "s.fork-1" }, app))).toBe(lastText(original));
});

test("the budget holds for the live part", async () => {
  const { run, live } = await suite();
  const app = talk("chat", { model: "gpt-5" });
  await run("auto", app);
  const { problems } = await run("auto", app, { liveFrom: 2, settings: { maxCostUsd: 1e-9 } });
  expect(problems[0].message).toContain("maxCostUsd");
  expect(live.requests.length).toBeLessThan(5);
});

test.each(["strict", "accept", "off", "capture"])("the mode %s refuses liveFrom", async (mode) => {
  const refusal = `which the mode ${mode} does not allow`;
  await expect(proxy({ dir: temporaryDir(), mode, liveFrom: 2 })).rejects.toThrow(refusal);
  await expect((await suite()).run(mode, talk("chat"), { liveFrom: 2 })).rejects.toThrow(refusal);
});

test.each([0, -1, 1.5, "two"])("liveFrom %s is refused", async (liveFrom) => {
  await expect(proxy({ dir: temporaryDir(), liveFrom })).rejects.toThrow("counting from 1");
});
