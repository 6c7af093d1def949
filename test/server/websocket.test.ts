import { once } from "node:events";
import { ResponsesWS } from "openai/resources/responses/ws";
import { describe, expect, test } from "vitest";
import { API_KEY, everythingIn, proxy, recordingsIn, temporaryDir } from "../support/setting.ts";
import { answerIn, connect, model, pass, readRecordings } from "../support/state.ts";
import { statefulUpstream } from "../support/upstreams/stateful-upstream.ts";

async function setUp() {
  const openai = await statefulUpstream();
  const strict = { dir: temporaryDir() };
  return { openai, strict, live: { ...strict, upstream: openai.url } };
}

const overSocket =
  (questions, settings = {}) =>
  async (_, { url }) => {
    const { turn } = await connect(url);
    const turns = [];
    for (const input of questions)
      turns.push(await turn({ input, previous_response_id: turns.at(-1)?.at(-1).response.id, ...settings }));
    return turns;
  };

const overSse = (input) => async (openai) => {
  const events = [];
  for await (const event of await openai.responses.create({ model, input, stream: true })) events.push(event);
  return [events];
};

test("turns are recorded on one upstream socket, and replay event for event", async () => {
  const { openai, live, strict } = await setUp();
  const app = overSocket(["A", "B 🧵"], { store: false });

  const { result } = await pass(live, app);

  expect(answerIn(result[1])).toBe("[A | [A] | B 🧵]");
  expect(openai.sockets).toMatchObject([
    { headers: { authorization: `Bearer ${API_KEY}` }, messages: [{}, {}] },
  ]);
  expect(everythingIn(live.dir)).not.toContain(API_KEY);
  expect((await pass(strict, app)).result).toEqual(result);
  expect((await pass(live, app)).result).toEqual(result);
  expect(openai.sockets).toHaveLength(1);
});

test("a turn recorded over SSE replays over WebSocket, and the reverse", async () => {
  const { live, strict } = await setUp();
  const [sse, socket] = [await pass(live, overSse("A")), await pass(live, overSocket(["B"]))];

  expect((await pass(strict, overSocket(["A"]))).result).toEqual(sse.result);
  expect((await pass(strict, overSse("B"))).result).toEqual(socket.result);
});

test("the openai package's own socket client records and replays", async () => {
  const { live, strict } = await setUp();
  const app = async (openai) => {
    const socket = new ResponsesWS(openai);
    socket.send({ type: "response.create", model, input: "A" });
    const event = await new Promise((resolve, reject) =>
      socket.on("response.completed", resolve).on("error", reject),
    );
    socket.close();
    return event;
  };

  const { result } = await pass(live, app);

  expect(answerIn([result])).toBe("[A]");
  expect((await pass(strict, app)).result).toEqual(result);
});

test("a miss is an error event that fails the run, and the socket goes on", async () => {
  const { live, strict } = await setUp();
  await pass(live, overSocket(["A"]));
  const { url, close } = await proxy(strict);
  const { turn } = await connect(url);

  expect(await turn({ input: "B", stream_id: "x" })).toMatchObject([
    {
      type: "error",
      status: 400,
      stream_id: "x",
      error: { code: "respool_miss", message: expect.stringContaining("No recording") },
    },
  ]);
  expect(answerIn(await turn({ input: "A" }))).toBe("[A]");
  expect((await close()).problems).toMatchObject([{ code: "miss" }]);
});

test("stream_id is echoed but not matched, and the turns of a lane keep their order", async () => {
  const { live, strict } = await setUp();
  const app =
    (lanes) =>
    async (_, { url }) => {
      const { create, next } = await connect(url);
      for (const [index, input] of ["A", "B", "C"].entries()) create({ input, stream_id: lanes[index] });
      const events = [...(await next()), ...(await next()), ...(await next())];
      const deltas = events.filter(({ delta }) => delta);
      return [...new Set(lanes)].map((lane) =>
        deltas.flatMap(({ stream_id, delta }) => (stream_id === lane ? delta : [])).join(""),
      );
    };

  expect((await pass(live, app(["one", "one", "two"]))).result).toEqual(["[A][B]", "[C]"]);
  expect(everythingIn(live.dir)).not.toContain("stream_id");
  expect((await pass(strict, app(["x", undefined, "x"]))).result).toEqual(["[A][C]", "[B]"]);
});

test("a store: false chain that begins in the recordings goes on live by resending", async () => {
  const { live } = await setUp();
  await pass(live, overSocket(["A"], { store: false }));

  const { result } = await pass(live, overSocket(["A", "B", "C"], { store: false }));

  expect(answerIn(result[2])).toBe("[A | [A] | B | [A | [A] | B] | C]");
  expect(readRecordings(live.dir).filter(({ resent }) => resent)).toHaveLength(1);
});

test("a warm-up with generate: false is its own recording", async () => {
  const { live, strict } = await setUp();
  await pass(live, overSocket(["A"], { generate: false }));

  expect((await pass(strict, overSocket(["A"], { generate: false }))).problems).toEqual([]);
  expect((await pass(strict, overSocket(["A"]))).problems).toHaveLength(1);
});

test("the upstream's socket is opened again after it closed, and closes with the client's", async () => {
  const { openai, live } = await setUp();
  const { turn, socket } = await connect((await proxy(live)).url);
  await turn({ input: "A" });
  openai.sockets[0].socket.close();
  await once(openai.sockets[0].socket, "close");

  expect(answerIn(await turn({ input: "B" }))).toBe("[B]");
  socket.close();
  await once(openai.sockets[1].socket, "close");
});

test("the session and the caller's tag come from the socket's URL", async () => {
  const { live } = await setUp();
  const origin = (await proxy(live)).url.replace("/v1", "");
  const control = async (path, body) => {
    const init = {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    };
    return (await fetch(`${origin}/_respool/runs${path}`, init)).json();
  };
  const { id } = await control("", { session: "chat", capture: true });

  await (await connect(`${origin}/r/${id}/c/judge/v1`)).turn({ input: "A" });

  expect((await control(`/${id}/finish`, {})).entries).toMatchObject([{ tag: "judge" }]);
  expect(recordingsIn(live.dir)).toEqual([expect.stringMatching(/^chat\//)]);
});

describe("steering", () => {
  const STEER = JSON.stringify({ type: "response.steer", input: "Shorter" });

  test("is passed on in order, and from then on the socket is live and unrecorded", async () => {
    const { openai, live } = await setUp();
    await pass(live, overSocket(["A"]));
    const { create, next, turn, socket } = await connect((await proxy(live)).url);

    create({ input: "B" });
    socket.send(STEER);
    await next();
    await turn({ input: "A" });

    expect(openai.sockets[1].messages.map(({ input }) => input)).toEqual(["B", "Shorter", "A"]);
    expect(recordingsIn(live.dir)).toHaveLength(1);
  });

  test("is refused in strict", async () => {
    const { socket, next } = await connect((await proxy({ dir: temporaryDir() })).url);

    socket.send(STEER);

    expect((await next())[0].error.message).toContain("only response.create is recorded");
  });
});
