import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { toEvaluationRows } from "../../../src/evals/index.ts";
import { cassetteSession } from "../../support/real-traffic/cassette-session.ts";
import { cassettePlayer } from "../../support/real-traffic/play-cassettes.ts";
import { loadCassettes, trafficDir } from "../../support/real-traffic/traffic.ts";
import { proxy, recordingsIn, temporaryDir } from "../../support/setting.ts";

const APIS = {
  vertex: {
    upstream: "vertex",
    variable: "GOOGLE_VERTEX_BASE_URL",
    instructions: { systemInstruction: { parts: [{ text: "Be brief." }] } },
  },
  interactions: {
    upstream: "gemini",
    variable: "GOOGLE_GEMINI_BASE_URL",
    instructions: { system_instruction: "Be brief." },
  },
  ollama: { upstream: "ollama", variable: "OLLAMA_HOST", instructions: { options: { temperature: 0.9 } } },
};

const cassettes = loadCassettes("clouds").filter(({ tags }) => tags[0] in APIS);

const valuesOf = ({ body }) =>
  /^(event|data):/.test(body)
    ? [...body.matchAll(/^data: ?(\{.*)/gm)].map(([, data]) => JSON.parse(data))
    : [JSON.parse(body)];

const isTurn = ({ request, response }) => response.status === 200 && !request.path.endsWith(":countTokens");

/** What a cassette's replies say and call, and the results that its requests bring, read with none of the code under test. */
function census({ exchanges }) {
  const counted = { texts: [], calls: [], results: new Set(), tokens: 0 };
  for (const { request, response } of exchanges.filter(isTurn)) {
    const events = valuesOf(response);
    const pieces = events.flatMap(({ candidates, steps = [], delta, message }) => [
      ...(candidates?.[0].content?.parts ?? []),
      ...steps.flatMap(({ content = [] }) => content),
      delta ?? { text: message?.content },
      ...(message?.tool_calls ?? []),
    ]);
    counted.texts.push(pieces.map(({ text = "", thought }) => (thought ? "" : text)).join(""));
    counted.calls.push(...pieces.flatMap((piece) => (piece.functionCall ?? piece.function)?.name ?? []));
    const last = events.at(-1);
    counted.tokens +=
      last.usageMetadata?.totalTokenCount ??
      (last.interaction ?? last).usage?.total_tokens ??
      (last.prompt_eval_count + last.eval_count || 0);
    for (const { parts } of valuesOf(request)[0].contents ?? [])
      for (const { functionResponse } of parts)
        if (functionResponse) counted.results.add(JSON.stringify(functionResponse));
  }
  return { ...counted, texts: counted.texts.filter(Boolean), results: counted.results.size };
}

describe.skipIf(!trafficDir)(
  "real traffic of Vertex AI, Interactions and Ollama (needs RESPOOL_TRAFFIC)",
  () => {
    test("it passes through unchanged, replays byte for byte, and is accepted under another set-up", {
      timeout: 120_000,
    }, async () => {
      const dir = temporaryDir();
      const { api, play, all } = await cassettePlayer(cassettes, {
        baseOf: ({ env }, { tags }) => env[APIS[tags[0]].variable],
      });
      const upstreams = Object.fromEntries(
        Object.values(APIS).map(({ upstream }) => [upstream, new URL(api.url).origin]),
      );
      const recorder = await proxy({ dir, upstreams, mode: "record", recordErrors: true });
      expect(cassettes.length).toBeGreaterThanOrEqual(56);
      expect(await play(recorder)).toEqual(all("recorded"));
      await recorder.close();
      await api.close();

      expect(await play(await proxy({ dir }))).toEqual(all("replayed"));
      expect(
        recordingsIn(dir).filter((file) => readFileSync(join(dir, file), "utf8").includes("[redacted")),
      ).toEqual([]);

      const edited = (exchange) => {
        const { tags } = cassettes.find(({ exchanges }) => exchanges.includes(exchange));
        // A prompt that was blocked has no answer to accept.
        const isAnswered = isTurn(exchange) && !exchange.response.body.includes("blockReason");
        return isAnswered
          ? { ...JSON.parse(exchange.request.body), ...APIS[tags[0]].instructions }
          : undefined;
      };
      const { wrong, outcomes } = await play(await proxy({ dir, mode: "accept" }), edited);
      expect(wrong).toEqual([]);
      expect(outcomes.accepted).toBe(cassettes.flatMap(({ exchanges }) => exchanges).filter(edited).length);
    });

    test("its rows have every text, call and result, and its turns every token", async () => {
      for (const cassette of cassettes) {
        const session = await cassetteSession({ ...cassette, tags: [APIS[cassette.tags[0]].upstream] });
        const messages = toEvaluationRows(session).flatMap((row) => row.messages);
        const textOf = ({ content }) =>
          typeof content === "string" ? content : (content ?? []).map(({ text }) => text ?? "").join("");
        const said = messages.filter(({ role }) => role === "assistant");
        const turns = new Set(session.conversations.flatMap((conversation) => conversation.turns));
        const { texts, calls, results, tokens } = census(cassette);
        const called = said.flatMap(({ tool_calls = [] }) => tool_calls.map((call) => call.function.name));

        expect
          .soft(
            texts.filter((text) => !said.some((message) => textOf(message).includes(text))),
            cassette.name,
          )
          .toEqual([]);
        expect.soft(called, cassette.name).toEqual(expect.arrayContaining(calls));
        expect.soft(called.length, cassette.name).toBeGreaterThanOrEqual(calls.length);
        expect
          .soft(messages.filter(({ role }) => role === "tool").length, cassette.name)
          .toBeGreaterThanOrEqual(results);
        expect
          .soft(
            [...turns].reduce((sum, { usage }) => sum + (usage?.totalTokens ?? 0), 0),
            cassette.name,
          )
          .toBe(tokens);
      }
    });
  },
);
