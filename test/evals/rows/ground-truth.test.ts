import { expect, test } from "vitest";
import { multiTurnAssistantToGroundTruth } from "../../../src/evals/index.ts";

const conversation = (callId, last) => ({
  messages: [
    { role: "user", content: "Weather?" },
    {
      role: "assistant",
      tool_calls: [
        { id: callId, type: "function", function: { name: "weather", arguments: '{"city":"Oslo"}' } },
      ],
    },
    { role: "tool", tool_call_id: callId, content: "rain" },
    { role: "assistant", content: "It rains." },
    { role: "user", content: last },
    { role: "assistant", content: `About ${last}` },
  ],
  tools: [{ type: "function", function: { name: "weather" } }],
  input_metadata: { row_id: callId },
});

test("each assistant message becomes the ground truth of the messages before it", () => {
  const given = conversation("one", "wind");
  const rows = multiTurnAssistantToGroundTruth([given]);
  expect(rows.map((row) => [row.input_metadata.row_id, row.messages.length, row.ground_truth])).toEqual([
    ["one:1", 1, 'assistant: \n[Tool Call: weather({"city":"Oslo"})]'],
    ["one:3", 3, "assistant: It rains."],
    ["one:5", 5, "assistant: About wind"],
  ]);
  expect(rows[2].tools).toEqual(given.tools);
  expect(given).toEqual(conversation("one", "wind"));
});

test("a prefix that the dataset repeats is asked once, whatever its call ids", () => {
  const rows = multiTurnAssistantToGroundTruth([conversation("one", "wind"), conversation("two", "snow")]);
  expect(rows.map((row) => row.input_metadata.row_id)).toEqual(["one:1", "one:3", "one:5", "two:5"]);
});

test("the same words about another image are another question", () => {
  const about = (url) => ({
    messages: [
      { role: "user", content: [{ type: "image_url", image_url: { url } }] },
      { role: "assistant", content: "A cat." },
    ],
  });
  expect(multiTurnAssistantToGroundTruth([about("a.png"), about("b.png"), about("a.png")])).toHaveLength(2);
});
