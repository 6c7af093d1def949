import { readFileSync } from "node:fs";
import { join } from "node:path";
import pLimit from "p-limit";
import { request as send } from "undici";
import { expect, test } from "vitest";
import { downgrade } from "../../support/format-1.ts";
import { proxy, recordingsIn, temporaryDir, upstream } from "../../support/setting.ts";
import { bytesOf, headersOf, loadAllCassettes, trafficDir } from "../../support/traffic.ts";

const cassettes = loadAllCassettes();

/** Plays every conversation in a session of its own, and names the exchanges that came out otherwise. */
async function unfaithfulExchanges({ url }, outcome) {
  const unfaithful = [];
  const play = async ({ name, exchanges }, number) => {
    for (const [turn, { request, response }] of exchanges.entries()) {
      const reply = await send(url.replace(/\/v1$/, request.path), {
        method: request.method,
        headers: {
          ...headersOf(request),
          authorization: "Bearer test",
          "x-respool-session": `cassette-${number}`,
          "x-exchange": `${number} ${turn}`,
        },
        body: request.body === null ? undefined : bytesOf(request),
      });
      const bytes = Buffer.from(await reply.body.arrayBuffer());
      const served = reply.headers["x-respool"];
      if (served !== outcome || reply.statusCode !== response.status || !bytes.equals(bytesOf(response)))
        unfaithful.push(`${name} #${turn}: ${served} ${reply.statusCode}`);
    }
  };
  const limit = pLimit(8);
  await Promise.all(cassettes.map((cassette, number) => limit(play, cassette, number)));
  return unfaithful;
}

test.skipIf(!trafficDir)(
  "real conversations record unchanged and replay byte-exact from either format, with the default secrets on",
  { timeout: 300_000 },
  async () => {
    const dir = temporaryDir();
    const openai = await upstream(({ headers, bytes, response }) => {
      const [number, turn] = headers["x-exchange"].split(" ");
      const real = cassettes[number].exchanges[turn];
      const status = bytes.equals(bytesOf(real.request)) ? real.response.status : 418;
      response.writeHead(status, headersOf(real.response)).end(bytesOf(real.response));
    });

    // `auto` would answer reads from earlier recordings.
    const recorder = await proxy({ dir, upstream: openai.url, mode: "record", recordErrors: true });
    expect(await unfaithfulExchanges(recorder, "recorded")).toEqual([]);
    await recorder.close();
    await openai.close();

    expect(await unfaithfulExchanges(await proxy({ dir }), "replayed")).toEqual([]);
    const files = recordingsIn(dir);
    expect(cassettes.length).toBeGreaterThanOrEqual(986);
    expect(files).toHaveLength(cassettes.flatMap(({ exchanges }) => exchanges).length);

    // A false positive in a request would still replay, so the files are read too.
    const redactedLines = files.flatMap(
      (file) => readFileSync(join(dir, file), "utf8").match(/^.*\[(redacted|hidden:).*$/gm) ?? [],
    );
    expect(new Set(redactedLines.map((line) => line.trim().replace(/,$/, "")))).toEqual(
      new Set([
        '"authorization": "[redacted]"',
        expect.stringMatching(/^"custom-header-key": "\[hidden:\w+\]"$/),
      ]),
    );

    await downgrade(dir);
    expect(await unfaithfulExchanges(await proxy({ dir }), "replayed")).toEqual([]);
  },
);
