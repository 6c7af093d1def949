import { describe, expect, onTestFinished, test } from "vitest";
import { WebSocketServer } from "ws";
import { toolData } from "../../src/dialects/generic/index.ts";
import { DIALECTS } from "../../src/dialects/index.ts";
import { web } from "../../src/dialects/web/index.ts";
import { eventsFor, responseFor, says } from "../support/replies.ts";
import { streamHeadersOf, upstreamsFor, urlFor } from "../support/samples.ts";
import { everythingIn, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";
import { connect, model, pass } from "../support/state.ts";
import { openStream, sendError, sendJson } from "../support/upstream.ts";

const samples = await Promise.all(
  DIALECTS.filter((dialect) => dialect !== toolData && dialect !== web).map(async ({ name }) => [
    name,
    (await import(`../dialects/${name}/sample.ts`)).default,
  ]),
);

const asking =
  ({ body, method = "POST", ...route }) =>
  async (_openai, { url }) => {
    const reply = await fetch(urlFor(route, url), { method, body: JSON.stringify(body) });
    return { status: reply.status, text: await reply.text() };
  };

/** An upstream that gives the replies in turn, and the last from then on. */
async function replying(...replies) {
  const live = await upstream(({ number, response }) => (replies[number - 1] ?? replies.at(-1))(response));
  const named = samples.map(([, sample]) => upstreamsFor(sample.request("Hi"), live.url).upstreams);
  return {
    ...live,
    auto: { dir: temporaryDir(), upstream: live.url, upstreams: Object.assign({}, ...named) },
  };
}
const refusing = (status, message) => (response) => void sendError(response, status, message);
const sending = (value) => (response) => void sendJson(response, value);
const hi = { path: "/v1/responses", body: { model, input: "Hi" } };

describe.each(
  samples.flatMap((each) => [
    [...each, undefined],
    [...each, true],
  ]),
)("%s (%$)", (_name, sample, stream) => {
  const ask = asking(sample.request("Hi", stream));
  const frames = sample.frames("Mended", (text) => [text]);
  const answering = stream
    ? (response) => void response.writeHead(200, streamHeadersOf(sample)).end(frames.join(""))
    : sending(sample.reply("Mended"));

  test("a 404 replays in strict, and gives way to the live answer once the set-up is mended", async () => {
    const { auto, requests } = await replying(refusing(404, "No such model."), answering);
    const refused = await pass(auto, ask);
    expect((await pass({ dir: auto.dir }, ask)).result).toEqual(refused.result);
    const mended = await pass(auto, ask);
    expect(mended).toMatchObject({ result: { status: 200 }, counts: { recorded: 1, replayed: 0 } });
    for (const options of [auto, { dir: auto.dir }])
      expect((await pass(options, ask)).result).toEqual(mended.result);
    expect(requests).toHaveLength(2);
  });

  test("the stored error is served, and its file stays, however the call fails again", async () => {
    const failures = [
      refusing(401),
      refusing(429),
      refusing(400, "Another error."),
      sending({ error: { code: "invalid_prompt", message: "No." } }),
      (response) => void response.destroy(),
      (response) => void openStream(response).write(frames[0].slice(0, 20), () => response.destroy()),
    ];
    const { auto, requests } = await replying(refusing(400, "Organisation disabled."), ...failures);
    const { result } = await pass(auto, ask);
    const before = everythingIn(auto.dir);
    for (const _failure of failures)
      expect(await pass(auto, ask)).toMatchObject({
        result,
        logs: [],
        problems: [],
        counts: { replayed: 1, recorded: 0, passed: 0 },
      });
    expect(requests).toHaveLength(failures.length + 1);
    expect(everythingIn(auto.dir)).toBe(before);
  });
});

test.for([
  ["no candidates", { usageMetadata: { totalTokenCount: 3 } }, 2],
  ["a blocked account", { promptFeedback: { blockReason: "PUP_LIMITED_DISABLED" } }, 2],
  ["an empty candidate", { candidates: [{ finishReason: "PUP_LIMITED_DISABLED" }] }, 2],
  ["a model that ran out of tokens", { candidates: [{ finishReason: "MAX_TOKENS" }] }, 1],
])("Gemini's 200 with %s takes %i calls in two runs", async ([, reply, calls]) => {
  const { auto, requests } = await replying(sending(reply));
  const ask = asking({ path: "/v1/models/gemini-2.5-flash:generateContent", body: { contents: [] } });
  await pass(auto, ask);
  expect((await pass(auto, ask)).counts.replayed).toBe(1);
  expect(requests).toHaveLength(calls);
});

test.for(["responses", "chat/completions", "messages", "models/m:streamGenerateContent"])(
  "a health check's reply in place of a stream of %s is not stored",
  async (route) => {
    const { auto } = await replying(sending({ status: "ok" }));
    await pass(auto, asking({ path: `/v1/${route}`, body: { model, stream: true } }));
    expect(recordingsIn(auto.dir)).toEqual([]);
  },
);

test("an error stays as it is while recordErrors is set", async () => {
  const { auto, requests } = await replying(refusing(429), () => "Hello");
  for (const _run of [1, 2])
    expect((await pass({ ...auto, recordErrors: true }, asking(hi))).result.status).toBe(429);
  expect(requests).toHaveLength(1);
});

const untilItWorks =
  (request) =>
  async (...given) => {
    const first = await asking(request)(...given);
    return first.status === 200 ? [200] : [first.status, (await asking(request)(...given)).status];
  };

test("an error that the app's retry got past is paid for once more, and not on every run", async () => {
  const { auto, requests } = await replying(refusing(400, "File not yet active."), () => "Hello");
  expect((await pass(auto, untilItWorks(hi))).result).toEqual([400, 200]);
  for (const _run of [1, 2, 3]) expect((await pass(auto, untilItWorks(hi))).result).toEqual([200]);
  expect(requests).toHaveLength(3);
  expect(recordingsIn(auto.dir)).toHaveLength(2);
});

test("a server object that was not there yet is still not there on replay", async () => {
  const { auto, requests } = await replying(refusing(404), sending({ id: "file-1" }));
  const app = untilItWorks({ method: "GET", path: "/v1/files/file-1" });
  for (const _run of [1, 2]) expect((await pass(auto, app)).result).toEqual([404, 200]);
  expect(requests).toHaveLength(2);
});

test("under cycle, a mended set-up gets its answer without a restart", async () => {
  const { auto, requests } = await replying(refusing(404), refusing(404), refusing(404), () => "Hello");
  const { result } = await pass({ ...auto, repeat: "cycle" }, async (...given) => {
    const statuses = [];
    while (statuses.length < 7) statuses.push((await asking(hi)(...given)).status);
    return statuses;
  });
  expect(result).toEqual([404, 404, 404, 200, 200, 200, 200]);
  expect(requests).toHaveLength(4);
});

test("a WebSocket turn's error is asked again, and served until the turn succeeds", async () => {
  const refusal = (status) => [{ type: "error", status, error: { message: `Scripted ${status}.` } }];
  const events = eventsFor(responseFor(hi.body, [says("Hello")]));
  const turns = [refusal(404), refusal(429), events];
  const { auto, server } = await replying();
  new WebSocketServer({ server }).on("connection", (socket) => {
    onTestFinished(() => socket.terminate());
    socket.on("message", () => turns.shift().map((event) => socket.send(JSON.stringify(event))));
  });
  const app = async (_openai, { url }) => (await connect(url)).turn(hi.body);
  for (const expected of [refusal(404), refusal(404), events, events])
    expect((await pass(auto, app)).result).toEqual(expected);
});
