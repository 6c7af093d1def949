import { expect, test } from "vitest";
import { jsonResponse } from "../../../src/core/http/exchange.ts";
import { readTurn } from "../../../src/dialects/index.ts";
import { answerOf } from "../../../src/transcript/comparison/answer.ts";
import { changesBetween } from "../../../src/transcript/comparison/changes.ts";
import { calls, completionFor, reasons, responseFor, says } from "../../support/replies.ts";

const JSON_FORMAT = { text: { format: { type: "json_schema" } }, response_format: { type: "json_object" } };

function answer(reply, body = {}) {
  const request = { method: "POST", path: reply.choices ? "/v1/chat/completions" : "/v1/responses", body };
  const { turn, output, setup } = readTurn({ request, response: jsonResponse(200, reply) });
  return answerOf([{ ...turn, output }], setup);
}

/** The changes between two outputs, which must be the same for Responses and chat. */
function changes(before, after, body = {}) {
  const [responses, chat] = [responseFor, completionFor].map((reply) =>
    changesBetween(answer(reply(body, before), body), answer(reply(body, after), body)),
  );
  expect(chat).toEqual(responses);
  return responses;
}

test("ids, reasoning, the order of parallel calls and the spacing of arguments are no change", () => {
  const spaced = { ...calls("weather"), arguments: '{ "unit": "C", "city": "Oslo" }' };
  const before = [
    reasons("Hm"),
    calls("weather", { city: "Oslo", unit: "C" }),
    calls("weather", { city: "Rome" }),
  ];
  expect(changes(before, [reasons("Ah"), calls("weather", { city: "Rome" }), spaced])).toEqual([]);
});

test("a changed argument is held against the call that it replaces", () => {
  const weather = (...cities) => cities.map((city) => calls("weather", { city }));
  expect(changes(weather("Oslo", "Rome"), weather("Roma", "Oslo"))).toEqual([
    { aspect: "arguments", path: "weather.city", before: "Rome", after: "Roma" },
  ]);
});

test("a call that is no longer made shows in the tools, beside the text that came instead", () => {
  expect(changes([calls("refund"), calls("refund")], [calls("refund"), says("Sure?")])).toEqual([
    { aspect: "tools", before: ["refund", "refund"], after: ["refund"] },
    { aspect: "text", before: "", after: "Sure?" },
  ]);
});

test("structured output is compared by value, and broken JSON shows as text", () => {
  const before = [says('{"total":5,"items":["a"]}')];
  expect(changes(before, [says('{ "items": ["a"], "total": 5 }')], JSON_FORMAT)).toEqual([]);
  expect(changes(before, [says('{"total":5,"items":["a","b"]}')], JSON_FORMAT)).toEqual([
    { aspect: "output", path: "$.items[1]", after: "b" },
  ]);
  expect(changes(before, [says('{"tot')], JSON_FORMAT)).toMatchObject([{ aspect: "output", after: '{"tot' }]);
});

test("a refusal, a truncated answer and hosted tools are told", () => {
  const refusal = { ...says(""), content: [{ type: "refusal", refusal: "No." }] };
  expect(answer({ output: [refusal] })).toMatchObject({ ending: "refused", text: "No." });
  expect(answer({ choices: [{ message: { refusal: "No." } }] })).toMatchObject({
    ending: "refused",
    text: "No.",
  });
  expect(answer({ choices: [{ text: "Once", finish_reason: "length" }] })).toMatchObject({
    ending: "incomplete (length)",
    text: "Once",
  });
  expect(answer({ output: [{ type: "web_search_call", action: { query: "q" } }] }).calls).toEqual([
    { name: "web_search", arguments: { query: "q" } },
  ]);
});
