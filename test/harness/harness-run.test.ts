import { failedSpans, HarnessRunSchema, spansByKind, toolCalls } from "@vitest-evals/core";
import { expect, test } from "vitest";
import { JUDGE_TAG } from "../../src/core/recording.ts";
import { toHarnessRun } from "../../src/harness/index.ts";
import { sessionOf } from "../../src/transcript/session.ts";
import { chatTurn, exchange, resultOf, toolRun, turn, user } from "../support/entries.ts";
import { calls, reasons } from "../support/replies.ts";

function runOf(...entries) {
  const run = toHarnessRun(sessionOf("shop", entries));
  expect(HarnessRunSchema.parse(run)).toEqual(run);
  return run;
}

const outline = ({ session }) => session.events.map((event) => event.role ?? `${event.type} ${event.name}`);

test("a tool loop gives its output, ordered events, summed usage, timings, spans and replay metadata", () => {
  const [found, lost] = [calls("lookup", { id: 1 }), calls("lookup", { id: 2 })];
  const first = turn({ instructions: "Be brief.", input: "Orders?" }, [reasons("Look."), found, lost]);
  const file = `tool-lookup.${"a".repeat(20)}.json`;
  const ran = { ...toolRun("lookup", { id: 1 }, { output: { paid: true } }), file, outcome: "replayed" };
  const threw = toolRun("lookup", { id: 2 }, { error: { message: "Gone.", type: "RangeError" } });
  const input = [resultOf(found, "paid"), resultOf(lost, "failed")];
  const second = turn({ instructions: "Be kind.", input, previous_response_id: first.id }, "One is paid.");
  const run = runOf(first, ran, threw, second);

  expect(run).toMatchObject({
    output: "One is paid.",
    errors: [],
    timings: { totalMs: 3100, metadata: { modelMs: 200, toolMs: 50 } },
  });
  expect(outline(run)).toEqual([
    "system",
    "user",
    "tool_call lookup",
    "tool_call lookup",
    "tool_result lookup",
    "tool_result lookup",
    "system",
    "assistant",
  ]);
  expect(toolCalls(run)).toEqual([
    { name: "lookup", arguments: { id: 1 }, status: "ok", result: { paid: true } },
    {
      name: "lookup",
      arguments: { id: 2 },
      status: "error",
      error: { message: "Gone.", type: "RangeError" },
    },
  ]);
  expect(run.session.events[2]).toMatchObject({
    durationMs: 25,
    metadata: { replay: { status: "replayed", recordingPath: `shop/${file}`, cacheKey: "a".repeat(20) } },
  });
  const totalTokens = first.reply.usage.total_tokens + second.reply.usage.total_tokens;
  expect(run.usage).toMatchObject({ provider: "openai", model: "gpt-5", totalTokens, toolCalls: 2 });
  expect(run.traces[0].spans.map(({ kind }) => kind)).toEqual(["run", "model", "tool", "tool", "model"]);
  expect(spansByKind(run, "model")[0].attributes["respool.reasoning"]).toBe("Look.");
  expect(failedSpans(run)).toMatchObject([{ name: "lookup" }]);
});

test("the answer is parsed only when the request asked for JSON", () => {
  expect(runOf(turn({ input: "Hi", text: { format: { type: "json_schema" } } }, '{"a":1}')).output).toEqual({
    a: 1,
  });
  expect(
    runOf(chatTurn({ messages: [user("Hi")], response_format: { type: "json_object" } }, '{"a":1}')).output,
  ).toEqual({ a: 1 });
  expect(runOf(turn({ input: "Hi" }, "42")).output).toBe("42");
});

test("hosted, custom and unanswered calls, and calls that share an id, each keep their own result", () => {
  const reused = [1, 2].map((id) => ({ ...calls("get", { id }), call_id: "call_1" }));
  const first = turn({ input: "Go" }, [
    { type: "web_search_call", id: "ws_1", status: "completed" },
    reused[0],
  ]);
  const second = turn({ input: [resultOf(reused[0], '{"n":1}')], previous_response_id: first.id }, reused[1]);
  const custom = { type: "custom_tool_call", call_id: "call_2", name: "sql", input: "SELECT 1" };
  const run = runOf(
    first,
    second,
    turn({ input: [resultOf(reused[1], "two")], previous_response_id: second.id }, custom),
  );
  expect(toolCalls(run)).toMatchObject([
    { name: "web_search", status: "ok" },
    { result: { n: 1 } },
    { result: "two" },
    { name: "sql", arguments: { input: "SELECT 1" }, status: "pending" },
  ]);
  expect(run).not.toHaveProperty("output");
});

test("an error is the run's unless the call was tried again", () => {
  const failure = () => exchange("POST", "/responses", { input: "Hi" }, { error: { message: "Busy." } }, 500);
  expect(runOf(failure()).errors).toEqual([{ message: "Busy.", status: 500 }]);
  expect(runOf(failure(), turn({ input: "Hi" }, "Hello."))).toMatchObject({
    errors: [],
    usage: { retries: 1 },
  });
});

test("an agent inside a tool is in its place, and a judge's calls are nowhere", () => {
  const call = calls("translate");
  const [outer, inner] = [turn({ input: "Hi" }, call), turn({ input: "Translate" }, "Hej")];
  const last = turn({ input: [resultOf(call, "Hej")], previous_response_id: outer.id }, "Hej!");
  const run = runOf(outer, inner, last, { ...turn({ input: "Grade" }, "A"), tag: JUDGE_TAG });
  expect(outline(run)).toEqual([
    "user",
    "tool_call translate",
    "user",
    "assistant",
    "tool_result translate",
    "assistant",
  ]);
  expect(run).toMatchObject({ output: "Hej!", usage: { metadata: { requests: 3 } } });
});

test("inline media is named and not copied into the run", () => {
  const image = { type: "input_image", image_url: `data:image/png;base64,${"A".repeat(100_000)}` };
  const run = runOf(turn({ input: [{ role: "developer", content: "Look." }, user([image])] }, "A cat."));
  expect(run.session.events.slice(0, 2)).toMatchObject([
    { role: "system", metadata: { role: "developer" } },
    { content: [{ type: "image", url: "[100022 characters of inline data]" }] },
  ]);
});

test("a session with no model call is an empty run, and a name in place of a session is refused", () => {
  expect(runOf().session.events).toEqual([]);
  expect(() => toHarnessRun("shop")).toThrow(/loadSession/);
});

test("a reply with no usage has no tokens, and a request for approval is a pending call", () => {
  const approval = {
    id: "mcpr_1",
    type: "mcp_approval_request",
    server_label: "db",
    name: "drop",
    arguments: '{"table":"t"}',
  };
  const run = runOf(turn({ input: "Go" }, [approval], { usage: undefined }));
  expect(run.usage).not.toHaveProperty("totalTokens");
  expect(toolCalls(run)).toEqual([
    { name: "mcp_approval_request", arguments: { table: "t" }, status: "pending" },
  ]);
});

test("a last reply that ran out of tokens with no text is an error", () => {
  const choices = [{ message: { role: "assistant", content: "" }, finish_reason: "length" }];
  const run = runOf(
    exchange("POST", "/chat/completions", { model: "m", messages: [user("Go")] }, { choices }),
  );
  expect(run.errors).toMatchObject([{ message: "The model stopped (length) before it had said anything." }]);
});
