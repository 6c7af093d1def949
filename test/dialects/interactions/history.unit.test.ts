import { expect, test } from "vitest";
import { loadSession } from "../../../src/index.ts";
import { proxy, recordingsIn, temporaryDir, upstream } from "../../support/setting.ts";
import { sendError, sendFrames, sendJson } from "../../support/upstream.ts";
import {
  eventFrame,
  interactionFrames,
  interactionOf,
  saying,
  sendInteraction,
} from "../../support/upstreams/interactions.ts";

async function client(dir, script, options) {
  const api = await upstream(script);
  const started = await proxy({
    dir,
    mode: "auto",
    upstreams: { gemini: new URL(api.url).origin },
    ...options,
  });
  const url = `${started.env.GOOGLE_GEMINI_BASE_URL}/v1beta/interactions`;
  const post = (body) =>
    fetch(url, { method: "POST", body: JSON.stringify({ model: "gemini-2.5-flash", ...body }) });
  return { ...started, api, url, post, ask: async (body) => (await post(body)).json() };
}

const answering = (call) => sendInteraction(call, [saying(`Answer ${call.number}`)]);
const forgetful = (call) =>
  call.body.previous_interaction_id ? sendError(call.response, 404) : answering(call);

async function converse({ ask, close }, second) {
  const { id } = await ask({ input: "I am Ada." });
  const reply = await ask({ input: second, previous_interaction_id: id });
  await close();
  return reply;
}

test("a new turn after a replayed one is sent with its history, once the upstream has forgotten that", async () => {
  const dir = temporaryDir();
  await converse(await client(dir, answering), "Who am I?");
  const later = await client(dir, forgetful);
  const reply = await converse(later, "Spell my name.");

  const user = (text) => ({ type: "user_input", content: [{ type: "text", text }] });
  expect(later.api.requests.at(-1).body).toEqual({
    model: "gemini-2.5-flash",
    input: [user("I am Ada."), saying("Answer 1"), user("Spell my name.")],
  });
  expect(await converse(await client(dir, forgetful, { mode: "strict" }), "Spell my name.")).toEqual(reply);
});

test("the refusal of an id that this run made itself reaches the app", async () => {
  expect(await converse(await client(temporaryDir(), forgetful), "Who am I?")).toHaveProperty("error");
});

test.for([
  ["ends before interaction.completed", "event: done\ndata: [DONE]\n\n"],
  [
    "ends in the server's error",
    eventFrame({ event_type: "error", error: { code: "internal", message: "Oops" } }),
  ],
])("a stream that %s is not recorded", async ([, ending]) => {
  const dir = temporaryDir();
  const frames = interactionFrames(interactionOf([saying("It is sunny.")])).slice(0, -2);
  const { post } = await client(dir, ({ response }) => sendFrames(response, [...frames, ending]));
  await (await post({ input: "Hi", stream: true })).text();
  expect(recordingsIn(dir)).toEqual([]);
});

test("an interaction in the background is one turn, with the answer that its last poll brought", async () => {
  const dir = temporaryDir();
  const done = interactionOf(
    [{ type: "user_input", content: [{ type: "text", text: "Research." }] }, saying("Found it.")],
    "v1_job",
  );
  const { ask, url, close } = await client(dir, ({ response, number }) =>
    sendJson(response, number < 3 ? { id: "v1_job", status: "in_progress" } : done),
  );
  await ask({ input: "Research.", background: true });
  for (const status of ["in_progress", "completed"])
    expect(await (await fetch(`${url}/v1_job`)).json()).toMatchObject({ status });
  await close();
  const { conversations } = await loadSession("default", { dir });
  expect(conversations).toMatchObject([
    { turns: [{ status: "completed", output: [{ text: "Found it." }] }] },
  ]);
});
