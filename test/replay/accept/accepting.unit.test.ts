import { cpSync } from "node:fs";
import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { API_KEY, everythingIn } from "../../support/setting.ts";
import { answerIn, connect } from "../../support/state.ts";
import { statefulUpstream } from "../../support/upstreams/stateful-upstream.ts";
import { asks, outcomesOf, REQUESTS, suite, textsOf } from "./app.ts";

const [TYPO, FIXED] = [{ instructions: "Be breif." }, { instructions: "Be brief." }];

describe.each(Object.keys(REQUESTS))("%s", (dialect) => {
  test.each([undefined, true])(
    "an edited prompt keeps its answer, and then replays (stream: %s)",
    async (stream) => {
      const { run, live, marks, files } = await suite();
      const app =
        (fields) =>
        ({ post }) =>
          post(REQUESTS[dialect]({ ...fields, stream }));
      const recorded = await run("auto", app(TYPO));
      const [oldFile] = Object.keys(files());

      const missed = await run("strict", app(FIXED));
      expect(missed.problems).toMatchObject([
        { acceptable: true, message: expect.stringContaining("--mode accept") },
      ]);
      expect(Object.keys(files())).toEqual([oldFile]);

      const accepted = await run("accept", app(FIXED));
      expect(accepted.result).toEqual({ outcome: "accepted", text: recorded.result.text });
      expect(accepted.counts).toMatchObject({ accepted: 1, replayed: 0, replayedAccepted: 0 });
      expect(marks()).toEqual([{ from: oldFile.split(".").at(-2), changed: ["instructions"] }]);
      expect((await run("strict", app(FIXED))).result).toEqual({
        outcome: "replayed",
        text: recorded.result.text,
      });
      expect(live.requests).toHaveLength(1);
    },
  );
});

test("accepting twice unites the changes, and going back gives the very file that was recorded", async () => {
  const { run, marks, files } = await suite();
  await run("auto", asks(TYPO));
  const original = files();
  await run("accept", asks(FIXED));
  const [{ from }] = marks();
  await run("accept", asks({ ...FIXED, temperature: 0, tools: [{ type: "function", name: "refund" }] }));
  expect(marks()).toEqual([{ from, changed: ["instructions", "temperature", "tools.refund"] }]);
  const { counts } = await run("accept", asks(TYPO));
  expect(counts).toMatchObject({ accepted: 0, replayed: 1, replayedAccepted: 0 });
  expect(files()).toEqual(original);
});

test("another host or routing header is set-up, and the mark stays until both are back", async () => {
  const { run, marks, files } = await suite();
  const app =
    (fields, provider) =>
    ({ ask }) =>
      ask(fields, { "x-portkey-provider": provider });
  const elsewhere = { settings: { upstream: "http://127.0.0.2:9/v1" } };
  await run("auto", app(TYPO, "a"));
  expect(outcomesOf(await run("accept", app(TYPO, "b"), elsewhere))).toEqual(["accepted"]);
  expect(marks()).toMatchObject([{ changed: ["headers.x-portkey-provider", "host"] }]);
  expect(outcomesOf(await run("strict", app(TYPO, "b"), elsewhere))).toEqual(["replayed"]);
  await run("accept", app(TYPO, "b"));
  expect(marks()).toEqual([expect.objectContaining({ from: expect.any(String) })]);
  await run("accept", app(TYPO, "a"));
  expect(marks()).toEqual([undefined]);
  expect(Object.keys(files())).toHaveLength(1);
});

test("an SDK's new spelling of the history is accepted", async () => {
  const { run, marks } = await suite();
  const history = (call, said) => ({
    input: [
      { role: "user", content: "Hi" },
      { role: "assistant", ...said },
      { type: "function_call", call_id: "c", name: "f", ...call },
      { type: "function_call_output", call_id: "c", output: "1" },
    ],
  });
  await run("auto", asks(history({ arguments: '{"a": 1}' }, { content: "Well" })));
  const content = [{ type: "output_text", text: "Well", annotations: [] }];
  const respelled = history(
    { id: "fc_1", status: "completed", arguments: '{"a":1}' },
    { id: "msg_1", content },
  );
  expect(outcomesOf(await run("accept", asks(respelled)))).toEqual(["accepted"]);
  expect(marks()).toMatchObject([{ changed: ["spelling"] }]);
});

