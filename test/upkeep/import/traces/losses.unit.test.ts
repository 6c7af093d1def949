// Each span here has the shape that the named library writes.
import { expect, test } from "vitest";
import { resolveSettings } from "../../../../src/config/settings.ts";
import { Engine } from "../../../../src/runs/engine.ts";
import { plansFor } from "../../../../src/upkeep/compare/plan.ts";
import { proxy } from "../../../support/setting.ts";
import { inRun } from "../../../support/stubs.ts";
import { imported, recordingsOf } from "../support.ts";
import { called, chatSpan, dialoguesIn, returned, rowsIn, said, span } from "./support.ts";

const importedSpans = (spans, options) => imported(JSON.stringify(spans), options);
const [hi, hello, bye] = [said("user", "Hi"), said("assistant", "Hello"), said("user", "Bye")];
const call = called("c1", "look", { a: 1 });

const generation = (input, output, attributes = {}) =>
  span({
    "session.id": "s",
    "langfuse.observation.type": "generation",
    "langfuse.observation.model.name": "gpt-5",
    "langfuse.observation.input": JSON.stringify(input),
    "langfuse.observation.output": typeof output === "string" ? output : JSON.stringify(output),
    ...attributes,
  });

test("the calls that Traceloop drops from a reply with text come back from the next call", async () => {
  const text = said("assistant", "Looking");
  const { dir, traces } = await importedSpans([
    chatSpan([hi], text),
    chatSpan([hi, text, call, returned("c1", "ok")], hello),
  ]);

  expect(traces.lacks["own-reply"]).toBe(1);
  expect(recordingsOf(dir)[0].response.body.join("")).toContain("look");
});

test("calls that no later history holds are named as lacking", async () => {
  const { traces } = await importedSpans([
    generation([{ role: "user", content: "Hi" }], "Looking"),
    generation([{ type: "function_call_output", call_id: "c1", output: "ok" }], "Hello"),
  ]);

  expect(traces.lacks.calls).toBe(1);
});

test.for([[['{"a":1}']], [['{"a":1}', '{"a":2}']]])(
  "the streamed calls %j of Langfuse's wrapper stay calls, in one conversation",
  async ([given]) => {
    const asked = { role: "user", content: "Hi" };
    const tool_calls = given.map((text, at) => ({
      id: `c${at}`,
      function: { name: "look", arguments: text },
    }));
    const results = tool_calls.map(({ id }) => ({ role: "tool", tool_call_id: id, content: "ok" }));
    const { dir } = await importedSpans([
      generation([asked], { tool_calls: [{ function: { name: "look", arguments: given.join("") } }] }),
      generation([asked, { role: "assistant", tool_calls }, ...results], "Hello"),
    ]);

    expect(dialoguesIn(dir)).toEqual([
      [
        "user: Hi",
        ...given.map((text) => `call: look ${text}`),
        ...given.map(() => "result: ok"),
        "assistant: Hello",
      ],
    ]);
  },
);

test.for([
  '{"message": "Sorry", "score": 1.0}',
  '{"output": ["a"], "choices": [{"text": "b"}]}',
  '{"role":"manager","content":"Ann"}',
  '["a", "b"]',
  "[]",
])("the answer %s, which Langfuse keeps like a message, stays as the model wrote it", async (answer) => {
  const { dir } = await importedSpans([
    generation("Hi", answer),
    generation("Bye", JSON.stringify(answer), { "session.id": "t" }),
  ]);

  expect(dialoguesIn(dir).map((lines) => lines.at(-1))).toEqual([
    `assistant: ${answer}`,
    `assistant: ${answer}`,
  ]);
});

const inMetadata = (fields) =>
  Object.fromEntries(
    Object.entries(fields).map(([name, value]) => [`langfuse.observation.metadata.${name}`, value]),
  );

test("what Langfuse's wrapper keeps in the metadata reaches the call", async () => {
  const noted = inMetadata({
    instructions: "Be kind.",
    tools: '[{"type":"function","name":"look"}]',
    status: "incomplete",
    incomplete_details: '{"reason":"max_output_tokens"}',
    previous_response_id: "resp_0",
    response_format: '{"type":"json_object"}',
    plan: "free",
  });
  const { dir, traces } = await importedSpans([generation("Hi", "Hel", noted)]);
  const [{ messages, tools, rollout_status, input_metadata }] = rowsIn(dir);

  expect(messages[0]).toEqual({ role: "system", content: "Be kind." });
  expect(tools).toMatchObject([{ function: { name: "look" } }]);
  expect(rollout_status.code).toBe(11);
  expect(input_metadata.session_data.metadata).toEqual({ plan: "free" });
  expect(recordingsOf(dir)[0].request.body.response_format).toEqual({ type: "json_object" });
  expect(traces.lacks.earlier).toBe(1);
});

test("the app's own metadata is never taken for instructions", async () => {
  const own = inMetadata({ instructions: "Leave at the door", status: "completed" });
  const { dir } = await importedSpans([generation("Hi", "Hello", own)]);

  expect(rowsIn(dir)[0].messages[0].role).toBe("user");
});

test("instructions that a library drops, and images that Langfuse keeps elsewhere, are named", async () => {
  const instrumentationScope = { name: "@traceloop/instrumentation-openai" };
  const image = { type: "image_url", image_url: { url: "@@@langfuseMedia:type=image/png|id=1@@@" } };
  const { traces } = await importedSpans([
    chatSpan([hi], hello, { "gen_ai.response.id": "resp_1" }, { instrumentationScope }),
    chatSpan([bye], hello, { "gen_ai.response.id": "chatcmpl-1" }, { instrumentationScope }),
    generation([{ role: "user", content: [image] }], "A cat"),
    { ...generation("Boom", "", { "langfuse.observation.level": "ERROR" }), name: "OpenAI.responses" },
  ]);

  expect(traces.lacks).toMatchObject({ instructions: 2, media: 1 });
});

