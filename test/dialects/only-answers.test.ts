// For every dialect: whatever goes wrong with a reply, the old recording stays, even under `record`.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { toolData } from "../../src/dialects/generic/index.ts";
import { DIALECTS } from "../../src/dialects/index.ts";
import { everythingIn, proxy, temporaryDir, upstream } from "../support/setting.ts";

const seeded = { seed: 12, numRuns: 40 };
const JSON_TYPE = { "content-type": "application/json" };
const STREAM_TYPE = { "content-type": "text/event-stream" };
const inThrees = (text) => text.match(/.{1,3}/gsu);
const cases = await Promise.all(
  DIALECTS.filter((dialect) => dialect !== toolData).map(async ({ name }) => [
    name,
    (await import(`./${name}/sample.ts`)).default,
  ]),
);

const momentaryError = fc.constantFrom(
  { code: 429, message: "Slow down" },
  { code: "server_error", message: "Something went wrong" },
  { type: "overloaded_error", message: "Overloaded" },
  { type: "invalid_request_error", code: "server_is_overloaded", message: "Busy" },
  { type: "invalid_request_error", code: "billing_hard_limit_reached", message: "No" },
  { type: "invalid_request_error", message: "Your credit balance is too low" },
  { code: 503, status: "UNAVAILABLE", message: "No" },
);
const anyError = fc.oneof(momentaryError, fc.constant({ code: "never_seen_before", message: "?" }));

describe.each(cases)("%s", (_name, sample) => {
  const framesSaying = (text) => sample.frames(text, inThrees);
  const bodySaying = (text, stream) =>
    Buffer.from(stream ? framesSaying(text).join("") : JSON.stringify(sample.reply(text), null, 2));

  /** Records an answer, and gives a function that records again from `script` and expects no file to change. */
  async function recorded(stream) {
    const dir = temporaryDir();
    let script = (response) =>
      response.writeHead(200, stream ? STREAM_TYPE : JSON_TYPE).end(bodySaying("Old", stream));
    const live = await upstream(({ response }) => void script(response));
    const { path, body } = sample.request("Hi", stream);
    const ask = ({ url }) =>
      fetch(new URL(path, url), { method: "POST", body: JSON.stringify(body) })
        .then((reply) => reply.text())
        .catch(() => {});
    await ask(await proxy({ dir, upstream: live.url }));
    const before = everythingIn(dir);
    expect(before).toContain("Old");
    const recorder = await proxy({ dir, upstream: live.url, mode: "record" });
    return async (failure) => {
      script = failure;
      const asked = live.requests.length;
      await ask(recorder);
      expect(live.requests).toHaveLength(asked + 1);
      expect(everythingIn(dir)).toBe(before);
    };
  }

  test.for([undefined, true])(
    "a reply that is cut at any byte leaves the old recording (stream: %s)",
    async (stream) => {
      const leavesTheOld = await recorded(stream);
      const bytes = bodySaying("Néw answer 👋", stream);
      const whole = bytes.toString();
      // What follows the last event's data says nothing, and nor does a [DONE] after a finished choice.
      const said = Buffer.byteLength(whole.replace(/\s*(data: \[DONE\])?\s*$/, ""));
      const cutAt = fc.oneof(fc.nat(said - 1), fc.constantFrom(0, said - 1));
      const property = fc.asyncProperty(cutAt, fc.boolean(), async (at, drops) => {
        const part = bytes.subarray(0, at);
        // A stream with no last event that ends cleanly between two others cannot be told from a whole one.
        fc.pre(drops || !(stream && sample.hasNoLastEvent && part.toString().endsWith("\n\n")));
        await leavesTheOld((response) => {
          response.writeHead(200, stream ? STREAM_TYPE : JSON_TYPE);
          if (drops) response.write(part, () => response.destroy());
          else response.end(part);
        });
      });
      await fc.assert(property, seeded);
    },
  );

  test("any failure of the moment in place of a plain reply leaves the old recording", async () => {
    const leavesTheOld = await recorded(undefined);
    const failure = fc.oneof(
      fc.tuple(fc.constantFrom(200, 401, 402, 403, 408, 409, 423, 425, 429, 499, 500, 503, 529), anyError),
      fc.tuple(fc.constant(400), momentaryError),
    );
    const property = fc.asyncProperty(failure, ([status, error]) =>
      leavesTheOld((response) => response.writeHead(status, JSON_TYPE).end(JSON.stringify({ error }))),
    );
    await fc.assert(property, seeded);
  });

  test("any failure of the moment at any point of a stream leaves the old recording", async () => {
    const leavesTheOld = await recorded(true);
    const frames = framesSaying("A new answer");
    const asFrame = fc.constantFrom(
      (error) => `data: ${JSON.stringify({ error })}\n\n`,
      (error) => `event: error\ndata: ${JSON.stringify({ type: "error", error })}\n\n`,
    );
    const property = fc.asyncProperty(
      fc.nat(frames.length - 1),
      anyError,
      asFrame,
      fc.constantFrom("", "data: [DONE]\n\n"),
      (at, error, frame, end) =>
        leavesTheOld((response) =>
          response.writeHead(200, STREAM_TYPE).end(frames.slice(0, at).join("") + frame(error) + end),
        ),
    );
    await fc.assert(property, seeded);
  });
});
