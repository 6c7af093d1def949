import { expect, test } from "vitest";
import {
  AgentRolloutProcessor,
  multiTurnAssistantToGroundTruth,
  SingleTurnRolloutProcessor,
  toolCallScore,
} from "../../src/evals/index.ts";
import { calls } from "../support/replies.ts";
import { upstream } from "../support/setting.ts";

const call = (name, args = {}) => ({ name, arguments: args });
const calling = (...made) => ({
  role: "assistant",
  tool_calls: made.map(({ name, arguments: args }, index) => ({
    id: `call_${name}_${index}`,
    type: "function",
    function: { name, arguments: JSON.stringify(args, null, 1) },
  })),
});
const ASKS = { role: "user", content: "Help" };
const scored = (ground_truth, made, options) =>
  toolCallScore({ messages: [ASKS, calling(...made)], ground_truth }, options).evaluation_result;
const [a, b, c] = [call("a"), call("b"), call("c")];

test.for([
  ["the same calls", [a, b], [a, b], [1, 1, 1]],
  ["swapped calls", [a, b], [b, a], [0.5, 0.5, 1]],
  ["a further call", [a, b], [a, c, b], [2 / 3, 1, 2 / 3]],
  ["a repeat that is missing", [a, a], [a], [0.5, 0.5, 0.5]],
  ["a repeat too many", [a], [a, a], [0.5, 1, 0.5]],
  ["no call at all", [a], [], [0, 0, 0]],
  ["a call where none was expected", [], [a], [0, 1, 0]],
  ["rightly no call", [], [], [1, 1, 1]],
])("%s, in exact order, as a subsequence and in any order", ([, expected, made, scores]) => {
  const orders = ["exact", "subsequence", "any"];
  expect(orders.map((order) => scored(expected, made, { order }).score)).toEqual(scores);
});

test("a call is not spent on the first expected one that it fits", () => {
  const expected = [call("find", { city: "Oslo" }), call("find", { city: "Oslo", day: 2 })];
  const made = [call("find", { city: "Oslo", day: 2 }), call("find", { city: "Oslo", day: 3 })];
  expect(scored(expected, made, { order: "any", args: "subset" }).score).toBe(1);
  expect(scored([a, b, c], [b, c, a], { order: "subsequence" }).score).toBe(2 / 3);
});

test("each tool has its own rule for arguments", () => {
  const expected = [call("find", { q: "kettle" }), call("pay", { amount: 38, note: "late" })];
  const made = [call("find", { q: "Kettle" }), call("pay", { amount: 38, note: "sorry" })];
  const anyCase = (given, wanted) => given.q.toLowerCase() === wanted.q;
  expect(scored(expected, made).score).toBe((0.5 + 0.75) / 2);
  expect(scored(expected, made, { args: { find: "ignore" } }).score).toBe((1 + 0.75) / 2);
  expect(scored(expected, made, { args: { find: anyCase, pay: { ignore: ["note"] } } }).score).toBe(1);
  expect(scored([a], [a], { args: { a: () => false } })).toMatchObject({
    score: 0.5,
    reason: expect.stringMatching(/refuses/),
  });
});

test("the reason names the first difference", () => {
  const [pay38, pay40] = [38, 40].map((amount) => call("pay", { amount }));
  expect(scored([a, pay38, b], [a, pay40]).reason).toBe(
    "Call 2 differs in arguments pay.amount:\n  expected: 38\n  made:     40",
  );
  expect(scored([a, b], [a, c]).reason).toBe(
    "Expected call 2, b({}), is missing, and c({}) is in its place.",
  );
  expect(scored([a, pay38], [c, a, pay40]).reason).toBe("Call 1, c({}), was not expected.");
  expect(scored([a, b], [b, a]).reason).toBe(
    "Expected call 1, a({}), is out of order: the tool came as call 2.",
  );
});

test.for([undefined, null, "", "Paris", { city: "Paris" }])("the ground truth %j gives no score", (truth) => {
  expect(scored(truth, [a])).toMatchObject({
    is_score_valid: false,
    error: expect.stringMatching(/ground truth/),
  });
});

