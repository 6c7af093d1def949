import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { parseRecording } from "../../src/store/format.ts";
import { CLI } from "../support/cli.ts";
import { gate } from "../support/gate.ts";
import { startProbed } from "../support/probed-server.ts";
import { sized } from "../support/scale.ts";
import { recordingsIn, temporaryDir, upstream } from "../support/setting.ts";

async function recorder(dir, live, mode = "auto") {
  const flags = ["--dir", dir, "--upstream", live.url, "--mode", mode, "--repeat", "next"];
  const server = await startProbed([CLI, "serve", ...flags]);
  onTestFinished(server.kill);
  return server;
}

/** The reply's id, once the client has all of it. For a stream, that is when it has the terminal event. */
async function idReceived({ url }, body) {
  let text = "";
  try {
    const reply = await fetch(`${url}/responses`, { method: "POST", body: JSON.stringify(body) });
    for await (const chunk of reply.body.pipeThrough(new TextDecoderStream())) text += chunk;
  } catch {
    if (!/"type":"response.completed".*\n\n$/.test(text)) return undefined;
  }
  return /resp_\w+/.exec(text)[0];
}

/** Throws on a torn file. */
const idsStored = (dir) =>
  recordingsIn(dir)
    .filter((file) => file.endsWith(".json"))
    .map(
      (file) =>
        /resp_\w+/.exec(parseRecording(readFileSync(join(dir, file)), file).response.body.join(""))[0],
    );

test("kill -9 while recording tears no file, and loses no reply that a client had in full", async () => {
  const dir = temporaryDir();
  const live = await upstream(({ body }) => "word ".repeat(body.stream ? 20 : 20_000));
  const received = [];
  const delays = fc.sample(fc.noBias(fc.nat(150)), { seed: 1, numRuns: sized(4, 200) });
  for (const [round, delay] of delays.entries()) {
    const server = await recorder(dir, live, round % 2 ? "record" : "auto");
    const isRecording = gate();
    const keepAsking = async (client) => {
      for (let count = 0; ; count++) {
        const id = await idReceived(server, {
          input: `${round} ${client} ${count % 3}`,
          stream: client % 2 === 0,
        });
        if (!id) return;
        isRecording.open(received.push(id));
      }
    };
    const clients = [0, 1, 2, 3, 4, 5].map(keepAsking);
    await isRecording.opened;
    await sleep(delay);
    await Promise.all([server.kill(), ...clients]);
    live.requests.length = 0;
  }
  const stored = new Set(idsStored(dir));
  expect(received.length).toBeGreaterThanOrEqual(delays.length);
  expect(received.filter((id) => !stored.has(id))).toEqual([]);
});

test("four proxies that record one request into one folder keep every take", async () => {
  const dir = temporaryDir();
  const each = sized(25, 250);
  const allArrived = gate();
  const live = await upstream(async ({ number }) => {
    if (number === 4 * each) allArrived.open();
    await allArrived.opened;
    return `Answer ${number}`;
  });
  const servers = await Promise.all([0, 1, 2, 3].map(() => recorder(dir, live)));
  const asking = servers.flatMap((server) =>
    Array.from({ length: each }, () => idReceived(server, { input: "Roll" })),
  );
  const received = await Promise.all(asking);
  expect(idsStored(dir).sort()).toEqual(received.sort());

  const replaying = await recorder(dir, live, "strict");
  const replayed = [];
  while (replayed.length < received.length) replayed.push(await idReceived(replaying, { input: "Roll" }));
  expect(replayed.sort()).toEqual(received);
});
