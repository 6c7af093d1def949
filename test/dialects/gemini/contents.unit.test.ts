import { expect, test } from "vitest";
import { jsonResponse } from "../../../src/core/http/exchange.ts";
import { gemini } from "../../../src/dialects/gemini/index.ts";
import { loadSession } from "../../../src/index.ts";
import { identifyRequest } from "../../../src/matching/identity.ts";
import { API_KEY, everythingIn, proxy, temporaryDir, upstream } from "../../support/setting.ts";
import { sendJson } from "../../support/upstream.ts";
import {
  chunkFrame,
  contentFrames,
  contentOf,
  SIGNATURE,
  sendContent,
} from "../../support/upstreams/providers.ts";

const PATH = "/models/m:streamGenerateContent";
const requestOf = (...contents) => ({ method: "POST", path: `/v1${PATH}`, body: { contents } });
const streamOf = (body) => ({ status: 200, headers: { "content-type": "text/event-stream" }, body });
const asked = { role: "user", parts: [{ text: "Hi" }] };

test("a signature that Python sends back URL-safe, and an id that a client invents, have the same key", async () => {
  const stemOf = async (thoughtSignature, id) => {
    const called = { role: "model", parts: [{ functionCall: { id, name: "t" }, thoughtSignature }] };
    const request = requestOf(called, { parts: [{ functionResponse: { id, name: "t" } }] });
    return (await identifyRequest(request, gemini, {})).stem;
  };
  const stem = await stemOf(SIGNATURE, "a");
  expect(await stemOf(Buffer.from(SIGNATURE, "base64").toString("base64url"), "b")).toBe(stem);
  expect(await stemOf("b3RoZXI=", "a")).not.toBe(stem);
});

test("a stream is an answer once every candidate has stopped, or the prompt was blocked", () => {
  const [begun] = contentFrames(contentOf([{ text: "One two" }]));
  const error = { error: { code: 503, message: "Later", status: "UNAVAILABLE" } };
  const outcomeOf = (...frames) => gemini.replies.outcome(streamOf(frames), requestOf(asked));
  expect(outcomeOf(begun, chunkFrame(error))).toBe("transient");
  expect(outcomeOf(begun, JSON.stringify(error, null, 2))).toBe("transient");
  expect(outcomeOf(begun, chunkFrame({ candidates: [{ index: 1, finishReason: "STOP" }] }))).toBe("cut");
  expect(outcomeOf(chunkFrame({ promptFeedback: { blockReason: "SAFETY" } }))).toBe("answer");
  expect(gemini.replies.outcome(jsonResponse(200, [{ candidates: [{}] }]), requestOf(asked))).toBe("cut");
  expect(gemini.replies.outcome(jsonResponse(200, [contentOf([])]), requestOf(asked))).toBe("answer");
});

test("arguments that arrive in pieces fold into one call", () => {
  const pieces = [
    { name: "book", willContinue: true },
    {
      partialArgs: [{ jsonPath: "$.stops[0].city", stringValue: "Os", willContinue: true }],
      willContinue: true,
    },
    {
      partialArgs: [
        { jsonPath: "$.stops[0].city", stringValue: "lo" },
        { jsonPath: "$.nights", numberValue: 2 },
      ],
      willContinue: true,
    },
    {},
  ];
  const frames = contentFrames(contentOf(pieces.map((functionCall) => ({ functionCall }))));
  expect(gemini.reader.readTurn({ request: requestOf(asked), response: streamOf(frames) })).toMatchObject({
    turn: { usage: { inputTokens: 125, cachedTokens: 100, outputTokens: 7, reasoningTokens: 3 } },
    output: [{ kind: "call", name: "book", arguments: '{"stops":[{"city":"Oslo"}],"nights":2}' }],
  });
});

test("parallel calls without ids get their results by name and order", async () => {
  const calls = ["time Oslo", "weather Oslo", "weather Rome"].map((call) => call.split(" "));
  const parts = calls.map(([name, city]) => ({ functionCall: { name, args: { city } } }));
  const results = [calls[1], calls[0], calls[2]].map(([name, city]) => ({
    functionResponse: { name, response: { [name]: city } },
  }));
  const api = await upstream((call) => sendContent(call, call.number === 1 ? parts : [{ text: "Done" }]));
  const dir = temporaryDir();
  const { post } = await proxy({ dir, upstream: api.url });
  for (const contents of [[asked], [asked, { role: "model", parts }, { role: "user", parts: results }]])
    await (await post({ contents }, { path: PATH })).text();
  const [{ toolCalls }] = loadSession("default", { dir }).conversations;
  expect(toolCalls.map(({ output }) => JSON.parse(output))).toEqual(
    calls.map(([name, city]) => ({ [name]: city })),
  );
});

test("a key is not stored from a stream that comes as one JSON list, nor from an upload's URL", async () => {
  const list = [API_KEY.slice(0, 12), API_KEY.slice(12)].map((text) => contentOf([{ text }]));
  const key = "k3y0fTh3Pr0v1d3r9f8e7d6c5b4a3210";
  const api = await upstream(({ response }) =>
    sendJson(response, list, 200, { "x-goog-upload-url": `https://upload.test/?key=${key}` }),
  );
  const dir = temporaryDir();
  await (await proxy({ dir, upstream: api.url })).post({ contents: [asked] }, { path: `${PATH}?key=${key}` });
  expect(everythingIn(dir)).toContain("[redacted");
  expect(everythingIn(dir)).not.toContain(API_KEY.slice(12));
  expect(everythingIn(dir)).not.toContain(key);
});

test("a variable is found under a key `id` in a tool's result", async () => {
  const stemOf = async (id) => {
    const request = requestOf({ parts: [{ functionResponse: { name: "t", response: { id } } }] });
    return (await identifyRequest(request, gemini, { variables: { order: "uuid" } })).stem;
  };
  expect(await stemOf(crypto.randomUUID())).toBe(await stemOf(crypto.randomUUID()));
});
