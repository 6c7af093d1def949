// Replies and routes of the providers that are easy to misread. The upstream is scripted.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI, { AzureOpenAI } from "openai";
import { expect, test } from "vitest";
import { appEnvironment } from "../../src/config/app-environment.ts";
import { toEvaluationRows } from "../../src/evals/index.ts";
import { loadSession } from "../../src/index.ts";
import { API_KEY, everythingIn, proxy, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";
import { openStream, sendFrames, sendJson } from "../support/upstream.ts";
import {
  chunkFrame,
  messageFrames,
  messageOf,
  namedFrame,
  sendContent,
} from "../support/upstreams/providers.ts";

const user = (content) => ({ role: "user", content });
const text = (text) => ({ type: "text", text });
const rowsIn = (dir) => toEvaluationRows(loadSession("default", { dir }));
const question = { model: "claude-sonnet-4-5", max_tokens: 64, messages: [user("Weather?")] };

/** A proxy before `script`, or a strict one without it. */
async function start(script, options = {}) {
  const { dir = temporaryDir() } = options;
  const url = script && (await upstream(script)).url;
  const started = await proxy({
    ...(url && { upstream: url, upstreams: { anthropic: url } }),
    ...options,
    dir,
  });
  const claude = new Anthropic({ baseURL: started.env.ANTHROPIC_BASE_URL, apiKey: API_KEY, maxRetries: 0 });
  return { ...started, dir, claude };
}

const sessionEvents = (...types) => types.map((type, id) => namedFrame({ type, id: `sevt_${id}` }));

async function typesUntil(last, stream) {
  const types = [];
  for await (const { type } of await stream) if (types.push(type) && type === last) break;
  return types;
}

test("a managed agent's stream records when its session is idle, though the server keeps it open", async () => {
  const types = [
    "session.status_running",
    "session.thread_status_idle",
    "agent.message",
    "session.status_idle",
  ];
  const read = ({ claude }) =>
    typesUntil("session.status_idle", claude.beta.sessions.events.stream("sesn_1"));
  const live = await start(
    ({ response }) => void openStream(response).write(sessionEvents(...types).join("")),
  );
  expect(await read(live)).toEqual(types);
  await live.close();

  const replay = await start(undefined, { dir: live.dir });
  expect(await read(replay)).toEqual(types);
});

test.for([
  ["before any work", ["session.status_idle"]],
  ["when only a thread is idle", ["session.status_running", "session.thread_status_idle"]],
  ["in its second turn", ["session.status_running", "session.status_idle", "session.status_running"]],
])("a managed agent's stream that ends %s is not kept", async ([, types]) => {
  const { claude, dir, close } = await start(({ response }) => sendFrames(response, sessionEvents(...types)));
  await typesUntil("none", claude.beta.sessions.events.stream("sesn_1"));
  await close();
  expect(recordingsIn(dir)).toEqual([]);
});

test("a new question to a managed agent does not get the stream of the old one", async () => {
  const script = ({ method, response }) =>
    method === "GET"
      ? sendFrames(response, sessionEvents("session.status_running", "session.status_idle"))
      : sendJson(response, { data: [] });
  async function ask({ claude }, words) {
    await typesUntil("none", claude.beta.sessions.events.stream("sesn_1"));
    await claude.beta.sessions.events.send("sesn_1", {
      events: [{ type: "user.message", content: [text(words)] }],
    });
  }
  const first = await start(script);
  await ask(first, "Oslo?");
  await first.close();
  await expect(ask(await start(script, { dir: first.dir }), "Bergen?")).rejects.toThrow("for other input");
});

test("an incomplete block is dropped, and a fallback names the model that answered, as in the SDK", async () => {
  const [start0] = messageFrames(messageOf([]));
  const block = (index, content_block, incomplete) => [
    { type: "content_block_start", index, content_block },
    { type: "content_block_stop", index, incomplete },
  ];
  const events = [
    ...block(0, { type: "fallback", from: { model: question.model }, to: { model: "claude-opus-4-1" } }),
    ...block(1, text("Sunny.")),
    ...block(2, { type: "tool_use", id: "toolu_1", name: "refund", input: {} }, true),
    { type: "message_delta", delta: { stop_reason: "max_tokens" }, usage: { output_tokens: 3 } },
    { type: "message_stop" },
  ];
  const { claude, dir } = await start(({ response }) =>
    sendFrames(response, [start0, ...events.map(namedFrame)]),
  );
  const { model, content } = await claude.beta.messages.stream(question).finalMessage();
  expect(content.map(({ type }) => type)).toEqual(["fallback", "text"]);

  const [row] = rowsIn(dir);
  expect(row.messages).toEqual([user("Weather?"), { role: "assistant", content: "Sunny." }]);
  expect(row.input_metadata.completion_params.model).toBe(model);
});

test.for(["schema_enforcement_failed", "server_timeout", "pause_turn", "compaction"])(
  "a reply that stops at %s gives no finished row",
  async (stop_reason) => {
    const { claude, dir } = await start(({ response }) =>
      sendJson(response, { ...messageOf([text("Su")]), stop_reason }),
    );
    await claude.beta.messages.create(question);
    expect(rowsIn(dir)[0].rollout_status.message).toBe(`The response was cut short (${stop_reason}).`);
  },
);

test("a thread's row has the history that the server held, or says that it lacks it", async () => {
  const { claude, dir } = await start(({ response, number }) =>
    sendJson(response, { ...messageOf([text(`Answer ${number}`)]), id: `msg_${number}` }),
  );
  const carryOn = (previous_message_id, words) =>
    claude.beta.messages.create({
      ...question,
      messages: [user(words)],
      thread: { type: "continue", previous_message_id },
    });
  const { id } = await claude.beta.messages.create({ ...question, thread: { type: "create" } });
  await carryOn(id, "Tomorrow?");
  await carryOn("msg_elsewhere", "Next week?");

  const [whole, partial] = rowsIn(dir);
  expect(whole.messages.map(({ content }) => content)).toEqual([
    "Weather?",
    "Answer 1",
    "Tomorrow?",
    "Answer 2",
  ]);
  expect(partial.input_metadata.session_data.unresolved).toEqual([{ kind: "response", id: "msg_elsewhere" }]);
});

test("Mistral's thinking parts are the reasoning, and a secret that is split over them is hidden", async () => {
  const thinking = (words) => [{ type: "thinking", thinking: [text(words)] }];
  const contents = ["", thinking("The code is 81"), thinking("7263."), [text("It is ")], "sunny."];
  const chunks = contents.map((content, at) => ({
    choices: [{ index: 0, delta: { content }, finish_reason: at === 4 ? "stop" : null }],
  }));
  const { post, dir } = await start(({ response }) => sendFrames(response, chunks.map(chunkFrame)), {
    secrets: ["817263"],
  });
  await (await post({ ...question, stream: true }, { path: "/chat/completions" })).text();

  const [, answer] = rowsIn(dir)[0].messages;
  expect(answer).toEqual({
    role: "assistant",
    content: "It is sunny.",
    reasoning_content: expect.stringMatching(/^The code is .*redacted.*\.$/i),
  });
  expect(everythingIn(dir)).not.toContain("7263.");
});

test("AzureOpenAI with the proxy as its baseURL gives a row, and each deployment has its own answers", async () => {
  const paths = [];
  const ask = ({ url }, deployment) =>
    new AzureOpenAI({
      baseURL: url,
      deployment,
      apiKey: API_KEY,
      apiVersion: "2024-10-21",
    }).chat.completions.create(question);
  const live = await start(({ url }) => paths.push(url) && "Sunny.");
  const reply = await ask(live, "shop");
  expect(paths).toEqual(["/v1/deployments/shop/chat/completions?api-version=2024-10-21"]);
  expect(rowsIn(live.dir)[0].messages).toMatchObject([user("Weather?"), { content: "Sunny." }]);

  const replay = await start(undefined, { dir: live.dir });
  expect(await ask(replay, "shop")).toEqual(reply);
  await expect(ask(replay, "other")).rejects.toThrow("No recording");
});

test("a decision replays again and again under repeat: cycle", async () => {
  const decide = ({ openai }) => openai.decisions.create({ model: "gpt-5", input: "Is it spam?" });
  const live = await start(({ response }) => sendJson(response, { id: "dec_1", answers: [true] }));
  const reply = await decide(live);
  const replay = await start(undefined, { dir: live.dir, repeat: "cycle" });
  expect([await decide(replay), await decide(replay)]).toEqual([reply, reply]);
});

test("an admin call replays in strict on a machine with no admin key", async () => {
  const list = ({ url }, adminAPIKey) =>
    new OpenAI({ baseURL: url, apiKey: API_KEY, adminAPIKey }).admin.organization.projects.retrieve("proj_1");
  const live = await start(({ response }) => sendJson(response, { id: "proj_1", name: "Shop" }));
  const project = await list(live, "sk-admin-Q8xLm2Vt7Rp4Zk9Wn3Hs6Db1");
  const replay = await start(undefined, { dir: live.dir });
  expect(
    await list(replay, appEnvironment({ url: replay.url, providers: [] }, true, {}).OPENAI_ADMIN_KEY),
  ).toEqual(project);
});

test("a miss shows Gemini's stand-in for a signature as it was sent", async () => {
  const ask = ({ post }, thoughtSignature) =>
    post(
      { contents: [{ role: "model", parts: [{ text: "Hm.", thoughtSignature }] }] },
      { path: "/models/gemini-2.5-flash:generateContent" },
    );
  const live = await start((call) => sendContent(call, [{ text: "Sunny." }]));
  await ask(live, "skip/thought/signature/validator");
  await ask(live, "context_engineering_is_the_way_to_go");

  const replay = await start(undefined, { dir: live.dir });
  expect(await (await ask(replay, "skip_thought_signature_checker")).text()).toContain(
    "skip_thought_signature_checker",
  );
  // The key is still made from the standard alphabet.
  expect((await ask(replay, "skip_thought_signature_validator")).status).toBe(200);
});
