import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { downgrade } from "../../support/format-1.ts";
import { cassettePlayer } from "../../support/real-traffic/play-cassettes.ts";
import { loadAllCassettes, trafficDir } from "../../support/real-traffic/traffic.ts";
import { proxy, recordingsIn, temporaryDir } from "../../support/setting.ts";

const cassettes = loadAllCassettes();

test.skipIf(!trafficDir)(
  "real conversations record unchanged and replay byte-exact from either format, with the default secrets on",
  { timeout: 300_000 },
  async () => {
    const dir = temporaryDir();
    const { api, play, all } = await cassettePlayer(cassettes, { headers: { authorization: "Bearer test" } });

    // `auto` would answer reads from earlier recordings.
    const recorder = await proxy({ dir, upstream: api.url, mode: "record", recordErrors: true });
    expect(await play(recorder)).toEqual(all("recorded"));
    await recorder.close();
    await api.close();

    expect(await play(await proxy({ dir }))).toEqual(all("replayed"));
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
    expect(await play(await proxy({ dir }))).toEqual(all("replayed"));
  },
);
