import { cpSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { appEnvironment } from "../../src/config/app-environment.ts";
import { resolveSettings } from "../../src/config/settings.ts";
import { destinationAt, destinationOf } from "../../src/config/upstreams.ts";
import { providerNamed } from "../../src/dialects/index.ts";
import { Upstreams } from "../../src/server/upstreams.ts";
import { respool, startNode } from "../support/cli.ts";
import { project, proxy, temporaryDir, upstream, writeFiles } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";
import { sendContent, sendMessage, weatherScript } from "../support/upstreams/providers.ts";
import { runVitest, sessionsIn, vitestProject } from "../support/vitest-project.ts";

afterEach(() => vi.unstubAllEnvs());

const settingsWith = (env, options, root = temporaryDir()) =>
  resolveSettings({ config: false, ...options }, { env, root });
const originOf = ({ url }) => new URL(url).origin;
const post = (url, body, headers) => fetch(url, { method: "POST", body: JSON.stringify(body), headers });
const question = { model: "m", messages: [{ role: "user", content: "Weather?" }] };

const GATEWAY = "https://gateway.test";
const GENERATE = "/models/m:generateContent";
const DEPLOYED = "/openai/deployments/d/chat/completions?api-version=1";

test.each([
  ["anthropic", "/v1/messages?beta=true", {}, "https://api.anthropic.com/v1/messages?beta=true"],
  ["anthropic", "/messages", {}, "https://api.anthropic.com/v1/messages"],
  ["anthropic", "/v1/messages", { variable: `${GATEWAY}/a/` }, `${GATEWAY}/a/v1/messages`],
  ["anthropic", "/messages", { variable: `${GATEWAY}/a/v1` }, `${GATEWAY}/a/v1/messages`],
  [
    "anthropic",
    "/v1/messages",
    { own: `${GATEWAY}/a`, variable: "https://other.test" },
    `${GATEWAY}/a/messages`,
  ],
  ["anthropic", "/v1/messages", { own: GATEWAY }, `${GATEWAY}/v1/messages`],
  ["anthropic", "/v1/v1/messages", { own: GATEWAY }, `${GATEWAY}/v1/messages`],
  ["gemini", `/v1beta${GENERATE}`, { variable: `${GATEWAY}/g` }, `${GATEWAY}/g/v1beta${GENERATE}`],
  ["gemini", "/upload/v1beta/files", { variable: GATEWAY }, `${GATEWAY}/upload/v1beta/files`],
  ["gemini", `/v1${GENERATE}`, { own: `${GATEWAY}/v1beta` }, `${GATEWAY}/v1beta${GENERATE}`],
  ["gemini", `/v1${GENERATE}`, { own: `${GATEWAY}/v1beta/openai` }, `${GATEWAY}/v1${GENERATE}`],
  [
    "gemini",
    "/v1/chat/completions",
    { own: `${GATEWAY}/v1beta/openai` },
    `${GATEWAY}/v1beta/openai/chat/completions`,
  ],
  ["azure", DEPLOYED, { variable: `${GATEWAY}/` }, GATEWAY + DEPLOYED],
  ["azure", DEPLOYED, { own: `${GATEWAY}/openai/v1?api-version=2` }, GATEWAY + DEPLOYED],
  ["azure", "/api/projects/p", { variable: GATEWAY }, `${GATEWAY}/api/projects/p`],
])("%s's %s with %j goes to %s", async (name, target, { variable, own }, expected) => {
  const provider = providerNamed(name);
  const settings = await settingsWith(
    { [provider.urlVariable]: variable },
    own && { upstreams: { [name]: own } },
  );
  expect(new Upstreams(settings).urlOf(destinationAt(provider, target)).href).toBe(expected);
});

test("a real URL is filed under its provider, and a look-alike host under none", async () => {
  const settings = await settingsWith({}, { upstreams: { gemini: false } });
  const of = (url) => destinationOf(new URL(url), settings);
  expect(of("https://api.anthropic.com/v1/messages")).toEqual({
    upstream: "anthropic",
    target: "/v1/messages",
  });
  expect(of(`https://mine.openai.azure.com${DEPLOYED}`)).toEqual({
    upstream: "azure",
    prefix: "/openai/deployments/d",
    target: "/v1/chat/completions?api-version=1",
  });
  expect(of("https://api.anthropic.com.example/v1/messages")).toBeUndefined();
  expect(of(`https://generativelanguage.googleapis.com/v1${GENERATE}`)).toBeUndefined();
});

test("a gateway that only .env names is still where the calls go", async () => {
  const root = temporaryDir();
  writeFiles(root, { ".env": `ANTHROPIC_BASE_URL=${GATEWAY}\n` });
  expect(new Upstreams(await settingsWith({}, {}, root)).addresses.baseOf("anthropic")).toBe(`${GATEWAY}/v1`);
});

test("a call with Azure's key has no URL at OpenAI", async () => {
  const upstreams = new Upstreams(await settingsWith({}));
  const target = DEPLOYED.replace("/openai", "/v1");
  expect(() => upstreams.urlOf({ target }, { "api-key": "k" })).toThrow("Set AZURE_OPENAI_ENDPOINT");
});

test("an Azure call that comes to OPENAI_BASE_URL goes to Azure, and another deployment is a miss", async () => {
  const [dir, azure, openai] = [temporaryDir(), await upstream(), await upstream()];
  vi.stubEnv("AZURE_OPENAI_ENDPOINT", originOf(azure));
  const { url } = await proxy({ dir, upstream: openai.url });
  await post(url + DEPLOYED.replace("/openai", ""), question, { "api-key": "k" });
  expect([azure.requests.map((request) => request.url), openai.requests]).toEqual([[DEPLOYED], []]);

  const { env } = await proxy({ dir });
  expect((await post(env.AZURE_OPENAI_ENDPOINT + DEPLOYED, question)).headers.get("x-respool")).toBe(
    "replayed",
  );
  const other = await post(env.AZURE_OPENAI_ENDPOINT + DEPLOYED.replace("/d/", "/e/"), question);
  expect((await other.json()).error.message).toContain("POST /openai/deployments/e/chat/completions");
});

test("a default upstream that is Azure keeps its calls", async () => {
  const env = { AZURE_OPENAI_ENDPOINT: GATEWAY };
  const { providers } = await settingsWith(env, { upstream: `${GATEWAY}/openai` });
  expect(providers.at(-1)).toMatchObject({ name: "azure", acceptsMisroutedRequests: false });
  expect(appEnvironment({ url: "http://localhost/v1", providers }, false, env).NODE_OPTIONS).toBeUndefined();
});

test("Azure's variables are set only for its users, and `false` leaves a provider alone", async () => {
  const variables = async (env, options) =>
    appEnvironment({ url: "http://localhost/v1", ...(await settingsWith(env, options)) }, true, env);
  const usual = await variables({}, { upstreams: { gemini: false } });
  expect(usual).toMatchObject({ ANTHROPIC_BASE_URL: "http://localhost/u/anthropic" });
  expect(Object.keys(usual).join()).not.toMatch(/AZURE|GOOGLE_API|GEMINI|NODE_OPTIONS/);
  expect(
    await variables({ AZURE_OPENAI_ENDPOINT: `${GATEWAY}/openai/v1/`, GOOGLE_API_KEY: "k" }),
  ).toMatchObject({
    AZURE_OPENAI_ENDPOINT: "http://localhost/u/azure/openai/v1",
    AZURE_OPENAI_API_KEY: expect.stringContaining("placeholder"),
    GOOGLE_API_KEY: expect.stringContaining("placeholder"),
  });
});

test("a changed beta header is a miss, and a fault has the provider's own shape", async () => {
  const [dir, api] = [temporaryDir(), await upstream(weatherScript)];
  const upstreams = { anthropic: api.url, gemini: api.url };
  const ask = ({ env }, beta = "a") =>
    Promise.all([
      post(`${env.ANTHROPIC_BASE_URL}/v1/messages`, question, { "anthropic-beta": beta }),
      post(`${env.GOOGLE_GEMINI_BASE_URL}/v1beta${GENERATE}`, { contents: [] }),
    ]);
  await ask(await proxy({ dir, upstream: api.url, upstreams }));
  const [missed] = await ask(await proxy({ dir }), "b");
  expect((await missed.json()).error.message).toContain("anthropic-beta");
  const faults = await ask(await proxy({ dir, fault: { kind: "429" } }));
  expect(await Promise.all(faults.map((reply) => reply.json()))).toMatchObject([
    { type: "error", error: { type: "rate_limit_error" } },
    { error: { code: 429, status: "RESOURCE_EXHAUSTED" } },
  ]);
});

test("compare asks each provider with its own key, and puts the model where that provider wants it", async () => {
  const cwd = temporaryDir();
  const api = await upstream((call) => {
    if (call.path.endsWith("/messages"))
      return sendMessage(call, [{ type: "text", text: `No. ${call.number}` }]);
    return call.path.includes(":")
      ? sendContent(call, [{ text: `No. ${call.number}` }])
      : `No. ${call.number}`;
  });
  const urls = ["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "AZURE_OPENAI_ENDPOINT"];
  for (const name of urls) vi.stubEnv(name, originOf(api));
  const { env, close } = await proxy({ dir: join(cwd, "recordings"), upstream: api.url });
  await post(`${env.ANTHROPIC_BASE_URL}/v1/messages`, question, { "anthropic-beta": "b" });
  await post(`${env.GOOGLE_GEMINI_BASE_URL}/v1beta${GENERATE}`, { contents: [{ parts: [{ text: "Hi" }] }] });
  await post(env.AZURE_OPENAI_ENDPOINT + DEPLOYED, question);
  await close();

  const keys = {
    ANTHROPIC_API_KEY: "a",
    GEMINI_API_KEY: "g",
    AZURE_OPENAI_API_KEY: "z",
    OPENAI_API_KEY: "o",
  };
  for (const provider of ["anthropic", "gemini", "azure"]) {
    const flags = ["--provider", provider, "--model", "new", "--upstream", api.url, "--json"];
    const { stdout } = await respool(["compare", ...flags], { cwd, env: keys });
    expect(JSON.parse(stdout).calls).toMatchObject([{ result: "changed" }]);
  }
  expect(api.requests.slice(3)).toMatchObject([
    { body: { model: "new" }, headers: { "x-api-key": "a", "anthropic-beta": "b" } },
    { url: "/v1beta/models/new:generateContent", headers: { "x-goog-api-key": "g" } },
    { url: DEPLOYED.replace("/d/", "/new/"), headers: { "api-key": "z" } },
  ]);
  expect(api.requests.flatMap(({ headers }) => headers.authorization ?? [])).toEqual([]);
});

test("an upload's bytes, which Gemini's SDKs send without the base URL's path, go to Gemini", async () => {
  const api = await upstream(({ response }) =>
    sendJson(response, { file: {} }, 200, { "x-goog-upload-status": "final" }),
  );
  const dir = temporaryDir();
  const send = async (options) =>
    post(`${originOf(await proxy({ dir, ...options }))}/upload/v1beta/files?upload_id=1`, "a");
  await send({ upstream: (await upstream()).url, upstreams: { gemini: api.url } });
  expect(api.requests[0].url).toBe("/upload/v1beta/files?upload_id=1");
  expect((await send()).headers.get("x-goog-upload-status")).toBe("final");
});

test("under Vitest each provider's calls, a child's too, go to the test's session with the real key", async () => {
  const [api, openai] = [await upstream(weatherScript), await upstream()];
  const cwd = vitestProject({
    "a.test.js": `
      import { execFileSync } from "node:child_process";
      import Anthropic from "@anthropic-ai/sdk";
      import { AzureOpenAI } from "openai";
      import { childEnvironment } from "respool/vitest";
      const anthropic = new Anthropic();
      const azure = new AzureOpenAI({ endpoint: process.env.AZURE_OPENAI_ENDPOINT, apiVersion: "1" });
      const asking = (content) => ({ model: "m", max_tokens: 9, messages: [{ role: "user", content }] });
      test("t", { meta: { respool: { mode: "auto" } } }, async () => {
        await anthropic.messages.create(asking("a"));
        await azure.chat.completions.create(asking("b"));
        const child = 'new (require("@anthropic-ai/sdk").Anthropic)().messages.create(' + JSON.stringify(asking("c")) + ")";
        execFileSync(process.execPath, ["-e", child], { env: childEnvironment() });
      });`,
  });
  const env = {
    RESPOOL_MODE: "strict",
    ANTHROPIC_BASE_URL: originOf(api),
    ANTHROPIC_API_KEY: "real-a",
    AZURE_OPENAI_ENDPOINT: originOf(api),
    AZURE_OPENAI_API_KEY: "real-z",
  };
  const { code, output } = await runVitest(cwd, { upstream: openai, env });
  expect(code, output).toBe(0);
  expect(sessionsIn(join(cwd, "recordings"))).toEqual({ "a.test.js/t": ["a", "b", "c"] });
  const sent = api.requests.map(({ headers }) => /real-./.exec(JSON.stringify(headers))?.[0]);
  expect(sent).toEqual(["real-a", "real-z", "real-a"]);
});

test("what the first release recorded at a user's own `anthropic` upstream still replays", async () => {
  const dir = temporaryDir();
  cpSync(join(import.meta.dirname, "../fixtures/release-0.1/own-upstream"), dir, { recursive: true });
  for (const upstreams of [{ anthropic: `${GATEWAY}/v1` }, {}]) {
    const { env } = await proxy({ dir, upstreams });
    const reply = await post(`${env.ANTHROPIC_BASE_URL}/v1/messages`, question, {
      "anthropic-version": "2026-10-21",
    });
    expect(await reply.json()).toMatchObject({ content: [{ text: "Sunny" }] });
  }
});

test("a harness leads a function's Anthropic and Azure clients to its own proxy, and restores the environment", async () => {
  const api = await upstream(weatherScript);
  const cwd = project({
    "main.js": `
      import Anthropic from "@anthropic-ai/sdk";
      import { AzureOpenAI } from "openai";
      import { appHarness } from "respool/harness";
      const body = { ...${JSON.stringify(question)}, max_tokens: 9 };
      const run = async () => {
        await new Anthropic({ apiKey: "a" }).messages.create(body);
        await new AzureOpenAI({ endpoint: process.env.AZURE_OPENAI_ENDPOINT, apiVersion: "1", apiKey: "z" }).chat.completions.create(body);
      };
      const { usage } = await appHarness({ run }).run("Hi", { artifacts: {}, setArtifact() {} });
      console.log(usage.toolCalls, process.env.ANTHROPIC_BASE_URL);`,
  });
  const env = {
    RESPOOL_UPSTREAM: api.url,
    ANTHROPIC_BASE_URL: originOf(api),
    AZURE_OPENAI_ENDPOINT: originOf(api),
  };
  const { stdout, stderr } = await startNode(["main.js"], { cwd, env }).done;
  expect(stdout, stderr).toBe(`2 ${originOf(api)}\n`);
  expect(stderr).not.toContain("went round");
});

test("health says where each built-in provider's calls go", async () => {
  vi.stubEnv("AZURE_OPENAI_ENDPOINT", `${GATEWAY}/?key=hidden`);
  const started = await proxy({ dir: temporaryDir(), upstreams: { gemini: `${GATEWAY}/g` } });
  const { providerUrls } = await (await fetch(`${originOf(started)}/_respool/health`)).json();
  expect(providerUrls).toMatchObject({
    anthropic: "https://api.anthropic.com/v1",
    ollama: "http://127.0.0.1:11434/v1",
    gemini: `${GATEWAY}/g`,
    azure: `${GATEWAY}/v1`,
  });
});

test("Azure's word that a deployment is not there yet is asked again", async () => {
  const error = {
    code: "DeploymentNotFound",
    message: "The API deployment for this resource does not exist.",
  };
  const azure = await upstream(({ response }) => sendJson(response, { error }, 404));
  const dir = temporaryDir();
  for (const _run of [1, 2]) {
    const { env } = await proxy({ dir, upstream: azure.url, upstreams: { azure: originOf(azure) } });
    expect((await post(env.AZURE_OPENAI_ENDPOINT + DEPLOYED, question)).status).toBe(404);
  }
  expect(azure.requests).toHaveLength(2);
});
