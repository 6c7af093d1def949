import { expect, test } from "vitest";
import { responses } from "../../src/dialects/responses/index.ts";
import { replacingInReply } from "../../src/matching/placeholders.ts";

function mayMatch(pieces, print) {
  const reply = pieces.map((piece) => `data: ${print(piece)}\n\n`).join("");
  return replacingInReply(String, responses).mayMatchReply(Buffer.from(reply));
}

test.for([
  ["a last field", (delta) => JSON.stringify({ delta })],
  ["a first field", (delta) => JSON.stringify({ delta, index: 0 })],
  ["a spaced list", (delta) => `[ ${JSON.stringify(delta)} ]`],
  ["a string", JSON.stringify],
  ["escapes", (delta) => JSON.stringify({ delta }).replace("[", "\\u005b")],
  ["plain text", (delta) => delta],
])("a placeholder is not overlooked, wherever events split it: in %s", ([, print]) => {
  const text = "Use [redacted:2] now";
  for (let at = 0; at <= text.length; at++)
    expect(mayMatch([text.slice(0, at), text.slice(at)], print), `at ${at}`).toBe(true);
});

test("a stream without a placeholder is not parsed", () => {
  const event = (delta) => JSON.stringify({ delta, logprobs: [], required: ["date"] });
  expect(mayMatch(["Hello ", "[1]"], event)).toBe(false);
});
