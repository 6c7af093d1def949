import { once } from "node:events";
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { gate } from "../support/gate.ts";
import { chunkFramesFor, completionFor, eventsFor, frameOf, responseFor, says } from "../support/replies.ts";
import { filesIn, proxy, temporaryDir, upstream } from "../support/setting.ts";
import { openStream } from "../support/upstream.ts";

const body = { model: "gpt-5", input: "Hello", stream: true };
const frames = eventsFor(responseFor(body, [says("Hello there 👋")])).map(frameOf);

async function readUntil(reply, wanted) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let text = ""; !text.includes(wanted); ) text += (await reader.read()).value;
  return reader;
}

test("event 1 reaches the client while the upstream still waits", async () => {
  const dir = temporaryDir();
  const received = gate();
  const { url } = await upstream(async ({ response }) => {
    openStream(response).write(frames[0]);
    await received.opened;
    response.end(frames.slice(1).join(""));
  });
  const types = [];
  for await (const { type } of await (await proxy({ dir, upstream: url })).openai.responses.create(body)) {
    types.push(type);
    received.open();
  }
  expect(types.at(-1)).toBe("response.completed");
  expect(filesIn(dir)).toHaveLength(1);
});

test("a silence of over ten minutes, before the headers or in mid-stream, does not end the call", async () => {
  // undici times its connections on a clock of its own, which this moves on.
  const { tick } = (await import("undici/lib/util/timers.js")).default;
  const elevenMinutes = () => {
    for (let second = 0; second < 660; second++) tick(1000);
  };
  const received = gate();
  const { url } = await upstream(async ({ response }) => {
    elevenMinutes();
    openStream(response).write(frames[0]);
    await received.opened;
    elevenMinutes();
    response.end(frames.slice(1).join(""));
  });
  const { post } = await proxy({ dir: temporaryDir(), upstream: url });
  let text = "";
  for await (const chunk of (await post(body)).body.pipeThrough(new TextDecoderStream())) {
    text += chunk;
    received.open();
  }
  expect(text).toBe(frames.join(""));
});

test("a socket that drops before the terminal event breaks the client's stream, and nothing is stored", async () => {
  const dir = temporaryDir();
  const { url } = await upstream(({ response }) => {
    openStream(response).write(frames.slice(0, 3).join(""), () => response.destroy());
  });
  const reply = await (await proxy({ dir, upstream: url })).post(body);
  await expect(reply.text()).rejects.toThrow();
  expect(filesIn(dir)).toEqual([]);
});

test.for([
  ["a Responses stream that ends cleanly", "/responses", frames.slice(0, -1)],
  [
    "a Responses stream cut inside its last event",
    "/responses",
    [...frames.slice(0, -1), frames.at(-1).slice(0, 90)],
  ],
  ["a Responses stream closed by [DONE]", "/responses", [...frames.slice(0, -1), "data: [DONE]\n\n"]],
  ["a chat stream", "/chat/completions", chunkFramesFor(completionFor(body, [says("Hi")])).slice(0, 2)],
])("%s without its terminal event is not stored", async ([, path, sent]) => {
  const dir = temporaryDir();
  const { url } = await upstream(({ response }) => void openStream(response).end(sent.join("")));
  const { post, logs } = await proxy({ dir, upstream: url });
  expect(await (await post(body, { path })).text()).toBe(sent.join(""));
  expect(filesIn(dir)).toEqual([]);
  expect(logs.join()).toContain("without its terminal event");
});

test("JSON that breaks off is neither stored nor passed for whole", async () => {
  const dir = temporaryDir();
  const { url } = await upstream(({ response }) => {
    response.writeHead(200, { "content-type": "application/json" }).write('{"id":', () => response.destroy());
  });
  const { post } = await proxy({ dir, upstream: url });
  await expect(post({ ...body, stream: false }).then((reply) => reply.text())).rejects.toThrow();
  expect(filesIn(dir)).toEqual([]);
});

test("an unknown event, a comment, CRLF and an emoji split across chunks replay as they came", async () => {
  const dir = temporaryDir();
  const odd =
    ': ping\r\n\r\nevent: response.invented\r\ndata: {"type":"response.invented", "x":"🎉"}\r\n\r\n';
  const bytes = Buffer.from(frames[0] + odd + frames.slice(1).join(""));
  const cut = bytes.indexOf("🎉") + 2;
  const received = gate();
  const { url } = await upstream(async ({ response }) => {
    openStream(response).write(bytes.subarray(0, cut));
    await received.opened;
    response.end(bytes.subarray(cut));
  });
  const live = await (await proxy({ dir, upstream: url })).post(body);
  const chunks = [];
  for await (const chunk of live.body) received.open(chunks.push(chunk));
  expect(Buffer.concat(chunks)).toEqual(bytes);
  expect(Buffer.from(await (await (await proxy({ dir })).post(body)).arrayBuffer())).toEqual(bytes);
});

test("the recording is on disk before the terminal event arrives, so a client may hang up on it", async () => {
  const dir = temporaryDir();
  const { url } = await upstream(({ response }) => void openStream(response).write(frames.join("")));
  const reader = await readUntil(
    await (await proxy({ dir, upstream: url })).post(body),
    "response.completed",
  );
  expect(filesIn(dir)).toHaveLength(1);
  await reader.cancel();
  expect(await (await (await proxy({ dir })).post(body)).text()).toBe(frames.join(""));
});

test("a stream that stalls after its client has left is cancelled, and nothing is stored", async () => {
  const dir = temporaryDir();
  const live = await upstream(({ response }) => void openStream(response).write(frames[0]));
  const recording = await proxy({ dir, upstream: live.url });
  const reader = await readUntil(await recording.post(body), "response.created");
  const cancelled = once(live.requests[0].response, "close");
  await reader.cancel();
  await cancelled;
  expect((await recording.close()).problems).toEqual([]);
  expect(filesIn(dir)).toEqual([]);
});

test("a client that does not read holds the upstream back", async () => {
  const delta = frameOf({ type: "response.output_text.delta", delta: "x".repeat(2 ** 16) });
  const total = 3000;
  let written = 0;
  const live = await upstream(async ({ response }) => {
    openStream(response);
    for (; written < total; written++) if (!response.write(delta)) await once(response, "drain");
  });
  const recording = await proxy({ dir: temporaryDir(), upstream: live.url });
  const outgoing = request(`${recording.url}/responses`, { method: "POST" }).end(JSON.stringify(body));
  onTestFinished(() => outgoing.destroy());
  await once(outgoing, "response");
  await vi.waitUntil(
    async () => {
      const before = written;
      await sleep(200);
      return written === before;
    },
    { timeout: 30_000 },
  );
  expect(written).toBeLessThan(total / 2);
  // Otherwise the proxy would read the remaining 200 MB once its client has left.
  await live.close();
});