test("a row without an answer gives no score, and a wrong option is an error", () => {
  expect(toolCallScore({ messages: [ASKS], ground_truth: [] }).evaluation_result.is_score_valid).toBe(false);
  expect(() => scored([a], [a], { order: "sorted" })).toThrow(/order.*exact, subsequence, any/);
  expect(() => scored([a], [a], { args: { a: async () => false } })).toThrow(/true or false/);
});

const odd = call("b", { text: "x)]\n[Tool Call: c()]" });
const CAPTURED = {
  messages: [
    ASKS,
    calling(a),
    { role: "tool", tool_call_id: "call_a_0", content: "1" },
    calling(odd),
    { role: "tool", tool_call_id: "call_b_0", content: "2" },
    { role: "assistant", content: "Done" },
  ],
  tools: ["a", "b"].map((name) => ({ type: "function", function: { name } })),
};

async function faithfulModel() {
  const answers = [calls("a"), calls("b", odd.arguments), "Done"];
  const api = await upstream(
    ({ body }) => answers[body.messages.filter(({ role }) => role === "tool").length],
  );
  return { model: "m", baseURL: api.url, apiKey: "test" };
}

test("a rollout in the middle of a tool loop is scored on its own calls", async () => {
  const params = await faithfulModel();
  const rows = multiTurnAssistantToGroundTruth([CAPTURED]);
  const answered = await Promise.all(
    rows.map((row) => new SingleTurnRolloutProcessor().rollout(row, params)),
  );
  expect(answered.map((row) => toolCallScore(row).evaluation_result.score)).toEqual([1, 1, 1]);
});

test("an agent's rollout is scored against the captured tool loop", async () => {
  const row = await new AgentRolloutProcessor().rollout(CAPTURED, await faithfulModel());
  expect(toolCallScore(row).evaluation_result).toMatchObject({
    score: 1,
    reason: "Every expected call was made.",
  });
});

test("an answer that the caller adds in the middle of a tool loop is scored on its own calls", () => {
  const rows = multiTurnAssistantToGroundTruth([CAPTURED]);
  const answered = rows.map((row) => ({
    ...row,
    messages: CAPTURED.messages.slice(0, row.messages.length + 1),
  }));

  expect(answered.map((row) => toolCallScore(row).evaluation_result.score)).toEqual([1, 1, 1]);
  expect(rows.map((row) => toolCallScore(row).evaluation_result.is_score_valid)).toEqual([
    false,
    false,
    false,
  ]);
});

test("subset allows further fields inside a list, but no further entries", () => {
  const score = (items) =>
    scored([call("a", { items: [{ id: 1 }] })], [call("a", { items })], { args: "subset" }).score;

  expect([score([{ id: 1, note: "x" }]), score([{ id: 1 }, { id: 2 }])]).toEqual([1, 0.5]);
});

test("a ground truth with its arguments under another name gives no score", () => {
  expect(scored([{ name: "a", args: { id: 1 } }], [a]).is_score_valid).toBe(false);
});

test("integers above 2^53 count with all their digits", () => {
  const tool_calls = [{ id: "1", type: "function", function: call("a", '{"id": 9007199254740993}') }];
  const against = (expected, options) =>
    toolCallScore(
      { messages: [{ role: "assistant", tool_calls }], ground_truth: [call("a", expected)] },
      options,
    ).evaluation_result;

  expect(against('{"id":9007199254740993}').score).toBe(1);
  expect(against('{"id":9007199254740992}').score).toBe(0.5);
  expect(against('{"id":"9007199254740993"}').score).toBe(0.5);
  expect(against({ id: 2 ** 53 }).is_score_valid).toBe(false);
  expect(against({ id: 2 ** 53 }, { args: { a: { ignore: ["id"] } } }).score).toBe(1);
  expect(against({}, { args: { a: ({ id }) => typeof id === "number" } }).score).toBe(1);
});

test.for([
  { role: "assistant", content: [{ type: "tool_use", name: "a", input: {} }] },
  { role: "assistant", toolCalls: [a] },
  { role: "model", parts: [{ functionCall: a }] },
])("the ground truth %j is not taken to expect no call", (message) => {
  expect(scored([message], []).is_score_valid).toBe(false);
});

test("a date counts as its text, and an argument may be named constructor", () => {
  const dated = call("a", { on: new Date(0) });

  expect(scored([dated], [dated]).score).toBe(1);
  expect(scored([call("a", { constructor: 1 })], [a]).reason).toContain("(absent)");
});
