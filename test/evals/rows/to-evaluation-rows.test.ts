import { expect, test } from "vitest";
import {
  EvaluationRow,
  multiTurnAssistantToGroundTruth,
  toEvaluationRows,
} from "../../../src/evals/index.ts";
import { recorded, resultFor, WEATHER_TOOL } from "../../support/conversations.ts";
import { calls, reasons, responseFor, says } from "../../support/replies.ts";
import { sendError, sendJson } from "../../support/upstream.ts";

const asCall = (id, name, args) => ({
  id,
  type: "function",
  function: { name, arguments: JSON.stringify(args) },
});

async function rowOf(output, request = {}) {
  const { rows } = await recorded([output], (openai) =>
    openai.responses.create({ model: "m", input: "Go", ...request }),
  );
  expect(EvaluationRow.parse(rows[0])).toEqual(rows[0]);
  return rows[0];
}

test("with store: false, parallel calls share a message and separate rounds stay apart", async () => {
  const [a, b, c] = ["Oslo", "Rome", "Bern"].map((location) => calls("get_weather", { location }));
  const replies = [
    [reasons("Two cities."), says("Checking."), a, reasons("And Rome."), b],
    [c],
    [reasons(""), "Done."],
  ];
  const { rows } = await recorded(replies, async (openai) => {
    const input = [{ role: "user", content: "Weather?" }];
    for (const _ of replies) {
      const { output } = await openai.responses.create({
        model: "m",
        store: false,
        instructions: "Be brief.",
        input,
      });
      const made = output.filter(({ call_id }) => call_id);
      input.push(...output, ...made.map((call) => resultFor(call, JSON.parse(call.arguments).location)));
    }
  });
  const call = ({ call_id }, location) => asCall(call_id, "get_weather", { location });
  expect(rows.map(({ messages }) => messages)).toEqual([
    [
      { role: "system", content: "Be brief." },
      { role: "user", content: "Weather?" },
      {
        role: "assistant",
        content: "Checking.",
        reasoning_content: "Two cities.\n\nAnd Rome.",
        tool_calls: [call(a, "Oslo"), call(b, "Rome")],
      },
      { role: "tool", tool_call_id: a.call_id, content: "Oslo" },
      { role: "tool", tool_call_id: b.call_id, content: "Rome" },
      { role: "assistant", content: "", tool_calls: [call(c, "Bern")] },
      { role: "tool", tool_call_id: c.call_id, content: "Bern" },
      { role: "assistant", content: "Done." },
    ],
  ]);
});

test("a streamed chat completion gives back its own messages, tools and parameters", async () => {
  const { type, ...definition } = WEATHER_TOOL;
  const tools = [{ type, function: definition }];
  const messages = [
    { role: "system", content: "Be brief." },
    { role: "user", name: "ann", content: "Weather?" },
    { role: "assistant", content: "", tool_calls: [asCall("call_1", "get_weather", {})] },
    { role: "tool", tool_call_id: "call_1", content: "rain" },
  ];
  const params = { model: "m", max_tokens: 50, reasoning_effort: "low", temperature: 0 };
  const { rows, result } = await recorded(["Rain."], (openai) =>
    openai.chat.completions.stream({ ...params, messages, tools }).finalChatCompletion(),
  );
  expect(rows).toMatchObject([
    {
      messages: [...messages, { role: "assistant", content: "Rain." }],
      tools,
      input_metadata: {
        row_id: result.id,
        completion_params: {
          max_output_tokens: 50,
          reasoning: { effort: "low" },
          temperature: 0,
          top_p: null,
        },
        session_data: { session: "default" },
      },
      execution_metadata: { usage: result.usage, finish_reason: "stop" },
    },
  ]);
});

