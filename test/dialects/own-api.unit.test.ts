// An app's own REST API may have a route that looks like a model's. The host is scripted.
import { expect, test } from "vitest";
import { interceptor, plainHost } from "../support/intercept.ts";
import { responseFor, says } from "../support/replies.ts";
import { temporaryDir } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";

const survey = { model: "survey-2", input: "Yes" };
const letter = { model: "sms", max_tokens: 9, messages: [{ role: "user", content: "Hello" }] };

/** Gives a function that starts a run, whose `send` returns the number of the host's answer or else the miss. */
async function ownApi(script) {
  const { origin, host, requests } = await plainHost(script);
  const dir = temporaryDir();
  async function start(mode, options) {
    const proxy = await interceptor({ dir, mode, intercept: [host], ...options });
    return async function send(path, body, headers) {
      const reply = await proxy.fetch(origin + path, {
        method: body ? "POST" : "GET",
        headers: { "content-type": "application/json", ...headers },
        body: JSON.stringify(body),
      });
      const { number, error } = await reply.json();
      return number ?? error?.message;
    };
  }
  return { start, requests };
}

test.for([
  ["/forms/7/responses", { ...survey, user: "ann" }, { ...survey, user: "bob" }, "user"],
  ["/forms/7/responses", survey, { ...survey, metadata: { page: 2 } }, "metadata"],
  ["/embeddings", { ...survey, user: "ann" }, survey, "user"],
  ["/messages", { ...letter, metadata: { to: "ann" } }, { ...letter, metadata: { to: "bob" } }, "metadata"],
])("a changed label in a POST to %s misses, and each keeps its answer", async ([path, one, other, field]) => {
  const { start } = await ownApi();
  const first = await (await start("auto"))(path, one);
  expect(await (await start("strict"))(path, other)).toContain(`The field ${field}`);
  expect(await (await start("accept"))(path, other)).toContain("No recording");
  expect(await (await start("strict", { ignore: [field] }))(path, other)).toBe(first);

  expect(await (await start("auto"))(path, other)).toBe(first + 1);
  expect(await (await start("strict"))(path, one)).toBe(first);
  expect(await (await start("strict"))(path, other)).toBe(first + 1);
});

test("what varies within a label can be ignored or masked", async () => {
  const { start } = await ownApi();
  const rules = { ignore: ["metadata.trace"], masks: { day: /\d{4}-\d\d-\d\d/g } };
  const labelled = (trace, note) => ({ ...survey, metadata: { trace, note } });
  const first = await (await start("auto", rules))("/responses", labelled(1, "Sent 2026-01-01"));
  expect(await (await start("strict", rules))("/responses", labelled(2, "Sent 2026-02-02"))).toBe(first);
  expect(await (await start("strict", rules))("/responses", labelled(1, "Draft"))).toContain("metadata");
});

test.for(["accept-language", "x-session-id", "authorization"])(
  "another %s gets an answer of its own",
  async (name) => {
    const { start } = await ownApi();
    const answerFor = async (value) => (await start("auto"))("/responses", survey, { [name]: value });
    const first = await answerFor("de");
    expect([await answerFor("fr"), await answerFor("de")]).toEqual([first + 1, first]);
  },
);

test("a read after a changed POST is asked again", async () => {
  const { start } = await ownApi();
  async function listAfter(mode, user) {
    const send = await start(mode);
    await send("/responses", { ...survey, user });
    return send("/responses");
  }
  const [ann, bob] = [await listAfter("auto", "ann"), await listAfter("auto", "bob")];
  expect(bob).toBe(ann + 2);
  expect([await listAfter("strict", "ann"), await listAfter("strict", "bob")]).toEqual([ann, bob]);
});

test("a model's answer is no write, so a changed prompt costs only its own call", async () => {
  const { start, requests } = await ownApi(({ response }) =>
    sendJson(response, responseFor(survey, [says("Sunny.")])),
  );
  for (const input of ["Weather?", "Rain?"]) {
    const send = await start("auto");
    await send("/responses", { ...survey, input });
    await send("/responses", survey);
  }
  expect(requests).toHaveLength(3);
});
