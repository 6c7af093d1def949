import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { WebSocketServer } from "ws";
import { resolveSettings } from "../../src/config/settings.ts";
import { startServer } from "../../src/server/server.ts";
import { gate } from "../support/gate.ts";
import { chunkFramesFor, completionFor, eventsFor, frameOf, responseFor, says } from "../support/replies.ts";
import { everythingIn, proxy, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";
import { connect, model, pass } from "../support/state.ts";
import { openStream, sendError, sendFrames, sendJson } from "../support/upstream.ts";

const body = { model, input: "Hi" };
const events = eventsFor(responseFor(body, [says("Hello there, all of you")]));
const chunks = chunkFramesFor(completionFor(body, [says("Hello there")]));
const failed = (code) => ({
  ...responseFor(body, []),
  status: "failed",
  error: { code, message: "It failed." },
});
const failing = (code) => [events[0], { type: "response.failed", response: failed(code) }];
const overloaded = {
  type: "error",
  error: { type: "service_unavailable_error", code: "server_is_overloaded", message: "Busy." },
};

const json = (value, status, headers) => (response) => sendJson(response, value, status, headers);
const stream =
  (...sent) =>
  (response) =>
    sendFrames(
      response,
      sent.map((each) => (typeof each === "string" ? each : frameOf(each))),
    );
const raw = (type, text) => (response) => void response.writeHead(200, { "content-type": type }).end(text);
const refusal = (error, headers) =>
  json({ error: { type: "invalid_request_error", ...error } }, 400, headers);
const runFailed = `event: thread.run.failed\ndata: {"id":"run_1","object":"thread.run","status":"failed","last_error":{"code":"server_error"}}\n\n`;

test.for([
  ["a 200 with an error", "/chat/completions", json({ error: { code: 429 } })],
  ["a failed response with a rate limit", "/responses", json(failed("rate_limit_exceeded"))],
  ["a failed response with a code that is new", "/responses", json(failed("gremlins"))],
  ["cut-off JSON", "/responses", raw("application/json", '{"id": "resp_1", "out')],
  ["cut-off JSON lines", "/riddles", raw("application/x-ndjson", '{"a":1}\n{"a"')],
  ["a login page", "/chat/completions", raw("text/html", "<h1>Sign in</h1>")],
  ["response.failed with server_error", "/responses", stream(...failing("server_error"))],
  ["an error event server_is_overloaded", "/responses", stream(events[0], overloaded)],
  ["thread.run.failed", "/threads/runs", stream(runFailed, "event: done\ndata: [DONE]\n\n")],
  [
    "a choice that finishes with an error",
    "/chat/completions",
    stream(chunks[0], { choices: [{ finish_reason: "error" }] }, chunks.at(-1)),
  ],
  ["a chat stream on an unknown route that stops early", "/other/chat", stream(...chunks.slice(0, 2))],
  ["any error in a 200 of an unknown route", "/riddles", json({ error: { code: "invalid_riddle" } })],
  ["a 402", "/responses", json({}, 402)],
  ["billing_hard_limit_reached", "/images/generations", refusal({ code: "billing_hard_limit_reached" })],
  ["a 400 that asks for a retry", "/responses", refusal({ message: "No." }, { "x-should-retry": "true" })],
])("%s is not stored, and the retry's answer replays", async ([, path, fail]) => {
  const dir = temporaryDir();
  const live = await upstream(({ number, response }) =>
    number === 2 ? fail(response) : sendJson(response, { answer: number }),
  );
  await (await (await proxy({ dir, upstream: live.url })).post(body, { path })).text();
  const before = everythingIn(dir);
  const { post, close } = await proxy({ dir, upstream: live.url, mode: "record" });
  await (await post(body, { path })).text();
  expect(everythingIn(dir)).toBe(before);
  await (await post(body, { path })).text();
  await close();
  expect(await (await (await proxy({ dir })).post(body, { path })).json()).toEqual({ answer: 3 });
});

test.for([
  ["a chat stream with finish_reason and no [DONE]", "/chat/completions", stream(...chunks.slice(0, -1))],
  ["a response that failed for its own image", "/responses", stream(...failing("invalid_image_url"))],
  [
    "a stream in which one MCP call failed",
    "/responses",
    stream(events[0], { type: "response.mcp_call.failed", item_id: "mcp_1" }, events.at(-1)),
  ],
  [
    "a refusal that quotes a word such as billing",
    "/responses",
    refusal({ message: "Invalid schema for function 'billing'." }),
  ],
  [
    "a job whose error is empty",
    "/fine_tuning/jobs",
    json({ id: "ft_1", error: { code: null, message: null } }),
  ],
  [
    "a file that could not be read",
    "/vector_stores/vs_1/files",
    json({
      id: "f",
      object: "vector_store.file",
      status: "failed",
      last_error: { code: "unsupported_file" },
    }),
  ],
  [
    "an error in a 200, under recordErrors,",
    "/responses",
    json(failed("server_error")),
    { recordErrors: true },
  ],
])("%s is stored", async ([, path, answer, options]) => {
  const dir = temporaryDir();
  const { url } = await upstream(({ response }) => answer(response));
  const sent = await (await (await proxy({ dir, upstream: url, ...options })).post(body, { path })).text();
  expect(await (await (await proxy({ dir })).post(body, { path })).text()).toBe(sent);
});

test.for([{ n: 2 }, { stream_options: { include_usage: true } }])(
  "a chat stream with no [DONE] is cut when it lacks what %j asks for",
  async (asked) => {
    const dir = temporaryDir();
    const { url } = await upstream(({ response }) =>
      stream({ choices: [{ index: 0, finish_reason: "stop" }] })(response),
    );
    await (
      await (await proxy({ dir, upstream: url })).post({ ...body, ...asked }, { path: "/chat/completions" })
    ).text();
    expect(recordingsIn(dir)).toEqual([]);
  },
);

test("an app that reads one delta and leaves replays", async () => {
  const dir = temporaryDir();
  const left = gate();
  const { url } = await upstream(async ({ response }) => {
    openStream(response).write(events.slice(0, -3).map(frameOf).join(""));
    await left.opened;
    await sleep(100);
    response.end(events.slice(-3).map(frameOf).join(""));
  });
  const app = async (openai) => {
    let first = {};
    for await (first of await openai.responses.create({ ...body, stream: true })) if (first.delta) break;
    left.open();
    return first.delta;
  };
  expect(await pass({ dir, upstream: url }, app)).toMatchObject({ result: "Hello", counts: { recorded: 1 } });
  expect(await pass({ dir }, app)).toMatchObject({ result: "Hello", problems: [] });
});

test("a call that the app gave up on before any reply is cancelled, and its retry is what replays", async () => {
  const dir = temporaryDir();
  const live = await upstream(({ number }) => (number === 1 ? undefined : "Second"));
  const { post } = await proxy({ dir, upstream: live.url });
  const patience = new AbortController();
  post(body, { signal: patience.signal }).catch(() => {});
  await vi.waitUntil(() => live.requests.length, { timeout: 10_000 });
  patience.abort();
  await vi.waitUntil(() => live.requests[0].response.destroyed, { timeout: 4000 });
  await post(body);
  expect((await (await proxy({ dir })).openai.responses.create(body)).output_text).toBe("Second");
});

describe("an agent session's standing stream", () => {
  const turn = { turn_id: "turn_1", turn: { subagent_id: null } };
  const told = [
    ["turn.created", turn],
    ["turn.output_text.delta", { delta: "Hello" }],
    ["turn.completed", turn],
    ["idle"],
  ];
  const frameFor = ([type, rest], index) =>
    frameOf({ type: `agent.session.${type}`, event_id: `event_${index}`, ...rest });
  const saying = (input) => async (openai) => {
    const types = [];
    for await (const { type } of openai.beta.agents.sessions.stream("sess_1", { input })) types.push(type);
    return types;
  };
  async function recorded() {
    let standing = null;
    const { url } = await upstream(({ method, path, response }) => {
      if (!path.endsWith("/events")) return sendJson(response, { id: "sess_1", status: "idle" });
      if (method === "GET") {
        standing = openStream(response);
        return void standing.write(frameFor(["idle"], "first"));
      }
      response.writeHead(204).end();
      standing.write(told.map(frameFor).join(""));
    });
    const live = { dir: temporaryDir(), upstream: url };
    return { live, first: await pass(live, saying("Hi")) };
  }

  test("replays, although the SDK hangs up at agent.session.idle", async () => {
    const { live, first } = await recorded();
    expect(first.result).toHaveLength(5);
    expect(await pass({ dir: live.dir }, saying("Hi"))).toMatchObject({ result: first.result, problems: [] });
  });

  test("does not answer other input", async () => {
    const { live } = await recorded();
    const { problems } = await pass(live, (openai) => saying("Bye")(openai).catch(() => {}));
    expect(problems).toMatchObject([
      { code: "history_lost", message: expect.stringContaining("mode record") },
    ]);
  });
});

describe("over WebSocket", () => {
  async function socketUpstream(onTurn) {
    const live = await upstream();
    let turns = 0;
    new WebSocketServer({ server: live.server }).on("connection", (socket) => {
      onTestFinished(() => socket.terminate());
      socket.on("message", () =>
        onTurn((...sent) => sent.map((event) => socket.send(JSON.stringify(event))), ++turns),
      );
    });
    return { dir: temporaryDir(), upstream: live.url };
  }
  const invalid = { type: "error", error: { code: "invalid_prompt", message: "No." } };

  test.for([[[overloaded]], [[events[0], overloaded]], [[{ type: "error", error: { message: "?" } }]]])(
    "an error of the moment is not stored (%#)",
    async ([sent]) => {
      const live = await socketUpstream((send) => send(...sent));
      expect(await (await connect((await proxy(live)).url)).turn(body)).toEqual(sent);
      expect(recordingsIn(live.dir)).toEqual([]);
    },
  );

  test.for([[[events[0]]], [[]]])(
    "error and then response.failed replay as the live client got them (%#)",
    async ([start]) => {
      const sent = [...start, invalid, failing("invalid_prompt")[1]];
      const live = await socketUpstream((send) => send(...sent));
      for (const options of [live, { dir: live.dir }]) {
        const { turn, next } = await connect((await proxy(options)).url);
        expect([...(await turn(body)), ...(await next())]).toEqual(sent);
      }
    },
  );

  test("a response.failed that comes late is not the next turn's answer", async () => {
    const live = await socketUpstream((send, number) =>
      number === 1 ? send(events[0], overloaded) : send(failing("invalid_prompt")[1], ...events),
    );
    const { turn } = await connect((await proxy(live)).url);
    await turn(body);
    await turn(body);
    expect(await (await connect((await proxy({ dir: live.dir })).url)).turn(body)).toEqual(events);
  });
});

test.for([
  ["a 429", (response) => sendError(response, 429), {}, { status: 429, notStored: "answered 429" }],
  [
    "an error in a 200",
    json(failed("server_error")),
    {},
    { status: 200, notStored: expect.stringContaining("error") },
  ],
  [
    "a cut stream",
    stream(events[0]),
    {},
    { status: 200, notStored: expect.stringContaining("terminal event") },
  ],
  [
    "no reply",
    (response) => void response.destroy(),
    {},
    { status: 502, notStored: "could not reach the upstream" },
  ],
  ["mode off", json({}), { mode: "off" }, { status: 200, notStored: "recording is off" }],
])(
  "the traffic event of %s has its status and why nothing was stored",
  async ([, reply, options, expected]) => {
    const live = await upstream(({ response }) => reply(response));
    const { url, engine, close } = await startServer(
      await resolveSettings({
        config: false,
        mode: "auto",
        dir: temporaryDir(),
        upstream: live.url,
        ...options,
      }),
    );
    const seen = [];
    engine.listeners.add((event) => seen.push(event));
    const answer = await fetch(`${url}/responses`, { method: "POST", body: JSON.stringify(body) });
    await answer.text();
    await close({});
    expect(seen).toMatchObject([{ outcome: "passed", ...expected }]);
  },
);
