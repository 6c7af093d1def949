import { once } from "node:events";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { eventsFor, frameOf, responseFor, says } from "../support/replies.ts";
import { proxy, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";
import { answerIn, connect, model } from "../support/state.ts";
import { sendError, sendFrames } from "../support/upstream.ts";

const eventsSaying = (answer) => eventsFor(responseFor({ model }, [says(answer)]));
const sendAll = (socket, events) => {
  for (const event of events) socket.send(JSON.stringify(event));
};

/** A proxy in auto before an upstream that speaks HTTP by `script`, and WebSocket by `onMessage` if given. */
async function setUp({ script, onMessage, ...options } = {}) {
  const dir = temporaryDir();
  const openai = await upstream(script);
  const sockets = onMessage && new WebSocketServer({ server: openai.server });
  sockets?.on("connection", (socket, request) => {
    socket.on("message", (data, isBinary) => onMessage(socket, data, { isBinary, request }));
    onTestFinished(() => socket.terminate());
  });
  return { ...(await proxy({ dir, upstream: openai.url, ...options })), dir, openai, sockets };
}

describe("a turn on /v1/responses", () => {
  test("goes over HTTP when the upstream refuses the upgrade", async () => {
    const { url, dir, openai } = await setUp({
      script: ({ method, response }) => (method === "GET" ? sendError(response, 404) : "Hello"),
    });
    const { turn } = await connect(url);

    expect([answerIn(await turn({ input: "A" })), answerIn(await turn({ input: "B" }))]).toEqual([
      "Hello",
      "Hello",
    ]);
    expect(openai.requests.map(({ method }) => method)).toEqual(["GET", "POST", "POST"]);
    expect(recordingsIn(dir)).toHaveLength(2);
  });

  test("gets the upstream's reason for refusing its key", async () => {
    const { url, dir } = await setUp({
      script: ({ response }) => sendError(response, 401, "Incorrect API key"),
    });

    expect(await (await connect(url)).turn({ input: "A" })).toMatchObject([
      { type: "error", status: 401, error: { message: "Incorrect API key" } },
    ]);
    expect(recordingsIn(dir)).toEqual([]);
  });

  test("gets an error event when the upstream is down", async () => {
    const { url, openai } = await setUp();
    await openai.close();

    expect(await (await connect(url)).turn({ input: "A" })).toMatchObject([
      { status: 502, error: { code: "respool_upstream_unreachable" } },
    ]);
  });

  test.for([
    [400, "model_not_found", 1],
    [400, "websocket_connection_limit_reached", 0],
    [429, "rate_limit_exceeded", 0],
  ])("that is refused with %i %s leaves %i recordings", async ([status, code, count]) => {
    const refusal = { type: "error", status, error: { code, message: "No." } };
    const { url, dir } = await setUp({ onMessage: (socket) => sendAll(socket, [refusal]) });

    expect(await (await connect(url)).turn({ input: "A" })).toEqual([refusal]);
    expect(recordingsIn(dir)).toHaveLength(count);
  });

  const begun = eventsSaying("Hello").slice(0, 3);
  test.for([
    ["socket", { onMessage: (socket) => sendAll(socket, begun) ?? socket.close() }],
    ["HTTP stream", { script: ({ response }) => sendFrames(response, begun.map(frameOf)) }],
  ])("whose %s ends early closes the client's socket, and is not stored", async ([, behaviour]) => {
    const { url, dir } = await setUp(behaviour);

    expect(await (await connect(url)).turn({ input: "A" })).toEqual([
      ...begun,
      { type: "closed", code: 1011 },
    ]);
    expect(recordingsIn(dir)).toEqual([]);
  });

  test("ends, and is recorded, when the upstream does not echo stream_id", async () => {
    const { url, dir } = await setUp({ onMessage: (socket) => sendAll(socket, eventsSaying("Hello")) });

    expect((await (await connect(url)).turn({ input: "A", stream_id: "x" })).at(-1).stream_id).toBe("x");
    expect(recordingsIn(dir)).toHaveLength(1);
  });

  test("is not overtaken by a response that nobody asked for", async () => {
    const [asked, unasked] = [eventsSaying("Asked"), eventsSaying("Unasked")];
    const { url } = await setUp({ onMessage: (socket) => sendAll(socket, [...asked, ...unasked]) });
    const { turn, next } = await connect(url);

    expect([await turn({ input: "A" }), await next()]).toEqual([asked, unasked]);
  });

  test("that the client leaves stops at the upstream, and is not stored", async () => {
    const { url, dir, sockets } = await setUp({ onMessage: (socket) => sendAll(socket, begun) });
    const { create, socket } = await connect(url);
    create({ input: "A" });
    await once(socket, "message");
    const [upstreamSide] = sockets.clients;

    socket.terminate();

    await once(upstreamSide, "close");
    expect(recordingsIn(dir)).toEqual([]);
  });

  test("whose handshake is never answered does not keep the proxy from closing", async () => {
    const { url, openai, close } = await setUp({ script: () => undefined });
    (await connect(url)).create({ input: "A" });
    await once(openai.server, "request");

    expect((await close()).counts).toMatchObject({ recorded: 0, passed: 1 });
  });
});

describe("a Realtime socket", () => {
  async function refusalOf(url) {
    const [, response] = await once(new WebSocket(`${url}/realtime`), "unexpected-response");
    return { status: response.statusCode, ...JSON.parse(await text(response)) };
  }

  test("passes through with its query, subprotocol and binary frames, unrecorded", async () => {
    const { url, dir, sockets } = await setUp({
      onMessage: (socket, data, { isBinary, request }) =>
        socket.send(isBinary ? data : `${request.url} ${request.headers.authorization}`),
    });
    const socket = new WebSocket(`${url}/realtime?model=m`, ["realtime"], {
      headers: { authorization: "Bearer k" },
    });
    await once(socket, "open");
    const echo = async (data) => socket.send(data) ?? (await once(socket, "message"))[0];

    expect(socket.protocol).toBe("realtime");
    expect(String(await echo("hello"))).toBe("/v1/realtime?model=m Bearer k");
    expect(await echo(Buffer.from([0, 255]))).toEqual(Buffer.from([0, 255]));
    for (const upstreamSide of sockets.clients) upstreamSide.close(4000);
    expect((await once(socket, "close"))[0]).toBe(4000);
    expect(recordingsIn(dir)).toEqual([]);
  });

  test("is refused at once in strict, with the reason, and fails the run", async () => {
    const { url, openai, close } = await setUp({ mode: "strict" });

    expect(await refusalOf(url)).toMatchObject({
      status: 400,
      error: { code: "respool_miss", message: expect.stringContaining("only /v1/responses is recorded") },
    });
    expect(openai.requests).toEqual([]);
    expect((await close()).problems).toHaveLength(1);
  });

  test("gets the upstream's refusal, or a 502 when it is down", async () => {
    const { url, openai } = await setUp({ script: ({ response }) => sendError(response, 401) });

    expect(await refusalOf(url)).toMatchObject({ status: 401, error: { type: "scripted" } });
    await openai.close();
    expect(await refusalOf(url)).toMatchObject({ status: 502 });
  });
});
