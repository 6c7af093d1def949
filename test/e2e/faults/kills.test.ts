import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseRecording } from "../../../src/store/format.ts";
import { gate } from "../../support/gate.ts";
import { sized } from "../../support/scale.ts";
import { recordingsIn, temporaryDir, upstream } from "../../support/setting.ts";
import { PROTOCOLS, startServing } from "./protocols.ts";

const idIn = (text) => /Answer_\d+_/.exec(text)[0];

/** Throws on a torn file. */
const idsStored = (dir) =>
  recordingsIn(dir)
    .filter((file) => file.endsWith(".json"))
    .map((file) => {
      const { response, output } = parseRecording(readFileSync(join(dir, file)), file);
      return idIn(JSON.stringify(response ?? output));
    });

describe.for(PROTOCOLS)("$name", (protocol) => {
  const recorder = (dir, live, mode = "auto") =>
    startServing(protocol, live, ["--dir", dir, "--mode", mode, "--repeat", "next"]);

  /** The reply's id, once the client has all of it. For a stream, that is when it has the terminal event. */
  async function idReceived(server, input, stream) {
    let text = "";
    try {
      for await (const chunk of (await server.ask(input, stream)).setEncoding("utf8")) text += chunk;
    } catch {
      if (!protocol.lastEvent?.test(text)) return undefined;
    }
    return idIn(text);
  }

  test("kill -9 while recording tears no file, and loses no reply that a client had in full", async () => {
    const dir = temporaryDir();
    let answered = 0;
    const live = await upstream((call) => {
      const words = "word ".repeat(call.bytes.includes('"stream":true') ? 20 : 20_000);
      protocol.answer(call, `Answer_${++answered}_ ${words}`);
    });
    const received = [];
    const numRuns = protocol === PROTOCOLS[0] ? sized(4, 200) : sized(2, 50);
    const delays = fc.sample(fc.noBias(fc.nat(150)), { seed: 1, numRuns });
    for (const [round, delay] of delays.entries()) {
      const server = await recorder(dir, live, round % 2 ? "record" : "auto");
      const isRecording = gate();
      const keepAsking = async (client) => {
        for (let count = 0; ; count++) {
          const id = await idReceived(server, `${round} ${client} ${count % 3}`, client % 2 === 0);
          if (!id) return;
          isRecording.open(received.push(id));
        }
      };
      const clients = [0, 1, 2, 3, 4, 5].map(keepAsking);
      await Promise.race([isRecording.opened, ...clients]);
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
    const each = sized(protocol === PROTOCOLS[0] ? 25 : 5, 250);
    const allArrived = gate();
    const live = await upstream(async (call) => {
      if (call.number === 4 * each) allArrived.open();
      await allArrived.opened;
      protocol.answer(call, `Answer_${call.number}_`);
    });
    const servers = await Promise.all([0, 1, 2, 3].map(() => recorder(dir, live)));
    const asking = servers.flatMap((server) =>
      Array.from({ length: each }, () => idReceived(server, "Roll")),
    );
    const received = await Promise.all(asking);
    expect(idsStored(dir).sort()).toEqual(received.sort());

    const replaying = await recorder(dir, live, "strict");
    const replayed = [];
    while (replayed.length < received.length) replayed.push(await idReceived(replaying, "Roll"));
    expect(replayed.sort()).toEqual(received);
  });
});
