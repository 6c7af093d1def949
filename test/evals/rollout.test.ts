import { expect, test } from "vitest";
import { SingleTurnRolloutProcessor } from "../../src/evals/index.ts";
import { asks, liveProvider } from "../support/evaluation.ts";
import { calls } from "../support/replies.ts";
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
