import { readFileSync } from "node:fs";
import { join } from "node:path";
import Anthropic from "@anthropic-ai/sdk";
import { HarnessRunSchema } from "@vitest-evals/core";
import { describe, expect, test, vi } from "vitest";
import { recordedResponse } from "../../../src/core/http/exchange.ts";
import { anthropic } from "../../../src/dialects/anthropic/index.ts";
import { gemini } from "../../../src/dialects/gemini/index.ts";
import { toEvaluationRows } from "../../../src/evals/index.ts";
import { toHarnessRun } from "../../../src/harness/index.ts";
import { cassetteSession } from "../../support/real-traffic/cassette-session.ts";
import { cassettePlayer } from "../../support/real-traffic/play-cassettes.ts";
import { bytesOf, headersOf, loadCassettes, trafficDir } from "../../support/real-traffic/traffic.ts";
import { proxy, recordingsIn, temporaryDir, upstream } from "../../support/setting.ts";

const cassettes = loadCassettes("providers");

const VARIABLES = {
  anthropic: "ANTHROPIC_BASE_URL",
  gemini: "GOOGLE_GEMINI_BASE_URL",
  azure: "AZURE_OPENAI_ENDPOINT",
};

const streamsOf = (provider) =>
  cassettes.flatMap(({ name, tags, exchanges }) =>
    exchanges
      .filter(({ response }) => tags[0] === provider && /^(event|data):/.test(response.body))
      .map(({ response }) => ({
        name,
        folded: { anthropic, gemini }[provider].reader.fold(
          recordedResponse(200, headersOf(response), bytesOf(response)),
        ),
        fetch: async () => new Response(response.body, { headers: headersOf(response) }),
      })),
  );