test("the nearest set-up wins, whatever the order of the calls", async () => {
  const { run } = await suite();
  const agents = (end) =>
    ["English to French", "French to English"].map((way) => ({ instructions: `Go from ${way}${end}` }));
  const recorded = await run("auto", asks(...agents(".")));
  const accepted = await run("accept", asks(...agents(", please.").reverse()));
  expect(textsOf(accepted)).toEqual(textsOf(recorded).reverse());
});

test.each(["next", "cycle"])(
  "takes keep their order, also after a run that failed halfway (repeat: %s)",
  async (repeat) => {
    const { run, files } = await suite();
    const recorded = await run("auto", asks(TYPO, TYPO, TYPO));
    await run("accept", asks(FIXED), { passed: false });
    expect(Object.keys(files())).toHaveLength(4);
    const accepted = await run("accept", asks(FIXED, FIXED, FIXED), { repeat });
    expect(outcomesOf(accepted)).toEqual(["replayed", "accepted", "accepted"]);
    expect(textsOf(accepted)).toEqual(textsOf(recorded));
    expect(Object.keys(files())).toHaveLength(3);
  },
);

test("two agents that get the same long edits each keep their own answer", async () => {
  const { run } = await suite();
  const agents = (edit) => asks(...["Agree.", "Object."].map((role) => ({ instructions: role + edit })));
  const recorded = await run("auto", agents(""));
  for (const edit of [
    " Never promise a refund that is not due.",
    " Always answer in the customer's language.",
  ])
    expect(textsOf(await run("accept", agents(edit)))).toEqual(textsOf(recorded));
});

test("identical calls at once each get a take of their own", async () => {
  const { run } = await suite();
  const app =
    (fields) =>
    ({ ask }) =>
      Promise.all(Array.from({ length: 8 }, () => ask(fields)));
  const recorded = await run("auto", app(TYPO));
  expect(textsOf(await run("accept", app(FIXED))).sort()).toEqual(textsOf(recorded).sort());
});

test("a repeat that was never recorded does not get another agent's answer", async () => {
  const { run } = await suite();
  await run("auto", asks(TYPO, { instructions: "Judge the question, and say whether it is safe." }));
  expect(outcomesOf(await run("accept", asks(FIXED, FIXED)))).toEqual(["accepted", "miss"]);
});

test("a pool keeps the old recording, which another test may need", async () => {
  const { run } = await suite();
  await run("auto", asks(TYPO), { pool: true });
  expect(outcomesOf(await run("accept", asks(FIXED), { pool: true }))).toEqual(["accepted"]);
  expect(outcomesOf(await run("strict", asks(TYPO), { pool: true }))).toEqual(["replayed"]);
});

test("the old recording comes back from the trash when the edit is reverted in auto", async () => {
  const { run, live } = await suite();
  await run("auto", asks(TYPO));
  await run("accept", asks(FIXED));
  expect(outcomesOf(await run("auto", asks(TYPO)))).toEqual(["replayed"]);
  expect(live.requests).toHaveLength(1);
});

test("replies get today's values and secrets, and two machines write the same bytes", async () => {
  const echo = ({ body }) => `Noted: ${body.input[0].content}`;
  const rules = { variables: { date: "date" } };
  const machines = [await suite(echo, rules), await suite(echo, rules)];
  const question = (day) => `Book ${day} with ${API_KEY}`;
  await machines[0].run("auto", asks({ ...TYPO, question: question("2025-01-01") }));
  cpSync(machines[0].dir, machines[1].dir, { recursive: true });

  // The new date in the instructions changes the number of the one in the question.
  const opening = { role: "system", content: "Open since 1999-09-09." };
  const edited = (day) => asks({ input: [opening, { role: "user", content: question(day) }] });
  for (const [index, { run }] of machines.entries()) {
    const day = `2026-02-0${index + 1}`;
    expect(textsOf(await run("accept", edited(day)))[0]).toContain(`Noted: ${question(day)}`);
    expect(textsOf(await run("strict", edited("2027-03-03")))[0]).toContain(
      `Noted: ${question("2027-03-03")}`,
    );
  }
  expect(machines[0].files()).toEqual(machines[1].files());
  expect(everythingIn(machines[0].dir)).not.toContain(API_KEY);
});

