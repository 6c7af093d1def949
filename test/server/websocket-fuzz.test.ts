import fc from "fast-check";
import { expect, test } from "vitest";
import { sized } from "../support/scale.ts";
import { proxy, temporaryDir } from "../support/setting.ts";
import { answerIn, connect } from "../support/state.ts";
import { statefulUpstream } from "../support/upstreams/stateful-upstream.ts";

const value = fc.jsonValue({ maxDepth: 2 });
const item = fc.record(
  {
    type: fc.constantFrom("item_reference", "reasoning", "message", "function_call_output", null, 1),
    id: value,
    content: value,
    encrypted_content: value,
  },
  { requiredKeys: [] },
);
const turn = fc
  .record(
    {
      type: fc.constant("response.create"),
      input: fc.oneof(value, fc.array(item, { maxLength: 3 })),
      stream_id: value,
      stream: value,
      previous_response_id: value,
      conversation: value,
      store: value,
    },
    { requiredKeys: ["type"] },
  )
  .map((message) => JSON.stringify(message));
const malformed = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.uint8Array(),
  fc.json(),
  fc.tuple(turn, fc.nat(20)).map(([text, length]) => text.slice(0, length)),
  fc.constant(`{"type":"response.create","input":${"[".repeat(5000)}${"]".repeat(5000)}}`),
);
const unknown = fc.record({ type: fc.string(), stream_id: value }).map((message) => JSON.stringify(message));

test("in strict, any message gets one error event that names its cause, and the socket lives on", async () => {
  const { socket, next } = await connect((await proxy({ dir: temporaryDir() })).url);

  await fc.assert(
    fc.asyncProperty(fc.oneof(turn, malformed, unknown), async (message) => {
      socket.send(message);
      expect(await next()).toMatchObject([
        {
          type: "error",
          status: 400,
          error: { code: expect.stringMatching(/^respool_(miss|bad_message|too_deep)$/) },
        },
      ]);
    }),
    { seed: 1, numRuns: sized(300, 3000) },
  );
});

test("in auto, any turn ends in a terminal event, and a sound one still works afterwards", async () => {
  const openai = await statefulUpstream(() => "Fine");
  const client = await connect((await proxy({ dir: temporaryDir(), upstream: openai.url })).url);

  await fc.assert(
    fc.asyncProperty(fc.oneof(turn, turn, malformed), async (message) => {
      client.socket.send(message);
      const last = (await client.next()).at(-1);
      expect(last.type).toMatch(/^(error|response\.completed)$/);
      expect(last.error?.code).not.toBe("respool_internal");
    }),
    { seed: 2, numRuns: sized(200, 3000) },
  );
  expect(answerIn(await client.turn({ input: "A" }))).toBe("Fine");
});

test("a text frame that is not UTF-8 closes only its own socket", async () => {
  const { url } = await proxy({ dir: temporaryDir() });
  const [broken, other] = [await connect(url), await connect(url)];

  broken.socket.send(Buffer.from([0xff, 0xfe]), { binary: false });

  expect(await broken.next()).toEqual([{ type: "closed", code: 1007 }]);
  expect(await other.turn({ input: "A" })).toMatchObject([{ error: { code: "respool_miss" } }]);
});
