// What every dialect must do. Each brings a `sample.ts` in the folder of its name, with a request and its replies.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { jsonResponse } from "../../src/core/http/exchange.ts";
import { frameEvent } from "../../src/core/http/sse.ts";
import { parseJson, stringsOf } from "../../src/core/json/values.ts";
import { toolData } from "../../src/dialects/generic/index.ts";
import { DIALECTS, dialectOf } from "../../src/dialects/index.ts";
import { identifyRequest } from "../../src/matching/identity.ts";
import { Secrets } from "../../src/redaction/secrets.ts";
import { interceptor } from "../support/intercept.ts";
import { streamHeadersOf, upstreamsFor, urlFor } from "../support/samples.ts";
import { API_KEY, proxy, temporaryDir, upstream } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";

const seeded = { seed: 11, numRuns: 40 };
const piecesOf = (size) => (text) => text.match(new RegExp(`.{1,${size}}`, "gsu"));
const onTheWire = DIALECTS.filter((dialect) => dialect !== toolData);
const cases = await Promise.all(
  onTheWire.map(async (dialect) => [
    dialect.name,
    dialect,
    (await import(`./${dialect.name}/sample.ts`)).default,
  ]),
);

describe.each(cases)("%s", (_name, dialect, sample) => {
  const request = (question, stream) => ({ method: "POST", ...sample.request(question, stream) });
  const stemOf = async (...given) => (await identifyRequest(request(...given), dialect, {})).stem;
  const streamOf = (body) => ({ status: 200, headers: streamHeadersOf(sample), body });
  const streamedText = ({ body }) =>
    body
      .map((frame) => frameEvent(frame) ?? parseJson(frame) ?? {})
      .flatMap((event) => dialect.text.deltas(event))
      .map(({ holder, field }) => holder[field])
      .join("");

  test("it is the one that gets its route", () => {
    expect(dialectOf(request("Hi"))).toBe(dialect);
  });

  test("the same request has the same key, and another question or call style has another", async () => {
    const stems = [await stemOf("Hi"), await stemOf("Ho"), await stemOf("Hi", true)];
    expect(await stemOf("Hi")).toBe(stems[0]);
    expect(new Set(stems).size).toBe(3);
  });

  test("its deltas join to the whole text, and a key in them is redacted however they split it", () => {
    const redacted = fc.property(fc.integer({ min: 1, max: 30 }), (size) => {
      const response = streamOf(sample.frames(`Use ${API_KEY} now`, piecesOf(size)));
      expect(streamedText(response)).toBe(`Use ${API_KEY} now`);
      const safe = new Secrets({}, []).response(response, dialect);
      expect(streamedText(safe)).toMatch(/^Use \[redacted[^\]]*\] now$/);
      expect(safe.body.join("")).not.toContain(API_KEY);
    });
    fc.assert(redacted, seeded);
  });

  test("a whole reply is an answer, and a failure of the moment is none", () => {
    expect(dialect.replies.outcome(jsonResponse(200, sample.reply("Yes")))).toBe("answer");
    expect(dialect.replies.outcome(streamOf(sample.frames("Yes", piecesOf(1))))).toBe("answer");
    for (const status of [429, 500, 503])
      expect(
        dialect.replies.outcome(jsonResponse(status, dialect.replies.errorBody("Not now", status))),
      ).toBe("transient");
  });

  test.skipIf(sample.hasNoLastEvent)("a stream that stops in the middle of its text is cut", () => {
    const frames = sample.frames("A longer answer than most", piecesOf(1));
    expect(dialect.replies.outcome(streamOf(frames.slice(0, frames.length >> 1)))).toBe("cut");
  });

  test("its error body holds the message, and reads back as an error", () => {
    const body = dialect.replies.errorBody("No recording matches", 400, "respool_miss");
    expect(stringsOf(body)).toContain("No recording matches");
    const { turn } = dialect.reader.readTurn({ request: request("Hi"), response: jsonResponse(400, body) });
    expect(turn).toMatchObject({ status: "failed", error: { message: "No recording matches", status: 400 } });
  });

  test.runIf(sample.holdsDialogue)("a plain and a streamed reply read as the same turn", () => {
    const replies = [jsonResponse(200, sample.reply("Oslo")), streamOf(sample.frames("Oslo", piecesOf(1)))];
    for (const response of replies) {
      expect(dialect.reader.readTurn({ request: request("Where?"), response })).toMatchObject({
        isDialogue: true,
        turn: { status: "completed" },
        input: [{ kind: "message", role: "user", text: "Where?" }],
        output: [{ kind: "message", role: "assistant", text: "Oslo" }],
      });
    }
  });

  test("it reads any JSON at all without a crash", () => {
    const fields = [request("Hi").body, sample.reply("Ho")].flatMap((value) =>
      JSON.stringify(value).match(/(?<=")\w+(?=":)/g),
    );
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 4 },
        fc.jsonValue({ maxDepth: 0 }),
        fc.array(tie("value")),
        fc.dictionary(fc.constantFrom(...fields), tie("value")),
      ),
    }));
    const survives = fc.property(value, value, (body, reply) => {
      const odd = { ...request("Hi"), body };
      expect(dialect.key.question(dialect.key.parts(odd))).toBeTypeOf("string");
      for (const response of [
        jsonResponse(200, reply),
        streamOf([`data: ${JSON.stringify(reply)}\n\n`]),
        streamOf([`${JSON.stringify(reply)}\n`, "{}\n"]),
      ]) {
        expect(["answer", "transient", "cut"]).toContain(dialect.replies.outcome(response));
        expect(dialect.reader.readTurn({ request: odd, response }).output).toBeInstanceOf(Array);
      }
    });
    fc.assert(survives, { ...seeded, numRuns: 200 });
  });

  test.for([undefined, true])("it records and replays byte for byte (stream: %s)", async (stream) => {
    const dir = temporaryDir();
    const { url } = await upstream(({ response }) =>
      stream
        ? void response
            .writeHead(200, streamHeadersOf(sample))
            .end(sample.frames("Héllo 👋", piecesOf(2)).join(""))
        : sendJson(response, sample.reply("Héllo 👋")),
    );
    const { body, ...route } = request("Hi", stream);
    const ask = async (options) => {
      const started = sample.isIntercepted
        ? await interceptor({ dir, intercept: ["127.0.0.1"], mode: options ? "auto" : "strict" })
        : await proxy({ dir, ...(options && upstreamsFor(route, url)) });
      const reply = await (started.fetch ?? fetch)(
        started.fetch ? new URL(route.path, url) : urlFor(route, started.url),
        {
          method: "POST",
          body: JSON.stringify(body),
        },
      );
      return [reply.headers.get("x-respool"), await reply.text()];
    };
    const [outcome, live] = await ask({ upstream: url });
    expect(outcome).toBe("recorded");
    expect(await ask()).toEqual(["replayed", live]);
  });
});