test("a refusal keeps its words, and a long id its digits", async () => {
  const reply = JSON.stringify([called("c1", "look", { id: 0 })]).replace(":0", ":9007199254740993");
  const { dir } = await importedSpans([
    chatSpan([hi], { role: "assistant", parts: [{ type: "refusal", content: "I cannot" }] }),
    chatSpan([bye], undefined, { "gen_ai.output.messages": reply }),
  ]);

  expect(rowsIn(dir).map(({ messages }) => messages.at(-1))).toMatchObject([
    { content: "I cannot" },
    { tool_calls: [{ function: { arguments: '{"id":9007199254740993}' } }] },
  ]);
});

test("events that only name the called tools are no content", async () => {
  const message = JSON.stringify({ tool_calls: [{ id: "c1", function: { name: "look" } }] });
  const events = [
    { name: "gen_ai.user.message", attributes: {} },
    { name: "gen_ai.choice", attributes: { message } },
  ];

  expect((await importedSpans([chatSpan(undefined, undefined, {}, { events })])).error).toMatch(
    /traced without their messages/,
  );
});

test("messages that were cut are named as lacking, though the instructions are there", async () => {
  const cut = { "gen_ai.input.messages": '[{"role":"us', "gen_ai.system_instructions": "Be kind." };

  expect((await importedSpans([chatSpan(undefined, hello, cut)])).traces.lacks.input).toBe(1);
});

test("a later export completes a call whose reply was lost", async () => {
  const spans = [chatSpan([hi], undefined), chatSpan([hi, hello, bye], said("assistant", "See you"))];
  const { dir } = await importedSpans(spans.slice(0, 1));

  expect(await importedSpans(spans, { dir })).toMatchObject({ imported: 2 });
  expect(await importedSpans(spans.slice(0, 1), { dir })).toMatchObject({ imported: 0 });
  expect(await importedSpans(spans, { dir })).toMatchObject({ imported: 0 });
  expect(dialoguesIn(dir)).toEqual([["user: Hi", "assistant: Hello", "user: Bye", "assistant: See you"]]);
});

test("a tool that fails for another reason is a miss", async () => {
  const { dir } = await importedSpans([chatSpan([hi, call, returned("c1", 'Error: No order "7"')], hello)]);
  const { post } = await proxy({ dir, mode: "accept" });
  const failWith = async (error) => {
    const input = [
      { role: "user", content: "Hi" },
      { type: "function_call", call_id: "c1", name: "look", arguments: '{"a":1}' },
      { type: "function_call_output", call_id: "c1", output: JSON.stringify({ error }) },
    ];
    return (await post({ model: "gpt-5", input })).text();
  };

  expect(await failWith("Error: The account is frozen")).toContain("No recording matches");
  expect(await failWith('No order "7", but it was charged')).toContain("No recording matches");
  expect(await failWith('Error: No order "7"')).toContain("Hello");
});

test("after a run in accept, the default session holds the conversation once", async () => {
  const { dir } = await importedSpans([chatSpan([hi], hello)]);
  await inRun({ dir, mode: "accept", session: "default" }, ({ openai }) =>
    openai.responses.create({ model: "gpt-5", input: "Hi" }),
  );

  expect(recordingsOf(dir)).toMatchObject([{ accepted: {} }]);
});

test.for([
  ["anthropic.messages", {}, "anthropic"],
  ["gcp.gemini", { model: "gemini-3", provider: "gemini" }, "gemini"],
  ["anthropic", { model: "gpt-5" }, undefined],
  ["openai", {}, undefined],
])("compare asks a trace of %s, given %j, at the upstream %s", async ([provider, choice, upstream]) => {
  const { dir } = await importedSpans([chatSpan([hi], hello, { "gen_ai.provider.name": provider })]);
  const engine = new Engine(await resolveSettings({ config: false, dir }));
  const [plan] = plansFor(engine, new Map([["default", "all"]]), choice);

  expect(plan.prepare().request.upstream).toBe(upstream);
});

const USE = { type: "tool_use", id: "c1", name: "look", input: { id: "@" } };
const RAW_REPLY = {
  type: "message",
  role: "assistant",
  model: "claude",
  content: [USE],
  stop_reason: "tool_use",
};
const RAW_REQUEST = { model: "claude", max_tokens: 9, messages: [{ role: "user", content: "Hi" }] };

test.for(
  Object.entries({
    OpenInference: span({
      "openinference.span.kind": "LLM",
      "llm.system": "anthropic",
      "input.value": JSON.stringify(RAW_REQUEST),
      "output.value": JSON.stringify(RAW_REPLY),
    }),
    Langfuse: { id: "o", traceId: "t", type: "GENERATION", input: RAW_REQUEST, output: RAW_REPLY },
    "the AI SDK": span({
      "ai.operationId": "ai.generateText.doGenerate",
      "ai.prompt.messages": JSON.stringify(RAW_REQUEST.messages),
      "ai.response.toolCalls": JSON.stringify([{ toolCallId: "c1", toolName: "look", input: USE.input }]),
    }),
  }),
)("a long id that %s holds as a number keeps its digits", async ([, traced]) => {
  const { dir } = await imported(JSON.stringify([traced]).replace(/\\?"@\\?"/, "9007199254740993"));

  expect(recordingsOf(dir)[0].response.body.join("")).toMatch(/id\\?": ?9007199254740993\s*\}/);
});
