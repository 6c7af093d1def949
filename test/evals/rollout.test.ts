import { describe, expect, test } from "vitest";
import {
  AgentRolloutProcessor,
  multiTurnAssistantToGroundTruth,
  SingleTurnRolloutProcessor,
} from "../../src/evals/index.ts";
import { recorded, WEATHER_TOOL } from "../support/conversations.ts";
import { asks, behindProxy, evaluate, liveProvider, scored } from "../support/evaluation.ts";
import { calls, reasons } from "../support/replies.ts";
import { temporaryDir, upstream } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";

const weather = { type: "function", function: { name: "weather", parameters: { type: "object" } } };
const rollout = (row, params = { model: "m" }, options = undefined) =>
  new SingleTurnRolloutProcessor(options).rollout(row, params);

test("the model answers in place of the last assistant message, with the row's tools", async () => {
  const { requests } = await liveProvider(() => calls("weather", { city: "Oslo" }));
  const messages = [...asks("Weather?").messages, { role: "assistant", content: "Old answer" }];
  const row = await rollout({ messages, tools: [weather, { type: "web_search" }] }, { model: "m", seed: 4 });

  expect(requests.map(({ body }) => body)).toEqual([
    { model: "m", seed: 4, ...asks("Weather?"), tools: [weather] },
  ]);
  expect(row.messages).toMatchObject([
    messages[0],
    { role: "assistant", tool_calls: [{ function: { name: "weather", arguments: '{"city":"Oslo"}' } }] },
  ]);
  expect(row.execution_metadata).toMatchObject({ finish_reason: "tool_calls", tool_call_count: 1 });
  expect(row.execution_metadata.usage.total_tokens).toBeGreaterThan(0);

  await rollout({ messages }, { model: "m" }, { dropTrailingAssistantMessages: false });
  expect(requests[1].body.messages).toEqual(messages);
});

test("what only the Responses API accepts is translated or left out", async () => {
  const { requests } = await liveProvider();
  const id = `ws_${"0".repeat(50)}`;
  const call = { id, type: "function", function: { name: "web_search", arguments: "{}" }, kind: "hosted" };
  const messages = [
    { role: "assistant", reasoning_content: "Hm.", tool_calls: [call] },
    {
      role: "tool",
      name: "web_search",
      tool_call_id: id,
      content: [{ type: "image_url", image_url: { url: "x" } }],
    },
  ];
  const params = { max_output_tokens: 9, reasoning: { effort: "low" }, truncation: "auto", top_logprobs: 0 };
  await rollout(
    { messages },
    { model: "m", ...params, parallel_tool_calls: true, top_p: null, extra_body: { k: 1 } },
  );

  const shortId = requests[0].body.messages[1].tool_call_id;
  expect(shortId.length).toBeLessThanOrEqual(40);
  expect(requests[0].body).toEqual({
    model: "m",
    max_completion_tokens: 9,
    reasoning_effort: "low",
    k: 1,
    messages: [
      {
        role: "assistant",
        content: "",
        tool_calls: [{ id: shortId, type: "function", function: call.function }],
      },
      { role: "tool", content: "[image]", tool_call_id: shortId },
    ],
  });
});

test("a reply with no message is a failure, not an empty answer", async () => {
  await liveProvider(({ response }) => sendJson(response, { choices: [] }));
  await expect(rollout(asks("Hi"))).rejects.toThrow("holds no message");
});

const full = (row) => scored(row, 1);

test("a captured JSON schema and tool_choice are sent to every candidate, in its API's form", async () => {
  const schema = { name: "report", strict: true, schema: { type: "object" } };
  const asked = {
    text: { format: { type: "json_schema", ...schema } },
    tool_choice: { type: "function", name: "get_weather" },
  };
  const { rows } = await recorded([calls("get_weather")], (openai) =>
    openai.responses.create({ model: "m", input: "Go", tools: [WEATHER_TOOL], ...asked }),
  );
  const { requests } = await liveProvider();
  const completionParams = [{ model: "a" }, { model: "b", response_format: null }];
  await evaluate(
    { inputRows: multiTurnAssistantToGroundTruth(rows), completionParams, maxConcurrentRollouts: 1 },
    full,
  );
  await new AgentRolloutProcessor({ api: "responses" }).rollout(rows[0], { model: "c" });

  const [a, b, c] = requests.map(({ body }) => body);
  expect(a.response_format).toEqual({ type: "json_schema", json_schema: schema });
  expect(a.tool_choice).toEqual({ type: "function", function: { name: "get_weather" } });
  expect(b).not.toHaveProperty("response_format");
  expect(c).toEqual({ model: "c", ...asked, input: asks("Go").messages, tools: [WEATHER_TOOL] });
});

