import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { loadSession } from "../../../src/index.ts";
import { respool } from "../../support/cli.ts";
import { bytesOf, headersOf, trafficDir } from "../../support/real-traffic/traffic.ts";
import { proxy, temporaryDir } from "../../support/setting.ts";

describe.skipIf(!trafficDir)("real cassettes (needs RESPOOL_TRAFFIC)", () => {
  test("each imported cassette answers the requests of its twin", async () => {
    const dir = temporaryDir();
    const files = readdirSync(join(trafficDir, "vcr"));
    const paths = files.map((file) => join(trafficDir, "vcr", file));
    const { code, stdout } = await respool(["import", ...paths, "--dir", dir, "--json"], { cwd: dir });
    expect([code, JSON.parse(stdout).skipped]).toEqual([0, 0]);

    let answered = 0;
    for (const session of files.map((file) => file.replace(/\.ya?ml$/, ""))) {
      const twin = JSON.parse(readFileSync(join(trafficDir, "cassettes", `${session}.json`), "utf8"));
      const { url } = await proxy({ dir, session });
      for (const { request, response } of twin.exchanges) {
        const reply = await fetch(url + request.path.slice("/v1".length), {
          method: request.method,
          headers: { "content-type": headersOf(request)["content-type"] ?? "" },
          body: request.body ? bytesOf(request) : undefined,
        });
        expect([session, reply.status, reply.headers.get("x-respool")]).toEqual([
          session,
          response.status,
          "replayed",
        ]);
        const text = await reply.text();
        // pydantic-ai keeps a JSON reply's values, and not its bytes.
        if (session.startsWith("pydantic") && text.startsWith("{"))
          expect(JSON.parse(text)).toEqual(JSON.parse(response.body));
        else expect(text).toBe(response.body);
        answered++;
      }
    }
    expect(answered).toBeGreaterThanOrEqual(files.length);
    expect(answered).toBe(JSON.parse(stdout).imported);
  });
});

test.skipIf(!trafficDir)(
  "other recorders' files are imported under their providers, or refused by name",
  async () => {
    const dir = temporaryDir();
    const { stdout } = await respool(
      [
        "import",
        join(trafficDir, "imports"),
        join(trafficDir, "imports/httprr-function-call.httprr"),
        "--dir",
        dir,
        "--json",
      ],
      { cwd: dir },
    );
    const { sessions, skipped } = JSON.parse(stdout);
    expect(skipped).toBe(0);
    const refused = sessions.flatMap(
      ({ error }) => /(\w+)'s format, which is unsupported/.exec(error)?.[1] ?? [],
    );
    expect(refused.sort()).toEqual(["WireMock", "aimock", "httpmock", "httprr"]);
    const upstreams = {
      "govcr-anthropic": "anthropic",
      "vcrpy-azure": "azure",
      "nockback-stream": undefined,
      "vcrpy-base64-multipart": undefined,
    };
    for (const [session, upstream] of Object.entries(upstreams)) {
      const { entries, conversations } = loadSession(session, { dir });
      expect(entries.map(({ recording }) => recording.request.upstream)).toEqual([upstream, upstream]);
      expect(conversations).toHaveLength(1);
    }
  },
);
