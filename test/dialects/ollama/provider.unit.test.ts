import { Ollama } from "ollama";
import { expect, test } from "vitest";
import { preloadsFor } from "../../../src/config/app-environment.ts";
import { resolveSettings } from "../../../src/config/settings.ts";
import { destinationAt, upstreamUrls } from "../../../src/config/upstreams.ts";
import { ollamaProvider } from "../../../src/dialects/ollama/provider.ts";
import { Upstreams } from "../../../src/server/upstreams.ts";
import {
  API_KEY,
  everythingIn,
  proxy,
  recordingsIn,
  temporaryDir,
  upstream,
  writeFiles,
} from "../../support/setting.ts";
import { sendJson } from "../../support/upstream.ts";
import { chatLines, chatOf, lineOf, sendChat, sendLines } from "../../support/upstreams/ollama.ts";

const settingsWith = (env, root = temporaryDir()) => resolveSettings({ config: false }, { env, root });
const asking = (content, more) => ({ model: "llama3.2", messages: [{ role: "user", content }], ...more });

/** A client behind a proxy. Without a `script` the proxy is strict. */
async function client(dir, script, options) {
  const api = script && (await upstream(script));
  const started = await proxy({
    dir,
    ...(api && { mode: "auto", upstreams: { ollama: new URL(api.url).origin } }),
    ...options,
  });
  return { ...started, api, ollama: new Ollama({ host: started.env.OLLAMA_HOST }) };
}

async function textOf(stream) {
  let text = "";
  for await (const { message, response } of await stream) text += message?.content ?? response;
  return text;
}

test.for([
  ["", "http://127.0.0.1:11434"],
  ["0.0.0.0", "http://127.0.0.1:11434"],
  [":8080", "http://127.0.0.1:8080"],
  ["gpu.test", "http://gpu.test:11434"],
  ["gpu.test:8080/llm/", "http://gpu.test:8080/llm"],
  ["http://gpu.test", "http://gpu.test"],
  [' "https://gpu.test/" ', "https://gpu.test"],
  ["::1", "http://[::1]:11434"],
  ["[::]:8080", "http://[::1]:8080"],
  ["ollama.com", "https://ollama.com"],
])("with OLLAMA_HOST=%s, both of its APIs would be asked at %s", async ([OLLAMA_HOST, root]) => {
  const upstreams = new Upstreams(await settingsWith({ OLLAMA_HOST }));
  for (const path of ["/api/chat", "/v1/chat/completions", "/"])
    expect(upstreams.urlOf(destinationAt(ollamaProvider, path)).href).toBe(root + path);
});

test("only a project that uses Ollama has its port guarded and its Node processes prepared", async () => {
  const root = temporaryDir();
  const effects = (settings) => [
    upstreamUrls(settings).some(({ port }) => port === "11434"),
    preloadsFor(settings).length,
  ];
  expect(effects(await settingsWith({}, root))).toEqual([false, 0]);
  writeFiles(root, { "package.json": '{ "dependencies": { "@langchain/ollama": "1" } }' });
  expect(effects(await settingsWith({}, root))).toEqual([true, 1]);
});

test.for([
  ["has no last line", (lines) => lines.slice(0, -1)],
  ["has only its first line", (lines) => lines.slice(0, 1)],
  ["is empty", () => []],
  ["ends in an error", (lines) => [lines[0], lineOf({ error: "model runner has unexpectedly stopped" })]],
])("a stream that %s is not recorded", async ([, broken]) => {
  const dir = temporaryDir();
  const { ollama } = await client(dir, ({ response }) =>
    sendLines(response, broken(chatLines(chatOf({ content: "It is sunny." })))),
  );
  await expect(textOf(ollama.chat(asking("Hi", { stream: true })))).rejects.toThrow();
  expect(recordingsIn(dir)).toEqual([]);
});

test("a stream is on disk when its last line arrives, even if the server lingers", async () => {
  const dir = temporaryDir();
  const { ollama } = await client(dir, ({ response }) => {
    response
      .writeHead(200, { "content-type": "application/x-ndjson" })
      .write(chatLines(chatOf({ content: "Sunny." })).join(""));
  });
  expect(await textOf(ollama.chat(asking("Hi", { stream: true })))).toBe("Sunny.");
  expect(recordingsIn(dir)).toHaveLength(1);
});

