// For every dialect: whatever goes wrong with a reply, the old recording stays, even under `record`.
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { recordedResponse } from "../../src/core/http/exchange.ts";
import { toolData } from "../../src/dialects/generic/index.ts";
import { DIALECTS, dialectOf } from "../../src/dialects/index.ts";
import { streamHeadersOf, upstreamsFor, urlFor } from "../support/samples.ts";
import { everythingIn, proxy, temporaryDir, upstream } from "../support/setting.ts";

const seeded = { seed: 12, numRuns: 40 };
const JSON_TYPE = { "content-type": "application/json" };
const inThrees = (text) => text.match(/.{1,3}/gsu);
const cases = await Promise.all(
  DIALECTS.filter((dialect) => dialect !== toolData).map(async ({ name }) => [
    name,
    (await import(`./${name}/sample.ts`)).default,
  ]),
);

const momentaryError = fc.constantFrom(
  { code: 429, message: "Slow down" },
  { code: "server_error", message: "Something went wrong" },
  { type: "overloaded_error", message: "Overloaded" },
  { type: "invalid_request_error", code: "server_is_overloaded", message: "Busy" },
  { type: "invalid_request_error", code: "billing_hard_limit_reached", message: "No" },
  { type: "invalid_request_error", message: "Your credit balance is too low" },
  { code: 503, status: "UNAVAILABLE", message: "No" },
);
const anyError = fc.oneof(momentaryError, fc.constant({ code: "never_seen_before", message: "?" }));

describe.each(cases)("%s", (_name, sample) => {
  const streamHeaders = streamHeadersOf(sample);
  const framesSaying = (text) => sample.frames(text, inThrees);
  const bodySaying = (text, stream) =>
    Buffer.from(stream ? framesSaying(text).join("") : JSON.stringify(sample.reply(text), null, 2));

  /** Records an answer, and gives a function that records again from `script` and expects no file to change. */
  async function recorded(stream) {
    const dir = temporaryDir();
    let script = (response) =>
      response.writeHead(200, stream ? streamHeaders : JSON_TYPE).end(bodySaying("Old", stream));
    const live = await upstream(({ response }) => void script(response));
    const { body, ...own } = sample.request("Hi", stream);
    // Sent straight to the proxy, an intercepted host's path would be another dialect's. An unknown one is judged alike.
    const route = sample.isIntercepted ? { path: "/v1/riddles" } : own;
    const ask = ({ url }) =>
      fetch(urlFor(route, url), { method: "POST", body: JSON.stringify(body) })
        .then((reply) => reply.text())
        .catch(() => {});
    await ask(await proxy({ dir, ...upstreamsFor(route, live.url) }));
    const session = join(dir, "default");
    const before = everythingIn(session);
    expect(before).toContain("Old");
    const recorder = await proxy({ dir, ...upstreamsFor(route, live.url), mode: "record" });
    return async (failure) => {
      script = failure;
      const asked = live.requests.length;
      await ask(recorder);
      expect(live.requests).toHaveLength(asked + 1);
      expect(everythingIn(session)).toBe(before);
    };
  }

  test.for([undefined, true])(
    "a reply that is cut at any byte leaves the old recording (stream: %s)",
    async (stream) => {
      const leavesTheOld = await recorded(stream);
      const bytes = bodySaying("Néw answer 👋", stream);
      const whole = bytes.toString();
      // What follows the last event's data says nothing, and nor does a [DONE] after a finished choice.
      const said = Buffer.byteLength(whole.replace(/\s*((event: done\n)?data: \[DONE\])?\s*$/, ""));
      const cutAt = fc.oneof(fc.nat(said - 1), fc.constantFrom(0, said - 1));
      const property = fc.asyncProperty(cutAt, fc.boolean(), async (at, drops) => {
        const part = bytes.subarray(0, at);
        // A stream with no last event that ends cleanly between two others cannot be told from a whole one.
        fc.pre(drops || !(stream && sample.hasNoLastEvent && part.toString().endsWith("\n\n")));
        await leavesTheOld((response) => {
          response.writeHead(200, stream ? streamHeaders : JSON_TYPE);
          if (drops) response.write(part, () => response.destroy());
          else response.end(part);
        });
      });
      await fc.assert(property, seeded);
    },
  );

  test("any failure of the moment in place of a plain reply leaves the old recording", async () => {
    const leavesTheOld = await recorded(undefined);
    const failure = fc.oneof(
      fc.tuple(fc.constantFrom(200, 401, 402, 403, 408, 409, 423, 425, 429, 499, 500, 503, 529), anyError),
      fc.tuple(fc.constant(400), momentaryError),
    );
    const property = fc.asyncProperty(failure, ([status, error]) =>
      leavesTheOld((response) => response.writeHead(status, JSON_TYPE).end(JSON.stringify({ error }))),
    );
    await fc.assert(property, seeded);
  });

  test("any failure of the moment at any point of a stream leaves the old recording", async () => {
    const leavesTheOld = await recorded(true);
    const frames = framesSaying("A new answer");
    const asFrame = sample.streamType
      ? fc.constant((error) => `${JSON.stringify({ error })}\n`)
      : fc.constantFrom(
          (error) => `data: ${JSON.stringify({ error })}\n\n`,
          (error) => `event: error\ndata: ${JSON.stringify({ type: "error", error })}\n\n`,
        );
    const property = fc.asyncProperty(
      fc.nat(frames.length - 1),
      anyError,
      asFrame,
      fc.constantFrom("", "data: [DONE]\n\n"),
      (at, error, frame, end) =>
        leavesTheOld((response) =>
          response.writeHead(200, streamHeaders).end(frames.slice(0, at).join("") + frame(error) + end),
        ),
    );
    await fc.assert(property, seeded);
  });
});

