import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { recordedResponse } from "../../../src/core/http/exchange.ts";
import { decodeText } from "../../../src/core/http/request.ts";
import { dialectOf } from "../../../src/dialects/index.ts";
import {
  bytesOf,
  headersOf,
  loadAllCassettes,
  loadCassettes,
  trafficDir,
} from "../../support/real-traffic/traffic.ts";
import { asSent } from "../../support/stubs.ts";

const turns = [...loadAllCassettes(), ...loadCassettes("providers")].flatMap(({ name, exchanges }) =>
  exchanges.flatMap(({ request: { method, path: target, body }, response: sent }, index) => {
    const [path, query] = target.replace(/^\/v1\w+|^\/openai(\/deployments\/[^/]+|\/v1)?/, "/v1").split("?");
    const request = { method, path, query, ...decodeText(body ?? "") };
    const dialect = dialectOf(request);
    if (!dialect.writer?.accepts(request) || dialect.writer.styles(request).length === 0) return [];
    const response = recordedResponse(sent.status, headersOf(sent), bytesOf(sent));
    const reading = dialect.reader.readTurn({ request, response });
    return reading.isGenerated && !reading.turn.error
      ? { name: `${name} #${index}`, dialect, request, response, reading }
      : [];
  }),
);

/** A filtered choice of Azure's has no message, and in a stream that is an empty one. */
const said = (output) => output.filter(({ kind, parts }) => kind !== "message" || parts.length > 0);

const answerOf = ({
  turn: { responseId, model, usage, status, finishReason },
  output,
  otherChoices = [],
}) => ({
  ...{ responseId, model, usage, status, finishReason, output: said(output) },
  otherChoices: otherChoices.map(answerOf),
});

function draftOf({ output }) {
  const joined = (holders) => holders.map(({ text }) => text).join("") || undefined;
  const parts = output.flatMap(({ kind, parts }) => (kind === "message" ? parts : []));
  return {
    reasoning: joined(output.filter(({ kind }) => kind === "reasoning")),
    text: joined(parts.filter(({ type }) => type === "text")),
    refusal: joined(parts.filter(({ type }) => type === "refusal")),
    toolCalls: output
      .filter(({ tool }) => tool === "function" || tool === "custom")
      .map((call) => ({ name: call.name, input: call.arguments })),
  };
}

const serving = ({ body, headers }) => ({
  apiKey: "none",
  fetch: async () => new Response(body.join(""), { headers }),
});
const asked = { model: "m", messages: [], max_tokens: 1 };
const HELPERS = {
  responses: (stream) => new OpenAI(serving(stream)).responses.stream({ model: "m" }).finalResponse(),
  chat: (stream) => new OpenAI(serving(stream)).chat.completions.stream(asked).finalChatCompletion(),
  anthropic: (stream) => new Anthropic(serving(stream)).beta.messages.stream(asked).finalMessage(),
};

describe.skipIf(!trafficDir).each(["responses", "chat", "anthropic", "gemini"])(
  "%s",
  { timeout: 240_000 },
  (name) => {
    const own = turns.filter(({ dialect }) => dialect.name === name);

    test("every real turn reads the same after it is written in each style", () => {
      expect(own.length).toBeGreaterThan(100);
      for (const { name, dialect, request, response, reading } of own) {
        const reply = dialect.reader.fold(response);
        for (const styled of dialect.writer.styles(request)) {
          const written = dialect.writer.writeReply(reply, styled);
          const expected = answerOf(reading);
          // A chat stream has usage only when it is asked to.
          if (dialect.name === "chat" && styled.body.stream && !styled.body.stream_options?.include_usage)
            expected.usage = undefined;
          expect
            .soft(answerOf(dialect.reader.readTurn({ request: styled, response: written })), name)
            .toEqual(expected);
          expect.soft(dialect.replies.outcome(written, styled), name).toBe("answer");
        }
      }
    });

    test("what every real turn said and called survives as a stub", () => {
      for (const { name, dialect, request, reading } of own) {
        const draft = draftOf(reading);
        const { writer } = dialect;
        const reply = writer.compose({ ...draft, usage: reading.turn.usage ?? {}, seed: "0" }, request);
        const read = dialect.reader.readTurn({ request, response: writer.writeReply(reply, request) });
        expect.soft(draftOf(read), name).toEqual(draft);
      }
    });

    test.skipIf(!HELPERS[name])(
      "the SDK's stream helper finds every real turn in its written stream",
      async () => {
        for (const { name: turn, dialect, request, response, reading } of own) {
          const { writer } = dialect;
          const stream = writer.writeReply(dialect.reader.fold(response), writer.styles(request).at(-1));
          const final = await HELPERS[name](stream).catch((error) => ({ error: error.message }));
          const read = dialect.reader.readTurn({
            request,
            response: { status: 200, headers: {}, body: [JSON.stringify(asSent(final))] },
          });
          expect.soft(read.turn.error, turn).toBeUndefined();
          expect.soft(asSent(said(read.output)), turn).toEqual(asSent(said(reading.output)));
        }
      },
    );
  },
);
