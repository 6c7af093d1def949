import { once } from "node:events";
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { CLI } from "../../support/cli.ts";
import { startProbed } from "../../support/memory/probed-server.ts";
import { eventsFor, frameOf, responseFor, says } from "../../support/replies.ts";
import { sized } from "../../support/scale.ts";
import { recordingsIn, temporaryDir, upstream } from "../../support/setting.ts";
import { openStream } from "../../support/upstream.ts";
import { PROTOCOLS, startServing } from "./protocols.ts";

const frames = eventsFor(responseFor({}, [says("word ".repeat(300))])).map(frameOf);
const MEGABYTE = 2 ** 20;

async function probedProxy(dir, live) {
  const server = await startProbed(["--expose-gc", CLI, "serve", "--dir", dir, "--upstream", live.url]);
  onTestFinished(server.kill);
  return server;
}

async function open({ url }, input) {
  const outgoing = request(`${url}/responses`, { method: "POST", agent: false });
  return (await once(outgoing.end(JSON.stringify({ input, stream: true })), "response"))[0];
}

/** Memory and handles once the proxy is idle, and its connections to the upstream are gone. */
async function atRest(server, live, handles = Number.POSITIVE_INFINITY) {
  await vi.waitFor(
    async () => {
      live.server.closeIdleConnections();
      expect((await server.usage()).handles).toBeLessThanOrEqual(handles);
    },
    { timeout: 30_000 },
  );
  return server.usage({ collect: true });
}

test("waves of concurrent streams with slow and aborting clients leak no handle, and memory levels off", async () => {
  const dir = temporaryDir();
  const width = sized(60, 500);
  const waves = sized(3, 12);
  const live = await upstream(async ({ body, response }) => {
    openStream(response).write(frames.slice(0, 150).join(""));
    if (!body.input.startsWith("abort")) response.end(await sleep(50, frames.slice(150).join("")));
  });
  const server = await probedProxy(dir, live);
  const clients = {
    abort: async (reply) => void (await once(reply, "data").then(() => reply.destroy())),
    quick: async (reply) => expect(Buffer.concat(await reply.toArray()).toString()).toBe(frames.join("")),
    slow: (reply) => sleep(300).then(() => clients.quick(reply)),
  };
  await clients.quick(await open(server, "first"));
  const { handles } = await atRest(server, live);

  const held = [];
  for (let wave = 0; wave < waves; wave++) {
    const stream = async (_, index) => {
      const kind = Object.keys(clients)[index % 3];
      // Half are recorded anew in each wave, and half are replays after the first.
      await clients[kind](await open(server, `${kind} ${index} ${index % 2 ? wave : ""}`));
    };
    await Promise.all(Array.from({ length: width }, stream));
    held.push((await atRest(server, live, handles)).heldBytes);
  }
  expect(recordingsIn(dir).filter((file) => /abort|\.tmp$/.test(file))).toEqual([]);
  // The second wave fills the cache of replies.
  expect(held.at(-1) - held[1]).toBeLessThan(6 * MEGABYTE);
});

// In `auto` a repeated POST to an ordinary host goes live, so here the intercepted host is a model's.
const REPLAYED = PROTOCOLS.map((protocol) => {
  const { name, isIntercepted } = protocol;
  return isIntercepted ? { ...PROTOCOLS[0], name, isIntercepted } : protocol;
});

/** A tool counts as a write, and so runs again, until its server has listed it as read-only. */
async function listTools(url) {
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" });
  const reply = await fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body });
  expect(await reply.text()).toContain("readOnlyHint");
}

test.for(REPLAYED)("memory levels off over a long run of replays: $name", async (protocol) => {
  const live = await upstream((call) => protocol.answer(call, "Hello"));
  const server = await startServing(protocol, live, ["--dir", temporaryDir()]);
  const setUpCalls = protocol.name === "MCP" ? 1 : 0;
  if (setUpCalls > 0) await listTools(new URL(protocol.path, server.url));
  async function replay(count) {
    let left = count;
    const keepAsking = async (_, client) => {
      while (left-- > 0) {
        const reply = await server.ask(`${client} ${left % 10}`, true);
        const text = Buffer.concat(await reply.toArray()).toString();
        if (reply.statusCode !== 200 || !text.includes("Hello"))
          throw new Error(`Answered ${reply.statusCode}: ${text}`);
      }
    };
    await Promise.all(Array.from({ length: 8 }, keepAsking));
    server.agent.destroy();
  }
  const total = protocol === PROTOCOLS[0] ? sized(6000, 1_000_000) : sized(2000, 200_000);
  await replay(total / 4);
  // The list of prices is loaded when the counts are first read.
  const { counts } = await (await fetch(new URL("/_respool/health", server.url))).json();
  expect(counts.replayed + counts.recorded).toBe(setUpCalls + total / 4);
  const early = await atRest(server, live);
  await replay((total * 3) / 4);
  const late = await atRest(server, live, early.handles);
  expect(live.requests).toHaveLength(setUpCalls + 80);
  expect(late.heldBytes - early.heldBytes).toBeLessThan(2 * MEGABYTE);
});
