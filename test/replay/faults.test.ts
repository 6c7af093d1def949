import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import OpenAI from "openai";
import { ResponsesWS } from "openai/resources/responses/ws";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseFault } from "../../src/config/environment.ts";
import { respool, serve, testWithSignals } from "../support/cli.ts";
import { eventsFor, frameOf, responseFor, says } from "../support/replies.ts";
import {
  API_KEY,
  everythingIn,
  project,
  proxy,
  recordingsIn,
  temporaryDir,
  upstream,
} from "../support/setting.ts";
import { sendFrames } from "../support/upstream.ts";

const ASK = { model: "gpt-5", input: "Hello" };
const STREAM = { ...ASK, stream: true };
const ONCE = { maxRetries: 0 };

/** Records `bodies` in order, which the upstream answers with "Answer 1", "Answer 2" and so on. */
async function recorded(bodies, { script, path, ...options } = {}) {
  const dir = options.dir ?? temporaryDir();
  const api = await upstream(script);
  const recorder = await proxy({ dir, upstream: api.url, ...options });
  for (const body of bodies) await (await recorder.post(body, { path })).arrayBuffer();
  await recorder.close();
  return { dir, api };
}

async function readToEnd(stream) {
  const events = [];
  try {
    for await (const event of await stream) events.push(event);
    return { events };
  } catch (error) {
    return { events, error };
  }
}

/** One turn on the SDK's WebSocket, until its terminal event, an error or the socket's end. */
function socketTo(openai) {
  const socket = new ResponsesWS(openai);
  socket.on("error", () => {});
  onTestFinished(() => socket.close());
  return () =>
    new Promise((resolve) => {
      const turn = { events: [], times: [] };
      const start = performance.now();
      const end = (code) => {
        socket.off("event", onEvent);
        resolve({ ...turn, code, ms: performance.now() - start });
      };
      const onEvent = (event) => {
        turn.events.push(event);
        turn.times.push(performance.now() - start);
        if (event.type === "response.completed" || event.type === "error") end();
      };
      socket.on("event", onEvent).once("close", end);
      socket.send({ type: "response.create", ...ASK });
    });
}

/** Makes the only recording look as if it had taken `durationMs`, with its last event at that time. */
function slowDown(dir, durationMs) {
  const path = join(dir, recordingsIn(dir)[0]);
  const recording = JSON.parse(readFileSync(path, "utf8"));
  const times = recording.response.times?.map((_, index, all) => (index === all.length - 1 ? durationMs : 0));
  writeFileSync(
    path,
    JSON.stringify({ ...recording, durationMs, response: { ...recording.response, times } }),
  );
}

async function timed(work) {
  const start = performance.now();
  const result = await work();
  return { result, ms: performance.now() - start };
}

const HOUR = 3_600_000;
// Timers may fire a little early.
const SLACK = 15;

describe("speed", () => {
  test("a replay is instant by default, however long the original took", async () => {
    for (const body of [ASK, STREAM]) {
      const { dir } = await recorded([body]);
      slowDown(dir, HOUR);
      expect(await (await (await proxy({ dir })).post(body)).text()).toContain("Answer 1");
    }
  });

  test("speed 1 keeps the upstream's pause between two events, over HTTP and WebSocket", async () => {
    const script = async ({ body, response }) => {
      const frames = eventsFor(responseFor(body, [says("Slow")])).map(frameOf);
      response.writeHead(200, { "content-type": "text/event-stream" }).write(frames[0]);
      await new Promise((resolve) => setTimeout(resolve, 200));
      response.end(frames.slice(1).join(""));
    };
    const { dir } = await recorded([STREAM], { script });
    const instant = await (await (await proxy({ dir })).post(STREAM)).text();
    const { openai, post } = await proxy({ dir, speed: 1, repeat: "cycle" });

    const paced = await timed(async () => (await post(STREAM)).text());
    expect(paced.result).toBe(instant);
    expect(paced.ms).toBeGreaterThan(200 - SLACK);
    const turn = await socketTo(openai)();
    expect(turn.events.at(-1).type).toBe("response.completed");
    expect(turn.times[1]).toBeGreaterThan(200 - SLACK);
  });

  test("early events do not wait for late ones, and a client may leave in between", async () => {
    const { dir } = await recorded([STREAM]);
    slowDown(dir, HOUR);
    const { openai, close } = await proxy({ dir, speed: 1 });
    let text = "";
    for await (const event of await openai.responses.create(STREAM)) {
      text += event.delta ?? "";
      if (event.type === "response.output_item.done") break;
    }
    expect(text).toBe("Answer 1");
    expect((await close()).problems).toEqual([]);
  });

  test("speed divides the recorded time of a plain reply", async () => {
    const { dir } = await recorded([ASK]);
    slowDown(dir, HOUR);
    const { openai } = await proxy({ dir, speed: HOUR / 150 });
    const { result, ms } = await timed(() => openai.responses.create(ASK));
    expect(result.output_text).toBe("Answer 1");
    expect(ms).toBeGreaterThan(150 - SLACK);
  });
});

