import { expect, test } from "vitest";
import { asking, record } from "../support/cycle.ts";
import { proxy, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";

const tool = (type) => ({ type: "function", name: "refund", parameters: { properties: { id: { type } } } });
const body = {
  model: "gpt-5",
  instructions: "Be brief.",
  input: "Refund order 41",
  tools: [tool("string")],
  text: { format: { type: "text" } },
  reasoning: { effort: "low" },
};

async function recorded(bodies, options) {
  const dir = temporaryDir();
  const { post } = await proxy({ dir, upstream: (await upstream()).url, ...options });
  for (const each of bodies) await post(each);
  return dir;
}
const missOf = async (dir, request) =>
  (await (await proxy({ dir })).openai.responses.create(request).catch((error) => error)).message;

test.for([
  ["instructions", { instructions: "Be kind." }, '"Be brief."', '"Be kind."'],
  ["tools[0].parameters.properties.id.type", { tools: [tool("number")] }, '"string"', '"number"'],
  ["text.format.type", { text: { format: { type: "json_object" } } }, '"text"', '"json_object"'],
  ["reasoning.effort", { reasoning: { effort: "high" } }, '"low"', '"high"'],
  ["invented_tomorrow", { invented_tomorrow: 7 }, "(absent)", "7"],
])("a change to %s alone is a miss that names the path and both values", async ([path, change, was, is]) => {
  const dir = await recorded([body]);
  const message = await missOf(dir, { ...body, ...change });
  expect(message).toContain(`${path}:\n      recorded: ${was}\n      received: ${is}`);
  expect(message).toContain(recordingsIn(dir)[0]);
  expect(message).toContain("--mode auto");
});

test("reordered keys, other spacing, another OS and another API key still hit", async () => {
  const { post } = await proxy({ dir: await recorded([body]) });
  const reordered = JSON.stringify(Object.fromEntries(Object.entries(body).reverse()), null, 4);
  const headers = { "x-stainless-os": "Windows", authorization: "Bearer another-key-entirely-0123" };
  expect((await post(reordered, { headers })).headers.get("x-respool")).toBe("replayed");
});

test("a miss is a 400 in OpenAI's shape that no SDK retries", async () => {
  const replaying = await proxy({ dir: temporaryDir() });
  const error = await replaying.openai.responses.create(body).catch((thrown) => thrown);
  expect(error).toMatchObject({ status: 400, code: "respool_miss" });
  expect(error.headers.get("x-should-retry")).toBe("false");
  expect(error.message).toContain("The session is empty");
  expect((await replaying.close()).counts.missed).toBe(1);
});

test("the nearest of several recordings is the one shown", async () => {
  const dir = await recorded([
    { model: "gpt-5", input: "Tell a joke" },
    body,
    { ...body, input: "Track my parcel" },
  ]);
  expect(await missOf(dir, { ...body, input: "Refund order 42" })).toContain('recorded: "Refund order 41"');
});

test("long text gets a short word diff", async () => {
  const policy = (days) =>
    `${"Stay polite. ".repeat(300)}Refund within ${days} days. ${"Never guess. ".repeat(300)}`;
  const dir = await recorded([{ ...body, instructions: policy("thirty") }]);
  const message = await missOf(dir, { ...body, instructions: policy("sixty") });
  expect(message).toContain("within [-thirty-]{+sixty+} days");
  expect(message.length).toBeLessThan(600);
});

test("a request recorded under another session names that session", async () => {
  const dir = await recorded([body], { session: "Refunds/late order" });
  expect(await missOf(dir, body)).toContain('recorded under another session, "Refunds/late order"');
});

test("terminal escapes in a prompt are shown as text", async () => {
  const message = await missOf(await recorded([body]), {
    ...body,
    input: "\u001b[2J\u009b31m",
    "\u001b]0;x": 1,
  });
  expect(["\u001b", "\u009b"].filter((control) => message.includes(control))).toEqual([]);
  expect(message).toContain("\\u001b[2J");
});

test("a miss that differs only in a tool's result suggests replaying the tool", async () => {
  const result = (output) => asking([{ type: "function_call_output", call_id: "call_1", output }]);
  const { replay } = await record(result("ticket 1"));
  expect(await replay(result("ticket 2"))).toContain("replay the tool");
});