test("images stay images, and files are named", async () => {
  const content = [
    { type: "input_text", text: "Compare" },
    { type: "input_image", image_url: "data:image/png;base64,AAAA", detail: "low" },
    { type: "input_image", file_id: "file-1" },
    { type: "input_file", filename: "a.pdf", file_data: "data:application/pdf;base64,AAAA" },
  ];
  const refusal = { ...says(""), content: [{ type: "refusal", refusal: "No." }] };
  expect(
    (await rowOf(refusal, { input: [{ role: "user", content }] })).messages.map((each) => each.content),
  ).toEqual([
    [
      { type: "text", text: "Compare" },
      { type: "image_url", image_url: { url: "data:image/png;base64,AAAA", detail: "low" } },
      { type: "text", text: "[image: file-1]" },
      { type: "text", text: "[file: a.pdf]" },
    ],
    "No.",
  ]);
});

test("hosted and custom tools are kept, with their calls and results", async () => {
  const grammar = { syntax: "regex", definition: ".*" };
  const mcp = { type: "mcp", server_label: "docs" };
  const listing = { id: "mcpl_1", type: "mcp_list_tools", tools: [] };
  const row = await rowOf(
    [
      listing,
      { id: "ws_1", type: "web_search_call", status: "completed", action: { query: "cats" } },
      { id: "mcp_1", type: "mcp_call", name: "find", arguments: "{}", output: null, error: "Down" },
      { id: "ig_1", type: "image_generation_call", status: "completed", result: "AAAA" },
      says("Found."),
      { id: "ctc_1", type: "custom_tool_call", call_id: "call_1", name: "sql", input: "SELECT 1" },
    ],
    {
      tools: [
        { type: "web_search" },
        { ...mcp, authorization: "short", headers: { key: "short" } },
        { type: "custom", name: "sql", format: { type: "grammar", ...grammar } },
        { type: "namespace", name: "crm", tools: [{ type: "function", name: "lookup" }] },
      ],
    },
  );
  expect(row.tools).toEqual([
    { type: "web_search" },
    mcp,
    { type: "custom", custom: { name: "sql", format: { type: "grammar", grammar } } },
    { type: "function", function: { name: "lookup" } },
  ]);
  expect(row.messages.slice(1)).toEqual([
    {
      role: "assistant",
      content: "",
      tool_calls: [
        asCall("ws_1", "web_search", { action: { query: "cats" } }),
        asCall("mcp_1", "find", {}),
        asCall("ig_1", "image_generation", {}),
      ],
    },
    { role: "tool", tool_call_id: "ws_1", content: '{"status":"completed"}' },
    { role: "tool", tool_call_id: "mcp_1", content: '{"error":"Down"}' },
    {
      role: "tool",
      tool_call_id: "ig_1",
      content: [{ type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } }],
    },
    { role: "assistant", content: "Found.", tool_calls: [asCall("call_1", "sql", { input: "SELECT 1" })] },
  ]);
  expect(row.input_metadata.session_data.other_items).toEqual([listing]);
});

test("an empty result stays empty, and history that was never captured is flagged", async () => {
  const call = calls("ping");
  const row = await rowOf("Fine.", { previous_response_id: "resp_gone", input: [call, resultFor(call, "")] });
  expect(row.messages[1]).toEqual({ role: "tool", tool_call_id: call.call_id, content: "" });
  expect(row.input_metadata.session_data.unresolved).toEqual([{ kind: "response", id: "resp_gone" }]);
});

test("a request that failed is a row with its error and an id of its own", async () => {
  const { rows } = await recorded(
    ({ response }) => sendError(response, 400, "Too long."),
    async (openai) => {
      for (const input of ["One", "Two"])
        await openai.responses.create({ model: "m", input }).catch(() => {});
    },
  );
  expect(rows[0]).toMatchObject({
    messages: [{ content: "One" }],
    rollout_status: { code: 13, message: "Too long." },
  });
  expect(new Set(rows.map((row) => row.input_metadata.row_id)).size).toBe(2);
});