describe("each kind of fault", () => {
  test("a 429 carries retry-after, and the SDK waits that long and then gets the recording", async () => {
    const { dir } = await recorded([ASK]);
    const byDefault = await proxy({ dir, fault: { kind: "429" } });
    const error = await byDefault.openai.responses.create(ASK, ONCE).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(OpenAI.RateLimitError);
    expect(error.code).toBe("rate_limit_exceeded");
    expect(Object.fromEntries(error.headers)).toMatchObject({ "retry-after": "1", "x-respool-fault": "429" });

    const { openai, post } = await proxy({ dir, fault: { kind: "429", retryAfter: 0.07, times: 2 } });
    expect((await post(ASK)).headers.get("retry-after-ms")).toBe("70");
    const { result, ms } = await timed(() => openai.responses.create(ASK));
    expect(result.output_text).toBe("Answer 1");
    expect(ms).toBeGreaterThan(70 - SLACK);
  });

  test("a 500 is one that the SDK retries", async () => {
    const { dir } = await recorded([ASK]);
    const { openai } = await proxy({ dir, fault: { kind: "500", times: 2 } });
    await expect(openai.responses.create(ASK, ONCE)).rejects.toBeInstanceOf(OpenAI.InternalServerError);
    expect((await openai.responses.create(ASK)).output_text).toBe("Answer 1");
  });

  test("a stall runs into the client's timeout", async () => {
    const { dir } = await recorded([ASK]);
    const { openai } = await proxy({ dir, fault: { kind: "stall", stallMs: HOUR, times: 1000 } });
    await expect(openai.responses.create(ASK, { ...ONCE, timeout: 100 })).rejects.toBeInstanceOf(
      OpenAI.APIConnectionTimeoutError,
    );
  });

  test("a stall that the client sits out ends in a dropped connection", async () => {
    const { dir } = await recorded([ASK]);
    const { openai } = await proxy({ dir, fault: { kind: "stall", stallMs: 120 } });
    const { result, ms } = await timed(() => openai.responses.create(ASK, ONCE).catch((error) => error));
    expect(result).toBeInstanceOf(OpenAI.APIConnectionError);
    expect(ms).toBeGreaterThan(120 - SLACK);
    expect((await openai.responses.create(ASK, ONCE)).output_text).toBe("Answer 1");
  });

  test("a stall in mid-stream does not keep the proxy from closing", async () => {
    const { dir } = await recorded([STREAM]);
    const { openai, close } = await proxy({ dir, fault: { kind: "stall", afterEvents: 2, stallMs: HOUR } });
    const events = (await openai.responses.create(STREAM))[Symbol.asyncIterator]();
    expect((await events.next()).value.sequence_number).toBe(0);
    expect((await events.next()).value.sequence_number).toBe(1);
    const third = events.next().catch(() => "broken");
    await close();
    expect(await third).toBe("broken");
  });

  test.each([
    [undefined, 3],
    [0, 0],
    [5, 5],
    [1000, 8],
  ])("a cut with afterEvents %s delivers %i events, then an error", async (afterEvents, count) => {
    const { dir } = await recorded([STREAM]);
    const { openai } = await proxy({ dir, fault: { kind: "cut", afterEvents } });
    const cut = await readToEnd(openai.responses.create(STREAM, ONCE));
    const whole = await readToEnd(openai.responses.create(STREAM, ONCE));
    expect(cut.error).toBeInstanceOf(Error);
    expect(whole.events).toHaveLength(9);
    expect(cut.events).toEqual(whole.events.slice(0, count));
  });

  test("a client that is a little slow to start reading still gets the events before the cut", async () => {
    const { dir } = await recorded([STREAM]);
    const { openai } = await proxy({ dir, fault: { kind: "cut", afterEvents: 4 } });
    const stream = await openai.responses.create(STREAM, ONCE);
    for (let turns = 0; turns < 3; turns++) await new Promise(setImmediate);
    expect((await readToEnd(stream)).events).toHaveLength(4);
  });

  test("comments are no events, and a terminal event with more behind it is still withheld", async () => {
    const script = ({ body, response }) => {
      const frames = eventsFor(responseFor(body, [says("Hi")])).map(frameOf);
      sendFrames(response, [": waiting\n\n", ...frames, "data: [DONE]\n\n"]);
    };
    const { dir } = await recorded([STREAM], { script });
    const typesAfter = async (afterEvents) => {
      const { openai } = await proxy({ dir, fault: { kind: "cut", afterEvents } });
      return (await readToEnd(openai.responses.create(STREAM, ONCE))).events.map(({ type }) => type);
    };
    expect(await typesAfter(1)).toEqual(["response.created"]);
    expect((await typesAfter(1000)).at(-1)).toBe("response.output_item.done");
  });

  test("a chat stream is cut too", async () => {
    const body = { model: "gpt-5", messages: [{ role: "user", content: "Hello" }], stream: true };
    const { dir } = await recorded([body], { path: "/chat/completions" });
    const { openai } = await proxy({ dir, fault: { kind: "cut", afterEvents: 2 } });
    const { events, error } = await readToEnd(openai.chat.completions.create(body, ONCE));
    expect(events.map(({ choices }) => choices[0].delta)).toEqual([
      { role: "assistant" },
      { content: "Answe" },
    ]);
    expect(error).toBeInstanceOf(Error);
  });

  test.each([
    ["JSON", undefined],
    ["empty", ({ response }) => void response.writeHead(204).end()],
  ])("a cut %s reply cannot be taken for a whole one", async (_, script) => {
    const { dir } = await recorded([ASK], { script });
    const { post } = await proxy({ dir, fault: { kind: "cut" } });
    await expect(post(ASK).then((reply) => reply.text())).rejects.toThrow();
    expect((await post(ASK)).ok).toBe(true);
  });
});

