import { EventStreamCodec } from "@smithy/eventstream-codec";
import { describe, expect, test } from "vitest";
import { dialectOf } from "../../../src/dialects/index.ts";
import { toEvaluationRows } from "../../../src/evals/index.ts";
import { cassetteEntries, cassetteSession } from "../../support/real-traffic/cassette-session.ts";
import { cassettePlayer } from "../../support/real-traffic/play-cassettes.ts";
import { bytesOf, loadCassettes, trafficDir } from "../../support/real-traffic/traffic.ts";
import { everythingIn, proxy, temporaryDir } from "../../support/setting.ts";

const cassettes = loadCassettes("clouds").filter(({ tags }) => tags[0] === "bedrock");
const codec = new EventStreamCodec((bytes) => Buffer.from(bytes).toString(), Buffer.from);

function valuesOf(message) {
  if (!message.bodyEncoding) return [JSON.parse(message.body)];
  const values = [];
  for (let rest = bytesOf(message); rest.length > 0; rest = rest.subarray(rest.readUInt32BE())) {
    const value = JSON.parse(Buffer.from(codec.decode(rest.subarray(0, rest.readUInt32BE())).body));
    values.push(value.bytes ? JSON.parse(Buffer.from(value.bytes, "base64")) : value);
  }
  return values;
}

/** What a cassette's dialogue holds, read with none of the code under test. */
function census({ exchanges }) {
  const counted = { asked: [], answered: [], calls: [], results: [], tokens: 0 };
  for (const { request, response } of exchanges) {
    const [{ messages }] = valuesOf(request);
    if (!messages) continue;
    const events = valuesOf(response).map((event) => event.contentBlockDelta ?? event.metadata ?? event);
    const given = events.flatMap(
      (event) =>
        (event.output?.message ?? event).content ?? event.start ?? event.content_block ?? event.delta ?? [],
    );
    const sent = messages.flatMap(({ content }) =>
      typeof content === "string" ? { text: content } : content,
    );
    counted.asked.push(...sent.flatMap(({ text }) => text ?? []));
    counted.answered.push(given.map(({ text = "" }) => text).join(""));
    for (const block of [...sent, ...given]) {
      counted.calls.push(block.toolUse?.toolUseId ?? (block.type === "tool_use" ? block.id : undefined));
      counted.results.push(block.toolResult?.toolUseId ?? block.tool_use_id);
    }
    const usage = Object.assign(
      {},
      ...events.map((event) => (event.message?.usage ? event.message : event).usage),
    );
    counted.tokens +=
      usage.totalTokens ??
      (usage.inputTokens ?? usage.input_tokens ?? 0) + (usage.outputTokens ?? usage.output_tokens ?? 0);
  }
  return counted;
}

const distinct = (ids) => [...new Set(ids.filter(Boolean))].sort();

describe.skipIf(!trafficDir)("Bedrock's real traffic (needs RESPOOL_TRAFFIC)", () => {
  test("it passes through unchanged, is stored as text, and replays byte for byte", async () => {
    const dir = temporaryDir();
    const baseOf = ({ env }) => env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME;
    const { api, play, all } = await cassettePlayer(cassettes, { baseOf });
    const recorder = await proxy({ dir, mode: "record", upstreams: { bedrock: new URL(api.url).origin } });
    expect(cassettes.length).toBeGreaterThanOrEqual(161);
    expect(await play(recorder)).toEqual(all("recorded"));
    await recorder.close();
    await api.close();
    expect(await play(await proxy({ dir }))).toEqual(all("replayed"));
    expect(everythingIn(dir).match(/.{0,30}(\[redacted|"base64: |"encoding": "base64").{0,20}/g)).toBeNull();
  });

  test("its rows hold every text, call and result, and its turns every token", async () => {
    for (const cassette of cassettes) {
      const session = await cassetteSession(cassette);
      const turns = [...new Set(session.conversations.flatMap((conversation) => conversation.turns))];
      const { asked, answered, calls, results, tokens } = census(cassette);
      expect
        .soft(
          turns.reduce((sum, { usage }) => sum + (usage?.totalTokens ?? 0), 0),
          cassette.name,
        )
        .toBe(tokens);
      // A conversation that the API refused from its start makes no row.
      if (cassette.exchanges.every(({ response }) => response.status >= 400)) continue;

      const messages = toEvaluationRows(session).flatMap((row) => row.messages);
      const squeezed = (text) => text.replace(/\s/g, "");
      const text = squeezed(
        messages
          .flatMap(({ content }) => content ?? [])
          .map((part) => part.text ?? part)
          .join(""),
      );
      expect
        .soft(
          [...asked, ...answered].filter((each) => !text.includes(squeezed(each))),
          cassette.name,
        )
        .toEqual([]);
      const called = messages.flatMap(({ tool_calls }) => tool_calls ?? []).map(({ id }) => id);
      expect.soft(distinct(called), cassette.name).toEqual(distinct(calls));
      expect
        .soft(distinct(messages.map(({ tool_call_id }) => tool_call_id)), cassette.name)
        .toEqual(distinct(results));
    }
  });

  test("each reply can be written as a stream, which folds to the same reply", async () => {
    for (const { recording } of (await Promise.all(cassettes.map(cassetteEntries))).flat()) {
      const { request, response } = recording;
      const { reader, writer } = dialectOf(request);
      if (response.status >= 400 || !writer.accepts(request)) continue;
      const reply = reader.fold(response);
      const again = reader.fold(writer.writeReply(reply, writer.styles(request)[1]));
      expect.soft(again, recording.session).toEqual(reply);
    }
  });
});
