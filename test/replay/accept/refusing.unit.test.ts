import fc from "fast-check";
import { expect, test } from "vitest";
import { calls } from "../../support/replies.ts";
import { sendError } from "../../support/upstream.ts";
import { asks, outcomesOf, REQUESTS, suite } from "./app.ts";

const tool = (properties, required = []) => ({
  type: "function",
  name: "refund",
  parameters: { type: "object", properties, required },
});
const ID = { id: { type: "number" } };
const tools = [tool(ID)];
const callsRefund = () => [calls("refund", { id: 41 }), calls("refund", { id: 42 })];

test.each([
  [/"refund", which is gone/, { tools: [] }],
  [/no longer fit \(id/, { tools: [tool({ id: { type: "string" } })] }],
  [/no longer fit \(why/, { tools: [tool({ ...ID, why: { type: "string" } }, ["why"])] }],
  [/"id" is gone/, { tools: [tool({ order: { type: "number" } })] }],
  [/tool_choice now rules out/, { tools, tool_choice: "none" }],
  [/tool_choice now rules out/, { tools, tool_choice: { type: "function", name: "other" } }],
  [/parallel calls are now off/, { tools, parallel_tool_calls: false }],
  [
    /output's schema changed/,
    { tools, text: { format: { type: "json_schema", schema: { type: "object" } } } },
  ],
])("it refuses, and says %s", async (why, edited) => {
  const { run, files } = await suite(callsRefund);
  await run("auto", asks({ tools }));
  const before = files();
  const [refused] = (await run("accept", asks(edited))).problems;
  expect(refused.message).toMatch(why);
  expect(files()).toEqual(before);
  const [missed] = (await run("strict", asks(edited))).problems;
  expect(missed.acceptable).toBeUndefined();
  expect(missed.message).not.toContain("accept");
});

test("a tool may gain an optional parameter, and tool_choice may demand what the answer does", async () => {
  const { run } = await suite(callsRefund);
  await run("auto", asks({ tools }));
  const edited = { tools: [tool({ ...ID, why: { type: "string" } })], tool_choice: "required" };
  expect(outcomesOf(await run("accept", asks(edited)))).toEqual(["accepted"]);
});

test("a text is refused once tool_choice demands a call", async () => {
  const { run } = await suite();
  await run("auto", asks({ tools }));
  const { problems } = await run("accept", asks({ tools, tool_choice: "required" }));
  expect(problems[0].message).toContain("tool_choice now demands one");
});

test("a stored error is no answer to accept", async () => {
  const { run } = await suite(({ response }) => sendError(response, 400));
  await run("auto", asks({ temperature: 9 }));
  expect((await run("accept", asks({ temperature: 1 }))).problems[0].message).toContain(
    "an error, and no answer",
  );
});

test("a new version retires a recording on purpose", async () => {
  const { run } = await suite();
  await run("auto", asks({ instructions: "A" }), { settings: { version: "1" } });
  const retired = await run("accept", asks({ instructions: "B" }), { settings: { version: "2" } });
  expect(retired.problems[0].message).toContain("Nothing to accept");
});

test("an evaluation's call is never accepted", async () => {
  const { run, marks } = await suite();
  const app =
    (instructions) =>
    ({ ask }) =>
      ask({ instructions }, { "x-respool-tag": "candidate" });
  await run("auto", app("A"));
  expect(outcomesOf(await run("accept", app("B")))).toEqual(["miss"]);
  expect(marks()).toEqual([undefined]);
});

const withPart = (part) => ({ question: [part] });
const afterCall = (output, args = "{}") => ({
  input: [
    { type: "function_call", call_id: "c", name: "f", arguments: args },
    { type: "function_call_output", call_id: "c", output },
  ],
});
const geminiPart = (part) => ({ contents: [{ role: "user", parts: [part] }] });

test.each([
  [
    "an image",
    "responses",
    (n) => withPart({ type: "input_image", image_url: `https://example.com/${n}.png` }),
  ],
  ["a file", "chat", (n) => withPart({ type: "file", file: { file_id: `file-${n}` } })],
  ["a tool's result", "responses", (n) => afterCall(`${n}`)],
  ["a long number in a call", "responses", (n) => afterCall("", `{"id":9007199254740992000${n}}`)],
  ["a reference", "responses", (n) => ({ input: [{ type: "item_reference", id: `msg_${n}` }] })],
  ["a stored prompt", "responses", (n) => ({ prompt: { id: "pmpt_1", variables: { city: `${n}` } } })],
  ["a field that is unknown", "chat", (n) => ({ documents: [`${n}`] })],
  ["the speaker", "chat", (n) => ({ messages: [{ role: "user", name: `${n}`, content: "Hi" }] })],
  ["a question in the only message", "chat", (n) => ({ messages: [{ role: "system", content: `${n}` }] })],
  ["n", "chat", (n) => ({ n })],
  ["the call style", "chat", (n) => ({ stream: n === 2 })],
  [
    "a document's context",
    "anthropic",
    (n) => withPart({ type: "document", context: `${n}`, source: { type: "text", data: "Text" } }),
  ],
  ["cached content", "gemini", (n) => ({ cachedContent: `cachedContents/${n}` })],
  ["the number of candidates", "gemini", (n) => ({ generationConfig: { candidateCount: n } })],
  ["a video's clip", "gemini", (n) => geminiPart({ fileData: { fileUri: "v" }, videoMetadata: { fps: n } })],
  [
    "a result's data",
    "gemini",
    (n) => geminiPart({ functionResponse: { name: "f", response: { index: n } } }),
  ],
])("%s is dialogue", async (_what, dialect, fieldsFor) => {
  const { run } = await suite();
  const app =
    (instructions, n) =>
    ({ post }) =>
      post(REQUESTS[dialect]({ instructions, ...fieldsFor(n) }));
  await run("auto", app("A", 1));
  expect(outcomesOf(await run("accept", app("B", 2)))).toEqual(["miss"]);
  expect((await run("accept", app("B", 1))).problems).toEqual([]);
});

const requests = fc.record({
  model: fc.constantFrom("m", "m-mini"),
  question: fc.constantFrom("Hi", "hi", "Hi "),
  stream: fc.constantFrom(undefined, true),
  instructions: fc.constantFrom("A", "B", "Hi", "A B"),
  top_k: fc.constantFrom(undefined, 1),
});
const dialogueOf = ({ model, question, stream }) => JSON.stringify([model, question, stream]);

test.each(Object.keys(REQUESTS))(
  "%s: accept never answers another dialogue or model, and what it accepted replays in strict",
  async (dialect) => {
    const { withServer } = await suite();
    let [sessions, acceptedInAll] = [0, 0];
    const list = fc.array(requests, { minLength: 1, maxLength: 5 });
    const property = (run) =>
      fc.asyncProperty(list, list, async (before, after) => {
        const session = `case-${++sessions}`;
        const app =
          (sent) =>
          async ({ post }) => {
            const replies = [];
            for (const fields of sent) replies.push(await post(REQUESTS[dialect](fields)));
            return replies;
          };
        const recorded = (await run("auto", app(before), { session })).result;
        const dialogues = new Map(recorded.map(({ text }, at) => [text, dialogueOf(before[at])]));
        const accepted = await run("accept", app(after), { session });
        const replayed = (await run("strict", app(after), { session })).result;
        for (const [at, { outcome, text }] of accepted.result.entries()) {
          const isFirst = after.findIndex((other) => dialogueOf(other) === dialogueOf(after[at])) === at;
          if (isFirst)
            expect(outcome !== "miss").toBe([...dialogues.values()].includes(dialogueOf(after[at])));
          if (outcome === "miss") continue;
          expect(dialogues.get(text)).toBe(dialogueOf(after[at]));
          expect(replayed[at]).toEqual({ outcome: "replayed", text });
        }
        acceptedInAll += accepted.counts.accepted;
      });
    await withServer({}, (run) => fc.assert(property(run), { seed: 24, numRuns: 20 }));
    expect(acceptedInAll).toBeGreaterThan(3);
  },
  30_000,
);