describe("a reply that only looks like an answer", () => {
  const CHAT = "/v1/chat/completions";
  const judged = (path, status, type, text, upstream) => {
    const request = { method: "POST", path, upstream };
    const response = recordedResponse(status, { "content-type": type }, Buffer.from(text));
    return dialectOf(request).replies.outcome(response, request);
  };
  const chunk = (more) =>
    `data: ${JSON.stringify({ choices: [{ index: 0, delta: { content: "a" } }], ...more })}\n\n`;
  const DONE = "data: [DONE]\n\n";
  const [json, sse] = ["application/json", "text/event-stream"];
  const refusal = (code, message) => JSON.stringify({ error: { code, message } });

  test.for([
    ["a maintenance page", "/v1/embeddings", 200, "text/html", "<p>Maintenance"],
    ["a tunnel's page", "/v1/embeddings", 404, "text/html", "<p>Offline"],
    ["a tunnel's text", "/v1/responses", 404, "text/plain", "Offline"],
    ["only [DONE]", CHAT, 200, sse, DONE],
    ["[DONE] before a finish", CHAT, 200, sse, chunk() + DONE],
    ["an empty object", "/v1/responses", 200, json, "{}"],
    ["null", "/v1/responses", 200, json, "null"],
    ["null for choices", CHAT, 200, json, '{"id":"x","choices":null}'],
    ["no choice", CHAT, 200, json, '{"id":"x","choices":[]}'],
    ["speech of no bytes", "/v1/audio/speech", 200, "audio/mpeg", ""],
  ])("%s is none", ([, ...reply]) => expect(judged(...reply)).not.toBe("answer"));

  test.for([
    ["a downloaded page", "/v1/files/file-1/content", 200, "text/html", "<p>Report"],
    ["a web site's page", "/gone", 404, "text/html", "<p>Gone", "https://site.test"],
    ["a blocked prompt", "/v1/responses", 400, json, refusal("moderation_blocked", "No")],
    ["a stream that ends with its usage", CHAT, 200, sse, chunk({ usage: { total_tokens: 1 } }) + DONE],
  ])("%s is one", ([, ...reply]) => expect(judged(...reply)).toBe("answer"));
});

test.for([
  ["embeddings", {}],
  ["embeddings", { object: "list", data: [] }],
  ["images/generations", { created: 1, data: [] }],
  ["moderations", { results: [] }],
  ["models/m:embedContent", {}],
])("a 200 from %s with nothing in it does not replace a good recording: %j", async ([route, empty]) => {
  const dir = temporaryDir();
  const replies = [{ data: [{ embedding: [0.25] }] }, empty];
  const live = await upstream(
    ({ response }) => void response.writeHead(200, JSON_TYPE).end(JSON.stringify(replies.shift())),
  );
  const ask = async (mode) => {
    const { url } = await proxy({ dir, upstream: live.url, mode });
    return (await fetch(`${url}/${route}`, { method: "POST", body: '{"input":"x"}' })).text();
  };
  const good = await ask("auto");
  await ask("record").catch(() => {});
  expect(replies).toEqual([]);
  expect(await ask("strict")).toBe(good);
});
