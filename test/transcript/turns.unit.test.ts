import fc from "fast-check";
import { expect, test } from "vitest";
import { toHarnessRun } from "../../src/harness/index.ts";
import { sessionOf } from "../../src/transcript/session.ts";
import { conversationFromResponse, cutConversation } from "../../src/transcript/single.ts";
import {
  chatTurn,
  conversationsOf,
  exchange,
  outline,
  outlinesOf,
  resultOf,
  toolRun,
  turn,
  user,
} from "../support/entries.ts";
import { calls, eventsFor, frameOf, responseFor, says } from "../support/replies.ts";

test("a call that appears only in output_item.done is in the transcript", () => {
  const events = eventsFor(responseFor({}, [calls("weather")]));
  events.at(-1).response.output = [];
  const [conversation] = conversationsOf(
    exchange("POST", "/responses", { input: "Hi", stream: true }, events.map(frameOf)),
  );
  expect(conversation.toolCalls).toMatchObject([{ name: "weather", status: "pending" }]);
  expect(conversation.turns[0]).toMatchObject({ firstEventMs: 40, durationMs: 100 });
});

test("a background response counts once, in its final state", () => {
  const done = responseFor({}, [says("Done.")]);
  const state = (status) => ({ ...done, status, output: [], usage: null });
  const poll = (reply) => exchange("GET", `/responses/${done.id}`, undefined, reply);
  const created = exchange("POST", "/responses", { input: "Hi", background: true }, state("queued"));
  const found = conversationsOf(created, poll(state("in_progress")), poll(done), poll(done));
  expect(found.map(outline)).toEqual([["user: Hi", "assistant: Done."]]);
  expect(found[0].turns).toMatchObject([
    { status: "completed", durationMs: 2100, usage: { totalTokens: done.usage.total_tokens } },
  ]);
});

test("a failed call and its retry are turns of one conversation", () => {
  const failed = exchange(
    "POST",
    "/responses",
    { input: "Hi" },
    { error: { message: "Slow down.", code: "rate" } },
    429,
  );
  const found = conversationsOf(failed, turn({ input: "Hi" }, "Hello."));
  expect(found.map(outline)).toEqual([["user: Hi", "assistant: Hello."]]);
  expect(found[0].turns).toMatchObject([
    { status: "failed", error: { message: "Slow down.", code: "rate", status: 429 } },
    { status: "completed" },
  ]);
});

test("a reply that cannot be read is a failed turn, not an empty answer", () => {
  const entry = turn({ input: "Hi" }, "Hello.");
  entry.recording.response.body[1] = "edited by hand";
  expect(conversationsOf(entry)[0].turns).toMatchObject([
    { status: "failed", error: { message: expect.stringContaining("JSON") } },
  ]);
});

test("images, files, refusals and unknown items are kept, from Responses and from chat", () => {
  const novel = { type: "hologram", id: "holo_1", depth: 3 };
  const refusal = { ...says(""), content: [{ type: "refusal", refusal: "No." }] };
  const content = [
    { type: "input_image", image_url: "data:image/png;base64,AA" },
    { type: "input_file", file_id: "file-1" },
  ];
  const [{ items }] = conversationsOf(turn({ input: [user(content)] }, [novel, refusal]));
  const parts = [
    { type: "image", url: "data:image/png;base64,AA" },
    { type: "file", fileId: "file-1" },
  ];
  expect(items).toMatchObject([
    { parts },
    { kind: "other", raw: novel },
    { parts: [{ type: "refusal", text: "No." }] },
  ]);
  const chat = [
    { type: "image_url", image_url: { url: parts[0].url } },
    { type: "file", file: { file_id: "file-1" } },
  ];
  expect(conversationsOf(chatTurn({ messages: [user(chat)] }, "OK"))[0].items[0].parts).toMatchObject(parts);
});

test("function, custom, hosted and MCP calls are paired with their results", () => {
  const first = turn({ input: "Go" }, [
    { type: "web_search_call", id: "ws_1", status: "completed", action: { query: "cats" } },
    { type: "mcp_call", id: "mcp_1", name: "roll", arguments: "{}", output: "4" },
    { type: "mcp_call", id: "mcp_2", name: "roll", arguments: "{}", error: "Down." },
    { type: "custom_tool_call", call_id: "c1", name: "sql", input: "1" },
    { type: "shell_call", id: "sh_1", call_id: "c2", status: "completed", action: { commands: ["ls"] } },
    { type: "local_shell_call", id: "ls_1", call_id: "c3", status: "completed" },
    { ...calls("broken"), arguments: "{oops" },
  ]);
  const input = [
    { type: "local_shell_call_output", id: "c3", output: "b" },
    { type: "shell_call_output", call_id: "c2", output: [{ stdout: "a" }] },
    { type: "custom_tool_call_output", call_id: "c1", output: "one" },
  ];
  expect(
    conversationsOf(first, turn({ input, previous_response_id: first.id }, "OK"))[0].toolCalls,
  ).toMatchObject([
    { tool: "hosted", name: "web_search", input: { action: { query: "cats" } }, status: "ok" },
    { tool: "mcp", name: "roll", output: "4", status: "ok" },
    { tool: "mcp", status: "error", error: { message: "Down." } },
    { tool: "custom", input: "1", output: "one" },
    { name: "shell", output: [{ stdout: "a" }], status: "ok" },
    { name: "local_shell", output: "b" },
    { tool: "function", input: "{oops", status: "pending" },
  ]);
});

