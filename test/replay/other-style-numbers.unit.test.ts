import { describe, expect, test } from "vitest";
import { gatherText } from "../../src/core/streamed-text.ts";
import { dialectOf } from "../../src/dialects/index.ts";
import { restyled } from "../../src/replay/other-styles.ts";

const REQUESTS = {
  responses: { path: "/v1/responses" },
  chat: { path: "/v1/chat/completions" },
  anthropic: { upstream: "anthropic", path: "/v1/messages" },
  gemini: { upstream: "gemini", path: "/v1/models/m:generateContent" },
  interactions: { upstream: "gemini", path: "/v1/interactions" },
  converse: { upstream: "bedrock", path: "/v1/model/m/converse" },
  invoke: { upstream: "bedrock", path: "/v1/model/anthropic.claude-opus-5/invoke" },
  ollama: { upstream: "ollama", path: "/v1/api/chat" },
};

const ID = "9007199254740993";
const usage = { inputTokens: 1, outputTokens: 1, totalTokens: 2, cachedTokens: 0, reasoningTokens: 0 };
// JavaScript cannot write these numbers, so short ones hold their places until the reply is text.
const draft = {
  text: '{"order":77777}',
  toolCalls: [{ name: "t", input: { ids: [77777, -77777], sum: 88888 } }],
  usage,
  seed: "s",
};

describe.each(Object.keys(REQUESTS))("%s", (name) => {
  const request = { method: "POST", ...REQUESTS[name], body: { model: "m", messages: [] } };
  const dialect = dialectOf(request);
  const { writer } = dialect;
  const styles = writer.styles(request);
  const [plain, streamed] = [styles[0], styles.find(({ query }) => query === "alt=sse") ?? styles.at(-1)];

  function replyTo(styled) {
    const written = writer.writeReply(writer.compose(draft, styled), styled);
    const { body } = gatherText(written, dialect);
    const exact = body.map((part) => part.replaceAll("77777", ID).replaceAll("88888", "20.0"));
    return { ...written, body: exact };
  }

  test.each([
    ["a stream derived from a plain reply", plain, streamed],
    ["a plain reply derived from a stream", streamed, plain],
  ])("%s keeps the digits of a tool's arguments", (_, recordedAs, askedAs) => {
    const derived = restyled(replyTo(recordedAs), askedAs, dialect);
    const text = textOf(derived);
    expect(text).toContain(`{"ids":[${ID},-${ID}],"sum":20.0}`);
    expect(text).toContain(`{"order":${ID}}`);
    expect(text).not.toContain("[number");
  });

  /** The frames as they are sent, and each text whole, with no escapes or spacing. */
  const textOf = (response) =>
    [...response.body, ...gatherText(response, dialect).body].join("").replace(/[\\\s]/g, "");
});