const valuesOf = ({ body }) =>
  /^(event|data):/.test(body)
    ? [...body.matchAll(/^data: ?(\{.*)/gm)].map(([, data]) => JSON.parse(data))
    : [JSON.parse(body)];

const squeezed = (text) => text.replace(/\s/g, "");

/** What each turn's reply holds and what the requests add to it, read with none of the code under test. */
function census({ exchanges }) {
  const counted = { texts: [], calls: [], tokens: 0 };
  const [asked, results] = [new Set(), new Set()];
  for (const { request, response } of exchanges) {
    if (
      !/(\/v1\/messages|:generateContent|:streamGenerateContent|\/chat\/completions|\/responses)(\?|$)/.test(
        request.path,
      )
    )
      continue;
    const [body] = valuesOf(request);
    const events = valuesOf(response);
    const final = events.at(-1).response ?? events.at(-1);
    const pieces = [
      ...(final.output ?? []).flatMap((item) => (item.type === "message" ? item.content : [item])),
      ...events.flatMap((event) => [
        ...(event.content ?? []),
        ...(event.type?.startsWith("content_block") ? [event.content_block ?? event.delta ?? {}] : []),
        ...(event.candidates?.[0].content?.parts ?? []),
        ...(event.choices ?? []).flatMap(({ delta, message = delta }) => [
          { text: message?.content },
          ...(message?.tool_calls ?? []),
        ]),
      ]),
    ];
    counted.texts.push(pieces.map(({ text, thought }) => (thought ? "" : (text ?? ""))).join(""));
    for (const piece of pieces) {
      const name =
        piece.name ??
        piece.functionCall?.name ??
        piece.function?.name ??
        (piece.executableCode && "code_execution");
      if (name) counted.calls.push(name);
    }
    const usages = events.flatMap(
      (event) => event.usageMetadata ?? (event.message ?? event.response ?? event).usage ?? [],
    );
    const usage = Object.assign({}, ...usages);
    const parts = ["input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
    counted.tokens +=
      usage.totalTokenCount ?? usage.total_tokens ?? parts.reduce((sum, name) => sum + (usage[name] ?? 0), 0);

    const seen = new Map();
    const sent = [body.messages ?? body.contents ?? body.input ?? []]
      .flat()
      .flatMap((message) =>
        [message, ...[message.content ?? message.parts ?? []].flat()].map((part) => [message.role, part]),
      );
    for (const [role, part] of [...sent, ...pieces.map((piece) => ["assistant", piece])]) {
      const text = typeof part === "string" ? part : part.text;
      if (role === "user" && text) asked.add(squeezed(text));
      const answer = part.functionResponse ?? part.codeExecutionResult;
      const id =
        part.tool_use_id ||
        part.tool_call_id ||
        (part.type === "function_call_output" && part.call_id) ||
        (answer && (answer.id ?? JSON.stringify(answer)));
      if (!id) continue;
      seen.set(id, (seen.get(id) ?? 0) + 1);
      results.add(`${id} ${seen.get(id)}`);
    }
  }
  return { ...counted, asked: [...asked], results: results.size };
}

describe.skipIf(!trafficDir)("Anthropic's, Gemini's and Azure's real traffic (needs RESPOOL_TRAFFIC)", () => {
  test("it passes through unchanged, and replays byte-exact with no false redaction", {
    timeout: 300_000,
  }, async () => {
    const dir = temporaryDir();
    const { api, play, all } = await cassettePlayer(cassettes, {
      baseOf: ({ env }, { tags }) => env[VARIABLES[tags[0]]],
    });
    for (const name of Object.values(VARIABLES)) vi.stubEnv(name, new URL(api.url).origin);
    const recorder = await proxy({ dir, upstream: api.url, mode: "record", recordErrors: true });
    const replayer = await proxy({ dir });
    vi.unstubAllEnvs();

    expect(cassettes.length).toBeGreaterThanOrEqual(570);
    expect(await play(recorder)).toEqual(all("recorded"));
    await recorder.close();
    await api.close();
    expect(await play(replayer)).toEqual(all("replayed"));
    const redacted = recordingsIn(dir).flatMap(
      (file) => readFileSync(join(dir, file), "utf8").match(/.{0,30}\[redacted.{0,20}/g) ?? [],
    );
    expect(redacted).toEqual([]);
  });

  test("each transcript has every text, call, result and token once, and makes rows and a HarnessRun", async () => {
    for (const cassette of cassettes) {
      const session = await cassetteSession(cassette);
      const once = (field) => [
        ...new Set(session.conversations.flatMap((conversation) => conversation[field])),
      ];
      const [items, turns] = [once("items"), once("turns")];
      const { asked, ...counted } = census(cassette);
      const output = turns.flatMap((turn) => turn.output);
      const found = {
        texts: turns
          .map((turn) => turn.output.map(({ kind, text }) => (kind === "message" ? text : "")).join(""))
          .sort(),
        // A search that shows only in a reply's metadata has no part to count.
        calls: output
          .filter(({ kind, raw }) => kind === "call" && raw.name)
          .map(({ name }) => name)
          .sort(),
        tokens: turns.reduce((sum, { usage }) => sum + (usage?.totalTokens ?? 0), 0),
        results: items.filter(({ kind }) => kind === "result").length,
      };
      expect
        .soft(found, cassette.name)
        .toEqual({ ...counted, texts: counted.texts.sort(), calls: counted.calls.sort() });

      const said = (role) => items.filter((item) => item.role === role && item.text);
      const questions = squeezed(
        said("user")
          .map(({ text }) => text)
          .join(""),
      );
      expect
        .soft(
          asked.filter((text) => !questions.includes(text)),
          cassette.name,
        )
        .toEqual([]);
      for (const { items: own, toolCalls } of session.conversations) {
        const answers = own.filter(({ role }) => role === "assistant");
        const echoed = answers.filter(
          ({ origin, text }, at) =>
            origin === "input" &&
            answers.slice(0, at).some((earlier) => earlier.origin === "output" && earlier.text === text),
        );
        expect.soft(echoed, cassette.name).toEqual([]);
        const paired = new Set(toolCalls.flatMap(({ result }) => result ?? []));
        expect.soft(paired, cassette.name).toEqual(new Set(own.filter(({ kind }) => kind === "result")));
      }
      expect.soft(HarnessRunSchema.safeParse(toHarnessRun(session)).error, cassette.name).toBeUndefined();
      if (output.length > 0) expect.soft(toEvaluationRows(session), cassette.name).not.toEqual([]);
    }
  });

  test("a folded message equals what Anthropic's SDK accumulates", async () => {
    const streams = streamsOf("anthropic");
    expect(streams.length).toBeGreaterThan(60);
    for (const { name, folded, fetch } of streams) {
      const client = new Anthropic({ apiKey: "none", fetch });
      const stream = client.beta.messages.stream({ model: "m", max_tokens: 1, messages: [] });
      const { parsed_output, ...message } = JSON.parse(JSON.stringify(await stream.finalMessage()));
      expect.soft(folded, name).toEqual(message);
    }
  });

  test.skipIf(Number.parseInt(process.versions.node, 10) < 22)(
    "folded content equals what Google's SDK gives in its history (Node 22 or later)",
    async () => {
      const { GoogleGenAI } = await import("@google/genai");
      const streams = streamsOf("gemini");
      expect(streams.length).toBeGreaterThan(50);
      // The SDK keeps each piece of a text as a part of its own.
      const essence = (parts) => ({
        text: parts.map(({ text = "", thought }) => (thought ? "" : text)).join(""),
        thought: parts.map(({ text = "", thought }) => (thought ? text : "")).join(""),
        signatures: parts.flatMap(({ thoughtSignature }) => thoughtSignature ?? []),
        others: parts.filter(({ text }) => text === undefined),
      });
      for (const { name, folded, fetch } of streams) {
        const { url } = await upstream(async ({ response }) => {
          response.writeHead(200, { "content-type": "text/event-stream" }).end(await (await fetch()).text());
        });
        const chat = new GoogleGenAI({ apiKey: "none", httpOptions: { baseUrl: url } }).chats.create({
          model: "m",
        });
        let last = {};
        for await (const chunk of await chat.sendMessageStream({ message: "Hi" })) last = chunk;
        const parts = chat.getHistory().flatMap(({ role, parts }) => (role === "model" ? parts : []));
        expect.soft(essence(folded.candidates[0].content.parts), name).toEqual(essence(parts));
        expect.soft(folded.usageMetadata, name).toEqual(last.usageMetadata);
      }
    },
  );
});
