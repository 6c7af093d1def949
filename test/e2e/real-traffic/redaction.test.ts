import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { recordedResponse } from "../../../src/core/http/exchange.ts";
import { decodeRequest } from "../../../src/core/http/request.ts";
import { dialectOf } from "../../../src/dialects/index.ts";
import { differences } from "../../../src/matching/diff.ts";
import { Secrets } from "../../../src/redaction/secrets.ts";
import { bytesOf, headersOf, trafficDir } from "../../support/real-traffic/traffic.ts";

function* exchangesIn(folder) {
  for (const file of readdirSync(join(trafficDir, folder)).filter((name) => name.endsWith(".json")))
    yield* JSON.parse(readFileSync(join(trafficDir, folder, file), "utf8")).exchanges;
}

test.skipIf(!trafficDir)(
  "in real traffic of every provider, only credential fields are hidden",
  { timeout: 120_000 },
  async () => {
    const hidden = new Set();
    let count = 0;
    for (const folder of ["cassettes", "more/cassettes", "providers"]) {
      for (const sent of exchangesIn(folder)) {
        const { method, path: target } = sent.request;
        const contentType = headersOf(sent.request)["content-type"];
        const request = await decodeRequest({ method, target, contentType, bytes: bytesOf(sent.request) });
        const response = recordedResponse(
          sent.response.status,
          headersOf(sent.response),
          bytesOf(sent.response),
        );
        const [secrets, dialect] = [new Secrets({}, []), dialectOf(request)];
        const redacted = {
          request: secrets.request(request, dialect),
          response: secrets.response(response, dialect),
        };
        for (const { path } of differences({ request, response }, redacted))
          hidden.add(path.replace(/\[\d+\]/g, ""));
        count++;
      }
    }
    expect(count).toBeGreaterThan(1500);
    expect([...hidden].sort()).toEqual([
      "request.body.tools.authorization",
      "request.body.tools.headers.custom-header-key",
    ]);
  },
);