describe("over WebSocket", () => {
  test.each(["429", "500"])("a %s is an error event, and the socket serves the retry", async (kind) => {
    const { dir } = await recorded([STREAM]);
    const turn = socketTo((await proxy({ dir, fault: { kind, retryAfter: 2 } })).openai);
    const [error] = (await turn()).events;
    expect(error).toMatchObject({ type: "error", status: Number(kind) });
    if (kind === "429") expect(error.error.message).toContain("try again in 2s");
    expect((await turn()).events.at(-1).response.output[0].content[0].text).toBe("Answer 1");
  });

  test.each([
    [{ kind: "cut", afterEvents: 4 }, 4, 0],
    [{ kind: "stall", stallMs: 120 }, 0, 120 - SLACK],
    [{ kind: "stall", stallMs: 120, afterEvents: 2 }, 2, 120 - SLACK],
  ])("%j closes the socket after %i events", async (fault, count, atLeastMs) => {
    const { dir } = await recorded([STREAM]);
    const { openai } = await proxy({ dir, fault });
    const broken = await socketTo(openai)();
    expect(broken.events).toHaveLength(count);
    expect(broken.code).toBe(1011);
    expect(broken.ms).toBeGreaterThan(atLeastMs);
    expect((await socketTo(openai)()).events).toHaveLength(9);
  });
});

describe("faults and recordings", () => {
  test.each(["429", "500", "stall", "cut"])("a %s uses up no take, and is never recorded", async (kind) => {
    const { dir, api } = await recorded([ASK, ASK], { session: "twice" });
    const before = everythingIn(dir);
    const { openai, close } = await proxy({
      dir,
      session: "twice",
      upstream: api.url,
      recordErrors: true,
      fault: { kind, stallMs: 1 },
    });
    const seen = [];
    for (let attempt = 0; attempt < 4; attempt++)
      seen.push(
        await openai.responses.create(ASK, ONCE).then(
          ({ output_text }) => output_text,
          () => "fault",
        ),
      );
    expect(seen).toEqual(["fault", "Answer 1", "fault", "Answer 2"]);
    expect(await close()).toMatchObject({ counts: { replayed: 2, recorded: 0, missed: 0 }, problems: [] });
    expect(api.requests).toHaveLength(2);
    expect(everythingIn(dir)).toBe(before);
  });

  test("an app that gives up after a fault leaves no recording marked obsolete", async () => {
    const { dir, api } = await recorded(
      ["Hello", "Next", "Last"].map((input) => ({ ...ASK, input })),
      { session: "gives-up" },
    );
    const before = everythingIn(dir);
    const { post, close } = await proxy({
      dir,
      session: "gives-up",
      upstream: api.url,
      fault: { kind: "500" },
    });
    const statuses = [];
    for (const input of ["Hello", "Hello", "Next"]) statuses.push((await post({ ...ASK, input })).status);
    expect(statuses).toEqual([500, 200, 500]);
    await close({ passed: true });
    expect(everythingIn(dir)).toBe(before);
  });

  test("live calls are never faulted, and a miss stays a miss", async () => {
    const fault = { kind: "500", times: 1000 };
    const { dir, api } = await recorded([ASK]);
    const other = { ...ASK, input: "Not recorded" };
    expect((await (await (await proxy({ dir, fault })).post(other)).json()).error.code).toBe("respool_miss");
    for (const [mode, body, outcome] of [
      ["auto", other, "recorded"],
      ["record", ASK, "recorded"],
      ["off", ASK, "passed"],
    ]) {
      const reply = await (await proxy({ dir, mode, fault, upstream: api.url })).post(body);
      expect([reply.status, reply.headers.get("x-respool")]).toEqual([200, outcome]);
    }
  });

  test("a seed picks the same requests in any order, and another seed picks others", async () => {
    const bodies = Array.from({ length: 30 }, (_, index) => ({ ...ASK, input: `Question ${index}` }));
    const { dir } = await recorded(bodies);
    const struck = async (fault, order = bodies) => {
      const { post } = await proxy({ dir, fault: { kind: "500", ...fault } });
      const statuses = await Promise.all(order.map(async (body) => (await post(body)).status));
      return order.flatMap(({ input }, index) => (statuses[index] === 500 ? [input] : [])).sort();
    };
    const first = await struck({ rate: 0.5, seed: 7 });
    expect(first.length).toBeGreaterThan(7);
    expect(first.length).toBeLessThan(23);
    expect(await struck({ rate: 0.5, seed: 7 }, bodies.toReversed())).toEqual(first);
    expect(await struck({ rate: 0.5, seed: 8 })).not.toEqual(first);
    expect(await struck({ rate: 0 })).toEqual([]);
  });
});

