import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { differences } from "../../src/matching/diff.ts";
import { SessionStore, Store } from "../../src/store/store.ts";
import { record } from "../support/cycle.ts";
import { proxy } from "../support/setting.ts";

const tool = (name, parameter = "id") => ({
  type: "function",
  name,
  description: `Does ${name} for a customer`,
  parameters: { type: "object", properties: { [parameter]: { type: "string" } }, required: [parameter] },
});
const said = (content, role = "user") => ({ role, content });
const tools = ["refund", "track", "cancel", "escalate"].map((name) => tool(name));
const input = [said("Hello"), said("How can I help?", "assistant"), said("Refund order 41")];
const turn = { model: "gpt-5", instructions: "You help a lamp shop.", tools, input };

const posting =
  (bodies, options) =>
  async ({ post }) => {
    const messages = [];
    for (const body of bodies) messages.push((await (await post(body, options)).json()).error?.message);
    return messages.at(-1);
  };
const missAmong = async (bodies, body, options) =>
  (await record(posting(bodies, options))).replay(posting([body], options));
const pathsIn = (message) => message.match(/(?<=^ {4})\S.*(?=:$)/gm);
const fillers = (count) =>
  Array.from({ length: count }, (_, at) => ({ model: "gpt-5", input: `Title number ${at}` }));

test.for([
  ["a tool inserted at the front", { tools: [tool("greet"), ...tools] }, ["tools[0] was inserted"]],
  [
    "a message inserted at the front",
    { input: [said("Be kind", "developer"), ...input] },
    ["input[0] was inserted"],
  ],
  ["a tool removed", { tools: tools.toSpliced(1, 1) }, ["tools[1] was removed"]],
  [
    "a renamed parameter, after an inserted tool",
    { tools: [tool("greet", "name"), tool("refund", "order"), ...tools.slice(1)] },
    [
      "tools[0] was inserted",
      ...["properties.order", "properties.id", "required[0]"].map((path) => `tools[1].parameters.${path}`),
    ],
  ],
])(
  "with %s, the agent's turn is nearer than a one-line call, and no path is shifted",
  async ([, change, paths]) => {
    for (const others of [1, 12]) {
      const message = await missAmong([...fillers(others), turn], { ...turn, ...change });
      expect(message).toMatch(/Nearest recording: .*refund-order-41/);
      expect(pathsIn(message)).toEqual(expect.arrayContaining(paths));
      expect(pathsIn(message).filter((path) => /^(tools\[[2-9]|input\[[1-9])/.test(path))).toEqual([]);
    }
  },
);

test("a parameter renamed in every tool still leaves the agent's turn nearest", async () => {
  const renamed = tools.map(({ name }) => tool(name, "order"));
  expect(await missAmong([...fillers(1), turn], { ...turn, tools: renamed })).toMatch(
    /Nearest.*refund-order-41/,
  );
});

test("the differences between two lists account for every entry", () => {
  const list = fc.array(fc.constantFrom("a", "b", "c", "a b", "d"), { maxLength: 8 });
  fc.assert(
    fc.property(list, list, (recorded, received) => {
      const found = [...differences(recorded, received)];
      const values = (side) => found.flatMap((difference) => difference[side] ?? []);
      expect([...recorded, ...values("received")].sort()).toEqual(
        [...received, ...values("recorded")].sort(),
      );
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.for([
  ["Refund it", "Refund\u200b it", "The request has a zero-width space (U+200B)"],
  ["Refund\u00a0it", "Refund it", "The recording has a no-break space (U+00A0)"],
  ["One\nTwo", "One\r\nTwo", "LF in the recording, CRLF in the request"],
  [`${"Be kind.\r\n".repeat(40)}`, `${"Be kind.\n".repeat(40)}`, "CRLF in the recording, LF in the request"],
  ["Refund it", "\ufeffRefund it", "a byte order mark"],
  ["Refund it", "Refund it\n", "white space at the start or the end"],
  ["Caf\u00e9", "Cafe\u0301", "Unicode normalization"],
  ["It's", "It\u2019s", "U+0027 in the recording, U+2019 in the request"],
])("an invisible difference is named in words: %j against %j", async ([was, is, words]) => {
  const message = await missAmong([{ ...turn, instructions: was }], { ...turn, instructions: is });
  expect(message).toContain(words);
  expect(message).not.toMatch(/[\u200b\u00a0\ufeff]/);
});

test("on chat completions, a tool's result that differs gets the hint, and a user's message does not", async () => {
  const chat = (question, result) => ({
    model: "gpt-5",
    messages: [said(question), { role: "tool", tool_call_id: "call_1", content: result }],
  });
  const miss = (body) => missAmong([chat("Hi", "ticket 1")], body, { path: "/chat/completions" });
  expect(await miss(chat("Hi", "ticket 2"))).toContain("replay the tool");
  expect(await miss(chat("Ho", "ticket 1"))).not.toContain("replay the tool");
});

test("after the first miss in a large session, a miss reads only a few recordings", async () => {
  const { dir } = await record(posting([...fillers(60), turn]));
  const strict = await proxy({ dir });
  await posting([{ ...turn, instructions: "New" }])(strict);
  const read = vi.spyOn(SessionStore.prototype, "read");
  onTestFinished(() => read.mockRestore());
  expect(await posting([{ ...turn, instructions: "Newer" }])(strict)).toMatch(/Nearest.*refund-order-41/);
  expect(read.mock.calls.length).toBeLessThanOrEqual(8);
});

test("misses that come together share one walk over the sessions", async () => {
  const { dir } = await record(posting([turn]), { session: "other" });
  const catalog = (await import("../../src/dialects/index.ts")).openCatalog(dir);
  const walk = vi.spyOn(Store.prototype, "walk");
  onTestFinished(() => walk.mockRestore());
  await Promise.all(fillers(50).map(({ input }) => catalog.sessionsWith(input)));
  expect(walk).toHaveBeenCalledTimes(1);
});

test("a hit is served ahead of the misses that came before it", async () => {
  const { dir } = await record(posting([...fillers(5), turn]));
  const { post } = await proxy({ dir });
  const answered = [];
  const send = async (body) => answered.push((await post(body)).status);

  const misses = fillers(40).map(({ input }) => send({ ...turn, input: `Another ${input}` }));
  await Promise.race(misses);
  await Promise.all([send(turn), ...misses]);

  expect(answered.filter((status) => status === 400)).toHaveLength(40);
  expect(answered.indexOf(200)).toBeGreaterThan(0);
  expect(answered.indexOf(200)).toBeLessThan(30);
});

test.for([
  ["3 passed in 0.41s", "3 passed in 0.52s", "--preset durations,"],
  ["Done on 2026-01-30", "Done on 2026-01-31", 'variables: { date: "date" }'],
])("after a long history, %j against %j still gets its advice", async ([was, is, advice]) => {
  const chat = (content) => ({
    model: "gpt-5",
    messages: [said("Run the tests. ".repeat(20)), said("Yes", "assistant"), { role: "tool", content }],
  });
  expect(await missAmong([chat(was)], chat(is), { path: "/chat/completions" })).toContain(advice);
});

test("no variable is advised when a value that the history shares would keep the two apart", async () => {
  const asking = (day) => ({
    ...turn,
    instructions: `${"Be kind. ".repeat(10)}It is 2026-01-30.`,
    input: `On ${day}?`,
  });
  expect(await missAmong([asking("2026-01-30")], asking("2026-01-31"))).not.toContain("variables:");
});
