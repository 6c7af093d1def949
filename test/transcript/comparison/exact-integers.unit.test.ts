import { expect, test } from "vitest";
import { recordedResponse } from "../../../src/core/http/exchange.ts";
import { readTurn } from "../../../src/dialects/index.ts";
import { changesBetween } from "../../../src/transcript/comparison/changes.ts";
import { exactAnswerOf } from "../../../src/transcript/comparison/exact-integers.ts";
import { serialize } from "../../../src/upkeep/compare/sender.ts";
import { calls, completionFor, responseFor, says } from "../../support/replies.ts";
import { messageFrames, messageOf } from "../../support/upstreams/providers.ts";

/** JavaScript reads both as the first. */
const IDS = ["9007199254740992", "9007199254740993"];
const input = { id: 424242 };
const toolUse = messageOf([{ type: "tool_use", id: "toolu_1", name: "refund", input }]);
const inPieces = (text) => text.match(/.{1,3}/g);
const parts = [{ functionCall: { name: "refund", args: input } }];
const json = (reply) => (id) => JSON.stringify(reply).replaceAll("424242", id);

function answerIn(path, text, body = {}) {
  const type = text.startsWith("{") ? "application/json" : "text/event-stream";
  const response = recordedResponse(200, { "content-type": type }, Buffer.from(text));
  const exchange = { request: { method: "POST", path, body }, response };
  const { turn, output, setup } = readTurn(exchange);
  return exactAnswerOf([{ ...turn, output }], setup, exchange);
}

test.each([
  ["Responses", "/v1/responses", json(responseFor({}, [calls("refund", input)]))],
  ["chat", "/v1/chat/completions", json(completionFor({}, [calls("refund", input)]))],
  ["Anthropic", "/v1/messages", json(toolUse)],
  [
    "an Anthropic stream",
    "/v1/messages",
    (id) => messageFrames(toolUse, (text) => inPieces(text.replace("424242", id))).join(""),
  ],
  ["Gemini", "/v1beta/models/m:generateContent", json({ candidates: [{ content: { parts } }] })],
])("two long ids in a call's arguments differ: %s", (_name, path, replyWith) => {
  const [before, after] = IDS.map((id) => answerIn(path, replyWith(id)));
  expect(changesBetween(before, after)).toEqual([
    { aspect: "arguments", path: "refund.id", before: `${IDS[0]}n`, after: `${IDS[1]}n` },
  ]);
  expect(changesBetween(after, answerIn(path, replyWith(IDS[1])))).toEqual([]);
});

test("two long ids in structured output differ", () => {
  const body = { text: { format: { type: "json_object" } } };
  const replyWith = json(responseFor(body, [says(JSON.stringify(input))]));
  const [before, after] = IDS.map((id) => answerIn("/v1/responses", replyWith(id), body));
  expect(changesBetween(before, after)).toMatchObject([{ aspect: "output", path: "$.id" }]);
});

test("compare sends each of two ids that round alike, also in a list", () => {
  expect(serialize({ ids: [Number(IDS[0]), -Number(IDS[1])] }, IDS)).toBe(`{"ids":[${IDS[0]},-${IDS[1]}]}`);
});