test('with ignore: ["stream"], a plain answer is accepted for a streamed call', async () => {
  const { run } = await suite(undefined, { ignore: ["stream"] });
  await run("auto", asks(TYPO));
  const accepted = await run("accept", asks({ ...FIXED, stream: true }));
  expect(accepted.result).toEqual([
    { outcome: "accepted", text: expect.stringContaining("response.completed") },
  ]);
  expect((await run("strict", asks({ ...FIXED, stream: true }))).problems).toEqual([]);
});

const converse =
  (link) =>
  (instructions, questions) =>
  async ({ url }) => {
    const openai = new OpenAI({ baseURL: url, apiKey: API_KEY, maxRetries: 0 });
    const conversation = link === "conversation" ? (await openai.conversations.create({})).id : undefined;
    const replies = [];
    for (const input of questions) {
      const previous_response_id = conversation ? undefined : replies.at(-1)?.id;
      const body = { model: "gpt-5", instructions, input, conversation, previous_response_id };
      replies.push(
        await openai.responses.create(body).catch(() => ({ id: "resp_none", output_text: "miss" })),
      );
    }
    return replies.map(({ output_text }) => output_text);
  };

test.each(["previous_response_id", "conversation"])("the history behind a %s is dialogue", async (link) => {
  const { run, files } = await suite(undefined, {}, await statefulUpstream());
  const app = converse(link);
  const { result } = await run("auto", app("Be breif.", ["A", "B", "C"]));
  const count = Object.keys(files()).length;
  expect((await run("accept", app("Be brief.", ["B", "C"]))).result).toEqual(["miss", "miss"]);
  expect((await run("accept", app("Be brief.", ["A", "B", "C"]))).result).toEqual(result);
  expect((await run("strict", app("Be brief.", ["A", "B", "C"]))).result).toEqual(result);
  expect(Object.keys(files())).toHaveLength(count);
});

test("workers that open identical conversations in another order keep their own answers", async () => {
  const { run } = await suite(undefined, {}, await statefulUpstream());
  const app = (instructions, questions) => async (tools) => {
    const answers = {};
    const openai = new OpenAI({ baseURL: tools.url, apiKey: API_KEY, maxRetries: 0 });
    const opened = [await openai.conversations.create({}), await openai.conversations.create({})];
    for (const [index, input] of questions.entries()) {
      const body = { model: "gpt-5", instructions, input, conversation: opened[index].id };
      answers[input] = (await openai.responses.create(body)).output_text;
    }
    return answers;
  };
  const { result } = await run("auto", app("Be breif.", ["A", "B"]));
  expect((await run("accept", app("Be brief.", ["B", "A"]))).result).toEqual(result);
  expect((await run("strict", app("Be brief.", ["B", "A"]))).result).toEqual(result);
});

test("the turns of a WebSocket are accepted", async () => {
  const { run } = await suite(undefined, {}, await statefulUpstream());
  const app =
    (instructions) =>
    async ({ url }) => {
      const socket = await connect(url);
      const first = await socket.turn({ model: "gpt-5", instructions, input: "A" });
      const previous_response_id = first.at(-1).response.id;
      const second = await socket.turn({ model: "gpt-5", instructions, input: "B", previous_response_id });
      return [first, second].map(answerIn);
    };
  const { result } = await run("auto", app("Be breif."));
  expect(await run("accept", app("Be brief."))).toMatchObject({ result, counts: { accepted: 2 } });
  expect(await run("strict", app("Be brief."))).toMatchObject({ result, counts: { replayed: 2 } });
});
