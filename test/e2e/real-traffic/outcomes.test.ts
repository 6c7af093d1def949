import { expect, test } from "vitest";
import { recordedResponse } from "../../../src/core/http/exchange.ts";
import { decodeText } from "../../../src/core/http/request.ts";
import { dialectOf } from "../../../src/dialects/index.ts";
import { bytesOf, headersOf, loadCassettes, trafficDir } from "../../support/real-traffic/traffic.ts";

test.skipIf(!trafficDir)("every real reply but a 401 is an answer", () => {
  const exchanges = loadCassettes().flatMap(({ exchanges }) => exchanges);
  const others = exchanges.filter(({ request: { method, path, body }, response }) => {
    const request = { method, path: path.split("?")[0], ...decodeText(body ?? "") };
    const reply = recordedResponse(response.status, headersOf(response), bytesOf(response));
    return dialectOf(request).replies.outcome(reply, request) !== "answer";
  });
  expect(exchanges.length).toBeGreaterThan(1000);
  expect(others.filter(({ response }) => response.status !== 401)).toEqual([]);
});