test("a row whose ground truth calls a tool that cannot be offered is left out, and counted", async () => {
  const { requests } = await liveProvider();
  const calling = (name) =>
    asks(name, {
      tools: [weather, { type: "web_search" }],
      ground_truth: `assistant: \n[Tool Call: ${name}({})]`,
    });
  const options = {
    inputRows: [calling("web_search"), calling("weather")],
    completionParams: [{ model: "m" }],
  };
  const { leaderboard, output } = await evaluate(options, full);
  expect(requests.map(({ body }) => body.messages[0].content)).toEqual(["weather"]);
  expect(leaderboard).toMatchObject({ passed: true, rows: 1, leftOut: 1 });
  expect(output).toContain(
    "Left out 1 row whose ground truth calls a tool that cannot be offered: web_search.",
  );
  expect((await evaluate({ ...options, inputRows: [calling("web_search")] }, full)).error.message).toContain(
    "such as web_search",
  );
});

test("entries with labels and instructions compare prompts, and the evaluator sees one question", async () => {
  const { requests } = await liveProvider();
  const messages = [{ role: "system", content: "Old." }, ...asks("Hi").messages];
  const completionParams = [
    { model: "m", label: "today" },
    { model: "m", label: "terse", instructions: "Be terse." },
  ];
  const { models, rows } = await evaluate({ inputRows: [{ messages }], completionParams }, full);
  expect(requests.map(({ body }) => body)).toEqual([
    { model: "m", messages },
    { model: "m", messages: [{ role: "system", content: "Be terse." }, messages[1]] },
  ]);
  expect(models.map(({ model }) => model)).toEqual(["today", "terse"]);
  expect(rows.map((row) => row.messages[0].content)).toEqual(["Old.", "Old."]);
});

describe.each(["chat", "responses"])("an agent's rollout over %s", (api) => {
  const called = (id, text) => ({
    role: "assistant",
    tool_calls: [{ id, type: "function", function: { name: "weather", arguments: text } }],
  });
  const captured = {
    messages: [
      ...asks("Weather in Oslo?").messages,
      called("one", '{ "unit": "C", "city": "Oslo" }'),
      { role: "tool", tool_call_id: "one", content: "pending" },
      called("two", '{"city":"Oslo","unit":"C"}'),
      { role: "tool", tool_call_id: "two", content: "rain" },
      { role: "assistant", content: "It rains." },
    ],
    tools: [weather],
    input_metadata: { completion_params: { tool_choice: "required" } },
  };
  const resultsIn = ({ messages, input }) =>
    (messages ?? input).flatMap((item) => item.output ?? (item.role === "tool" ? item.content : []));
  const oslo = () => calls("weather", { city: "Oslo", unit: "C" });
  const options = {
    inputRows: [captured],
    completionParams: [{ model: "gpt-4.1" }],
    rolloutProcessor: new AgentRolloutProcessor({ api, maxTurns: 4 }),
  };

  test("answers calls from the capture, tells the model of one that was never captured, and replays", async () => {
    const thought = reasons("Hm.");
    const replies = [
      [thought, oslo(), calls("weather", { city: "Rome" })],
      [oslo(), oslo()],
      "Rain in Oslo.",
    ];
    const [dir, provider] = [temporaryDir(), await upstream(({ number }) => replies[number - 1])];
    await behindProxy({ dir, upstream: provider.url });
    const { rows, models, output } = await evaluate(options, full);

    const bodies = provider.requests.map(({ body }) => body);
    expect(resultsIn(bodies[2])).toEqual([
      "pending",
      "Error: weather has no result for these arguments.",
      "rain",
      "rain",
    ]);
    expect(bodies.map((body) => body.tool_choice)).toEqual(["required", undefined, undefined]);
    expect(bodies[1].input?.[1]).toEqual(api === "responses" ? thought : undefined);
    expect(rows[0].messages.map(({ role }) => role[0]).join("")).toBe("uattatta");
    expect(rows[0]).toMatchObject({
      ground_truth: "assistant: It rains.",
      execution_metadata: { tool_call_count: 4 },
    });
    expect(output).toContain("gpt-4.1 made 1 tool call that the capture could not answer.");

    await behindProxy({ dir });
    const replayed = await evaluate(options, full);
    expect(replayed.rows[0].messages).toEqual(rows[0].messages);
    expect(replayed.models[0].costUsd).toBe(models[0].costUsd);
    expect(models[0].costUsd).toBeGreaterThan(0);
  });

  test("that never stops calling tools scores 0", async () => {
    const { requests } = await liveProvider(oslo);
    const { models, output } = await evaluate(options, full);
    expect(requests).toHaveLength(4);
    expect(models).toMatchObject([{ winRate: 0, valid: 1, failed: 1 }]);
    expect(output).toContain("still calling tools after 4 turns");
  });
});

test("an agent's options are checked", () => {
  expect(() => new AgentRolloutProcessor({ api: "completions" })).toThrow('"chat" or "responses"');
});