test("parallel calls keep their own results when the client puts each after its call, under the fc_ id", () => {
  const made = [calls("roll"), calls("roll")];
  const echoed = made.flatMap(({ id, ...call }, at) => [
    { ...call, call_id: id },
    resultOf({ call_id: id }, `${at}`),
  ]);
  const [conversation] = conversationsOf(
    turn({ input: "Go" }, made),
    turn({ input: [user("Go"), ...echoed] }, "OK"),
  );
  expect(conversation.toolCalls.map(({ id, result }) => [id, result.callId, result.text])).toEqual(
    made.map(({ call_id }, at) => [call_id, call_id, `${at}`]),
  );
});

test("recorded executions join the calls that they belong to, whatever order they ended in", () => {
  const made = [calls("get", { id: 1 }), calls("get", { id: 2 }), calls("get", { id: 3 })];
  const runs = [
    toolRun("get", { id: 3, limit: 10 }, { output: "c" }),
    toolRun("get", { id: 2 }, { error: { message: "Gone.", type: "RangeError" } }),
    toolRun("get", '{"id": 1}', { output: { a: 1 } }),
  ];
  const first = turn({ input: "Go" }, made);
  const input = ['{"a":1}', "It failed.", "c"].map((output, at) => resultOf(made[at], output));
  const [{ toolCalls }] = conversationsOf(
    first,
    ...runs,
    turn({ input, previous_response_id: first.id }, "OK"),
  );
  expect(toolCalls.map(({ execution }) => execution)).toEqual(runs.toReversed());
  expect(toolCalls[1]).toMatchObject({
    status: "error",
    error: { type: "RangeError" },
    output: "It failed.",
  });
});

test("a retrieved response with its input items gives the items that its recordings do", () => {
  const call = calls("weather");
  const first = turn({ input: "Weather?" }, call);
  const second = turn(
    { input: [resultOf(call, "21")], previous_response_id: first.id, instructions: "Be brief." },
    "Warm.",
  );
  const listed = [user([{ type: "input_text", text: "Weather?" }]), call, resultOf(call, "21")].map(
    (item, at) => ({ id: `item_${at}`, ...item }),
  );
  const retrieved = conversationFromResponse(second.reply, listed);
  expect([outline(retrieved)]).toEqual(outlinesOf(first, second));
  expect(retrieved).toMatchObject({
    unresolved: [],
    toolCalls: [{ output: "21" }],
    turns: [{ instructions: "Be brief.", params: { temperature: 1 } }],
  });

  const reads = [
    exchange("GET", `/responses/${second.id}`, undefined, second.reply),
    exchange("GET", `/responses/${second.id}/input_items`, undefined, { data: listed.toReversed() }),
  ];
  expect(outlinesOf(...reads)).toEqual([outline(retrieved)]);
});

test("a conversation cut at a response knows nothing of what came later", () => {
  const call = calls("weather");
  const first = turn({ input: "Weather?" }, call);
  const session = sessionOf("test", [
    first,
    turn({ input: [resultOf(call, "21")], previous_response_id: first.id }, "Warm."),
  ]);
  const cut = cutConversation(session.conversations[0], first.id);
  expect(outline(cut)).toEqual(["user: Weather?", "call: weather"]);
  expect(cut).toMatchObject({ id: first.id, turns: [{}], toolCalls: [{ status: "pending" }] });
  expect(cutConversation(session.conversations[0], "resp_other")).toBeUndefined();
});

test("arguments that nest without end stay text", () => {
  const text = "[".repeat(20_000) + "]".repeat(20_000);
  expect(
    conversationsOf(turn({ input: "Go" }, { ...calls("f"), arguments: text }))[0].toolCalls[0].input,
  ).toBe(text);
});

test("no shape of request or reply is fatal", () => {
  const word = fc.constantFrom(
    "message",
    "function_call",
    "function_call_output",
    "reasoning",
    "mcp_call",
    "user",
    "assistant",
    "tool",
    "failed",
    "a",
    "",
  );
  const key = fc.constantFrom(
    ...[
      "type",
      "role",
      "id",
      "call_id",
      "content",
      "output",
      "input",
      "messages",
      "choices",
      "message",
      "tool_calls",
      "arguments",
      "status",
      "error",
      "usage",
      "conversation",
      "previous_response_id",
    ],
  );
  const { object } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      word,
      fc.constantFrom(null, 1, true),
      tie("object"),
      fc.array(tie("value"), { maxLength: 3 }),
    ),
    object: fc.dictionary(key, tie("value"), { maxKeys: 6 }),
  }));
  const path = fc.constantFrom("/responses", "/chat/completions", "/responses/compact");
  const property = fc.property(
    fc.array(fc.tuple(path, object, object), { minLength: 1, maxLength: 3 }),
    (sent) => {
      const session = sessionOf(
        "test",
        sent.map((args) => exchange("POST", ...args)),
      );
      expect(toHarnessRun(session).usage.metadata.requests).toBeGreaterThanOrEqual(sent.length);
    },
  );
  fc.assert(property, { seed: 5, numRuns: 400 });
});
