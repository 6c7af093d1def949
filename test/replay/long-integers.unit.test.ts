import { expect, test } from "vitest";
import { dialectOf } from "../../src/dialects/index.ts";
import { withoutTokens } from "../../src/dialects/ollama/stream.ts";
import { withoutLogprobs } from "../../src/dialects/openai/streams.ts";
import { rewriteResponse } from "../../src/matching/rewrite.ts";
import { patternFinder } from "../../src/matching/search.ts";

// The two ids parse to one number, and JavaScript would put the name "1" first.
const ARGUMENTS = '{"2":9007199254740993,"1":9007199254740992,"sum":20.0}';

const GEMINI = { method: "POST", upstream: "gemini", path: "/v1/models/m:streamGenerateContent" };
const OLLAMA = { method: "POST", upstream: "ollama", path: "/v1/api/chat" };

const geminiChunks = [
  '{"candidates":[{"content":{"parts":[{"text":"Dear An"}]}}]}',
  `{"candidates":[{"content":{"parts":[{"text":"na"},{"functionCall":{"name":"t","args":${ARGUMENTS}}}]}}]}`,
];
const ollamaLines = [
  '{"message":{"content":"Dear An"}}\n',
  `{"message":{"content":"na","tool_calls":[{"function":{"name":"t","arguments":${ARGUMENTS}}}]},"logprobs":[{"token":"na"}]}\n`,
];

const reply = (type: string, body: string[]) => ({ status: 200, headers: { "content-type": type }, body });
const ollamaReply = reply("application/x-ndjson", ollamaLines);

test.each([
  [
    "Gemini's events",
    GEMINI,
    reply(
      "text/event-stream",
      geminiChunks.map((chunk) => `data: ${chunk}\n\n`),
    ),
  ],
  ["Gemini's list", GEMINI, reply("application/json", [`[${geminiChunks[0]},\n`, `${geminiChunks[1]}]`])],
  ["Ollama's lines", OLLAMA, ollamaReply],
])("an edit to a text in %s leaves the digits of a tool's arguments", (_, route, response) => {
  const rewriter = { find: patternFinder("name", /Anna/), replace: () => "Bob", dialect: dialectOf(route) };
  const edited = rewriteResponse(response, rewriter).body.join("");

  expect(edited).toContain("Dear Bo");
  expect(edited).toContain(ARGUMENTS);
});

test.each([withoutTokens, withoutLogprobs])("dropping log probabilities leaves those digits too", (drop) => {
  const kept = drop(ollamaReply).body.join("");

  expect(kept).not.toContain('"token"');
  expect(kept).toContain(ARGUMENTS);
});