describe("where the settings come from", () => {
  const APP = `import OpenAI from "openai";
    const client = new OpenAI({ maxRetries: 0 });
    const ask = () => client.responses.create(${JSON.stringify(ASK)}).then((r) => r.output_text, (e) => e.status);
    const first = await ask();
    const start = performance.now();
    console.log(JSON.stringify([first, await ask(), performance.now() - start]));`;

  test("the config sets both for `respool run`, which passes when the app copes", async () => {
    const cwd = project({
      "app.js": APP,
      "respool.config.js": `export default { speed: 1, fault: { kind: "429" } };`,
    });
    const { dir } = await recorded([ASK], { dir: join(cwd, "recordings") });
    slowDown(dir, 200);
    const { code, stdout } = await respool(["run", "--mode", "strict", "--", process.execPath, "app.js"], {
      cwd,
    });
    const [first, second, ms] = JSON.parse(stdout);
    expect([code, first, second]).toEqual([0, 429, "Answer 1"]);
    expect(ms).toBeGreaterThan(200 - SLACK);
  });

  testWithSignals(
    "flags outrank the config, and a stalled client does not keep `serve` from stopping",
    async () => {
      const cwd = project({ "respool.config.js": `export default { fault: { kind: "429" } };` });
      const { dir } = await recorded([STREAM], { dir: join(cwd, "recordings") });
      slowDown(dir, 200);
      const flags = ["--mode", "strict", "--speed", "1", "--fault", "stall,afterEvents=1"];
      const { url, child, done } = await serve(flags, { cwd });
      const openai = new OpenAI({ baseURL: url, apiKey: API_KEY });
      const stalled = (await openai.responses.create(STREAM))[Symbol.asyncIterator]();
      expect((await stalled.next()).value.type).toBe("response.created");
      const waiting = stalled.next().catch(() => "broken");
      const { result, ms } = await timed(() => readToEnd(openai.responses.create(STREAM)));
      expect(result.events).toHaveLength(9);
      expect(ms).toBeGreaterThan(200 - SLACK);
      child.kill("SIGTERM");
      expect([(await done).code, await waiting]).toEqual([0, "broken"]);
    },
  );

  test("RESPOOL_FAULT sets a fault, and an option of false lifts it", async () => {
    const { dir } = await recorded([ASK]);
    process.env.RESPOOL_FAULT = "500";
    onTestFinished(() => delete process.env.RESPOOL_FAULT);
    expect((await (await proxy({ dir })).post(ASK)).status).toBe(500);
    expect((await (await proxy({ dir, fault: false })).post(ASK)).status).toBe(200);
  });

  test("the flag's text reads as people type it", () => {
    expect(parseFault("none")).toBe(false);
    expect(parseFault(" cut, after-events = 5 ,rate=0.5,")).toEqual({
      kind: "cut",
      afterEvents: 5,
      rate: 0.5,
    });
  });

  test.each([
    ["timeout", /not one of 429, 500, stall, cut/],
    ["cut,rate=2", /rate/],
    ["cut,rate=1=2", /expected number/],
    ["cut,after=2", /unknown key "after"/],
  ])("the fault %s is refused", async (text, message) => {
    await expect(proxy({ dir: temporaryDir(), fault: parseFault(text) })).rejects.toThrow(message);
  });
});