test("a session's name in place of the session gets advice", () => {
  expect(() => toEvaluationRows("checkout")).toThrow("loadSession");
});

test("after a handoff, each split row has the instructions, tools, parameters and date of its own turn", async () => {
  const [transfer, tool] = [calls("transfer"), (name) => ({ type: "function", name })];
  const { rows } = await recorded(
    ({ number, body, response }) =>
      sendJson(response, {
        ...responseFor(body, [number === 1 ? transfer : says("Refunded.")]),
        created_at: number * 86_400,
      }),
    async (openai) => {
      const triage = {
        model: "small",
        instructions: "Triage.",
        tools: [tool("transfer")],
        tool_choice: "required",
      };
      const { id } = await openai.responses.create({ ...triage, input: "Refund me" });
      const refunds = { model: "large", instructions: "Refunds.", tools: [tool("refund")] };
      await openai.responses.create({
        ...refunds,
        previous_response_id: id,
        input: [resultFor(transfer, "ok")],
      });
    },
  );
  const split = multiTurnAssistantToGroundTruth(JSON.parse(JSON.stringify(rows)));
  expect(
    split.map(({ messages, tools, created_at, input_metadata: { completion_params: params } }) => [
      messages.map(({ content }) => content),
      tools.map((each) => each.function.name),
      [params.model, params.tool_choice, created_at.slice(0, 10)],
    ]),
  ).toEqual([
    [["Triage.", "Refund me"], ["transfer"], ["small", "required", "1970-01-02"]],
    [["Refunds.", "Refund me", "", "ok"], ["refund"], ["large", undefined, "1970-01-03"]],
  ]);
  expect(split.map((row) => row.input_metadata.cluster_id)).toEqual(
    Array(2).fill(rows[0].input_metadata.row_id),
  );
});

test("the branches of a conversation are one cluster", async () => {
  const { rows } = await recorded(["Hi", "A", "B"], async (openai) => {
    const { id } = await openai.responses.create({ model: "m", input: "Hello" });
    for (const input of ["a", "b"])
      await openai.responses.create({ model: "m", input, previous_response_id: id });
  });
  const split = multiTurnAssistantToGroundTruth(rows);
  expect(split.map((row) => row.input_metadata.cluster_id)).toEqual(
    Array(3).fill(rows[0].input_metadata.row_id),
  );
});

test("a row keeps the request's metadata, and has the cost when the price is known", async () => {
  const { input_metadata, execution_metadata } = await rowOf("Hi", {
    model: "gpt-4.1",
    metadata: { plan: "pro" },
  });
  const { prompt_tokens, completion_tokens } = execution_metadata.usage;
  expect(input_metadata.session_data.metadata).toEqual({ plan: "pro" });
  expect(execution_metadata.cost_metrics.total_cost_dollar).toBeCloseTo(
    (2 * prompt_tokens + 8 * completion_tokens) / 1e6,
    12,
  );
  expect((await rowOf("Hi")).execution_metadata).not.toHaveProperty("cost_metrics");
});

test("no usage is absent, a request for approval is kept, and a reply that was cut short says so", async () => {
  const approval = {
    id: "mcpr_1",
    type: "mcp_approval_request",
    name: "drop",
    arguments: "{}",
    server_label: "db",
  };
  const cut = { usage: undefined, status: "incomplete", incomplete_details: { reason: "max_output_tokens" } };
  const { rows } = await recorded(
    ({ body, response }) => sendJson(response, { ...responseFor(body, [approval]), ...cut }),
    (openai) => openai.responses.create({ model: "gpt-4.1", input: "Go" }),
  );
  expect(Object.keys(rows[0].execution_metadata)).toEqual(["duration_seconds", "finish_reason"]);
  expect(rows[0].input_metadata.session_data.other_items).toEqual([approval]);
  expect(rows[0].rollout_status).toEqual({
    code: 11,
    message: "The response was cut short (max_output_tokens).",
  });
});
