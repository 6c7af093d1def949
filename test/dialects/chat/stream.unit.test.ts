import { expect, test } from "vitest";
import { readTurn } from "../../../src/dialects/index.ts";
import { exchange, user } from "../../support/entries.ts";
import { frameOf } from "../../support/replies.ts";

const read = (chunks) =>
  readTurn(
    exchange("POST", "/chat/completions", { messages: [user("Go")], stream: true }, chunks.map(frameOf))
      .recording,
  );
const chunk = (delta, choice) => ({ id: "c", model: "m", choices: [{ index: 0, delta, ...choice }] });
const piece = (index, id, name, text) =>
  chunk({ tool_calls: [{ index, id, function: { name, arguments: text } }] });
const none = undefined;

test.each([
  [
    "two ids at index 0",
    [piece(0, "x", "a", '{"n":1}'), piece(0, "y", "b", '{"n"'), piece(0, none, none, ":2}")],
  ],
  ["empty ids at index 0", [piece(0, "", "a", '{"n":1}'), piece(0, "", "b", '{"n":2}')]],
  [
    "no index",
    [piece(none, "x", "a", '{"n"'), piece(none, none, none, ":1}"), piece(none, "y", "b", '{"n":2}')],
  ],
  [
    "the id and name in every piece",
    [piece(0, "x", "a", '{"n"'), piece(1, "y", "b", '{"n":2}'), piece(0, "x", "a", ":1}")],
  ],
  [
    "a new id in every piece",
    [piece(0, "x", "a", '{"n"'), piece(0, "z", "", ":1}"), piece(1, "y", "b", '{"n":2}')],
  ],
])("calls streamed with %s are two calls", (_, chunks) => {
  expect(read(chunks).output.map((call) => call.name + call.arguments)).toEqual(['a{"n":1}', 'b{"n":2}']);
});

test("content that comes as lists of parts is all kept", () => {
  const parts = (text) => chunk({ content: [{ type: "text", text }] });
  expect(
    read([chunk({ content: "" }), parts("One "), parts("two "), chunk({ content: "three" })]).output[0].text,
  ).toBe("One two three");
});

test("a last chunk with empty fields blanks nothing, and usage is found where providers put it", () => {
  const usage = { prompt_tokens: 1, completion_tokens: 2, total_tokens: 3 };
  const blank = { id: "", model: "", choices: [{ index: 0, finish_reason: "" }] };
  const ends = [
    chunk({}, { finish_reason: "stop", usage }),
    { ...chunk({}, { finish_reason: "stop" }), x_groq: { usage } },
  ];
  for (const end of ends)
    expect(read([chunk({ content: "Hi" }), end, blank]).turn).toMatchObject({
      responseId: "c",
      model: "m",
      finishReason: "stop",
      usage: { totalTokens: 3 },
    });
});
