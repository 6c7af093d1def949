import fc from "fast-check";
import { expect, test } from "vitest";
import { recordedResponse, responseBytes } from "../../../src/core/http/exchange.ts";
import { frameData, splitFrames } from "../../../src/core/http/sse.ts";
import { DIALECTS } from "../../../src/dialects/index.ts";
import { responses } from "../../../src/dialects/responses/index.ts";
import { relay } from "../../../src/replay/live/relay.ts";
import { sized } from "../../support/scale.ts";

const seeded = { seed: 1, numRuns: sized(300, 10_000) };
const headers = { "content-type": "text/event-stream" };

const stream = fc
  .tuple(fc.array(fc.string({ unit: "grapheme" })), fc.constantFrom("\n", "\r\n", "\r"))
  .map(([deltas, end]) => {
    const events = [...deltas.map((delta) => ({ type: "delta", delta })), { type: "response.completed" }];
    const frames = events.map(
      (event) => `event: ${event.type}${end}data: ${JSON.stringify(event)}${end}${end}`,
    );
    return { frames, end, bytes: Buffer.from(frames.join("")) };
  });

async function relayed(chunks) {
  const sent = [];
  const versions = [];
  const wholes = relay({
    live: { status: 200, headers, body: chunks },
    client: { open() {}, write: async (chunk) => void sent.push(chunk), end() {} },
    dialect: responses,
    request: { method: "POST", path: "/v1/responses" },
    headerPatterns: ["content-type"],
    willStore: () => true,
    onProgress() {},
    elapsedMs: () => 0,
    collects: true,
  });
  for await (const { response } of wholes) versions.push(response);
  return { sent: Buffer.concat(sent), stored: versions.at(-1) };
}

function cutAt(bytes, positions) {
  const cuts = [0, ...positions.map((at) => at % (bytes.length + 1)), bytes.length].sort((a, b) => a - b);
  return cuts.slice(1).map((end, index) => bytes.subarray(cuts[index], end));
}

test("a stream that arrives cut at any bytes is passed on and stored as the same frames", async () => {
  const cuts = fc.option(fc.array(fc.nat(), { maxLength: 40 }));
  const same = fc.asyncProperty(stream, cuts, async ({ frames, bytes }, positions) => {
    const { sent, stored } = await relayed(cutAt(bytes, positions ?? [...bytes.keys()]));
    expect(sent.equals(bytes)).toBe(true);
    expect(stored.body).toEqual(frames);
    expect(stored.times).toHaveLength(frames.length);
  });
  await fc.assert(same, seeded);
});

test("a stream that ends at any byte before its terminal event is whole is not stored", async () => {
  const unstored = fc.asyncProperty(stream, fc.nat(), async ({ bytes, end }, at) => {
    const length = at % (bytes.length - 2 * end.length);
    expect((await relayed([bytes.subarray(0, length)])).stored).toBeUndefined();
  });
  await fc.assert(unstored, seeded);
});

test("any bytes at all survive being stored as a stream, and fold without a crash", () => {
  const field = fc.constantFrom(
    "type",
    "response",
    "output",
    "item",
    "choices",
    "delta",
    "tool_calls",
    "error",
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.jsonValue({ maxDepth: 0 }),
      fc.array(tie("value")),
      fc.dictionary(field, tie("value")),
    ),
  }));
  const piece = fc.oneof(
    fc.constantFrom("data:", "event: ", "\n", "\r", "\r\n", ":", "[DONE]", "\ufeff"),
    value.map((event) => `data: ${JSON.stringify(event)}\n\n`),
    fc.uint8Array({ maxLength: 2 }),
  );
  const survives = fc.property(fc.array(piece), (pieces) => {
    const bytes = Buffer.concat(pieces.map((each) => Buffer.from(each)));
    const stored = JSON.parse(JSON.stringify(recordedResponse(200, headers, bytes)));
    for (const dialect of DIALECTS) dialect.reader.fold(stored);
    expect(responseBytes(stored).equals(bytes)).toBe(true);
  });
  fc.assert(survives, seeded);
});

test("data on several lines is joined, and a comment has none", () => {
  expect(splitFrames(": ping\n\ndata: a\r\ndata:b\r\n\r\n").map(frameData)).toEqual(["", "a\nb"]);
});