test("a key that is split across lines stays off disk, and so do the tokens that spell it", async () => {
  const dir = temporaryDir();
  const pieces = `Use ${API_KEY}`.match(/.{1,5}/g).map((response) => ({ response, done: false }));
  const { ollama } = await client(dir, ({ response }) =>
    sendLines(response, [...pieces, { response: "", done: true, context: [71, 72] }].map(lineOf)),
  );
  await textOf(ollama.generate({ model: "llama3.2", prompt: "Which key?", stream: true }));
  expect(
    await textOf(
      (await client(dir)).ollama.generate({ model: "llama3.2", prompt: "Which key?", stream: true }),
    ),
  ).toMatch(/^Use \[redacted[^\]]*\]$/);
  expect(everythingIn(dir)).not.toMatch(/T3stK|71,72/);
});

test("a request that says nothing of streaming never gets a plain reply, even where the style is ignored", async () => {
  const [dir, options] = [temporaryDir(), { ignore: ["stream"] }];
  const recorder = await client(dir, (call) => sendChat(call, { content: "It is sunny." }), options);
  await recorder.ollama.chat(asking("Hi"));
  const { env } = await client(dir, undefined, options);
  const reply = await fetch(`${env.OLLAMA_HOST}/api/chat`, {
    method: "POST",
    body: JSON.stringify(asking("Hi", { keep_alive: "1h" })),
  });
  expect([reply.headers.get("x-respool"), reply.headers.get("content-type")]).toEqual([
    "derived",
    "application/x-ndjson",
  ]);
});

test("a model that the app builds from other instructions is asked again", async () => {
  const dir = temporaryDir();
  const script = (call) =>
    call.path === "/api/create"
      ? sendJson(call.response, { status: "success" })
      : sendChat(call, { content: `Answer ${call.number}` });
  async function callsWith(system) {
    const { ollama, api, close } = await client(dir, script);
    await ollama.create({ model: "mario", from: "llama3.2", system });
    await ollama.chat(asking("Who are you?", { model: "mario:latest" }));
    await close();
    return api.requests.length;
  }
  expect([await callsWith("Be Mario."), await callsWith("Be Mario."), await callsWith("Be Luigi.")]).toEqual([
    2, 0, 2,
  ]);
});

test("embeddings and the list of models replay", async () => {
  const dir = temporaryDir();
  const app = async ({ ollama }) => [
    await ollama.embed({ model: "all-minilm", input: "Oslo" }),
    await ollama.list(),
  ];
  const live = await app(
    await client(dir, ({ response, method }) =>
      sendJson(response, method === "GET" ? { models: [] } : { embeddings: [[0.5]] }),
    ),
  );
  expect(await app(await client(dir))).toEqual(live);
});

/** A token is a byte here, so `context` spells the whole dialogue. */
const spelling = ({ body, response }) => {
  const said = body.prompt === "Which key?" ? API_KEY : "Fine";
  const context = [...(body.context ?? []), ...Buffer.from(body.prompt + said)];
  sendJson(response, { response: said, done: true, context });
};

const numbersIn = (dir) => `${everythingIn(dir).match(/\d+/g)}`;

async function dialogue(ollama, ...prompts) {
  let reply = {};
  for (const prompt of prompts)
    reply = await ollama.generate({ model: "llama3.2", prompt, context: reply.context });
  return reply;
}

test.for(["Which key?", `Mine is ${API_KEY}`])(
  "a secret stays out of every later context, and the dialogue replays (%#)",
  async (first) => {
    const dir = temporaryDir();
    await dialogue((await client(dir, spelling)).ollama, first, "More", "Again");
    expect(numbersIn(dir)).not.toContain(`${[...Buffer.from(API_KEY)]}`);

    expect((await dialogue((await client(dir)).ollama, first, "More", "Again")).response).toBe("Fine");
    const { ollama, api } = await client(dir, spelling);
    await expect(dialogue(ollama, first, "Other")).rejects.toThrow(/Record the whole dialogue again/);
    expect(api.requests).toHaveLength(0);
  },
);

test("a context without a secret replays as it was, and a capture keeps none", async () => {
  const [dir, captures] = [temporaryDir(), temporaryDir()];
  const live = await dialogue((await client(dir, spelling)).ollama, "Hi", "More");
  expect(await dialogue((await client(dir)).ollama, "Hi", "More")).toEqual(live);

  const { ollama } = await client(captures, spelling, { mode: "capture" });
  await ollama.generate({ model: "llama3.2", prompt: "From another replica", context: [81, 82, 83] });
  await expect.poll(() => recordingsIn(captures)).toHaveLength(1);
  expect(numbersIn(captures)).not.toContain("81,82,83");
});
