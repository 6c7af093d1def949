// Clients that call `fetch` with their provider's own address. A stand-in behind HTTPS_PROXY plays each of those hosts.

import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createAuthority } from "../../../src/server/intercept/authority.ts";
import { respool } from "../../support/cli.ts";
import {
  everythingIn,
  project,
  proxy,
  recordingsIn,
  temporaryDir,
  upstream,
  writeFiles,
} from "../../support/setting.ts";
import { sendJson } from "../../support/upstream.ts";
import { ALICE, BOB, bedrockStandIn, MODEL, TOKEN, variablesOf } from "../../support/upstreams/bedrock.ts";

/** Returns the variables that lead every HTTPS call of the proxy to `api`. */
async function atEveryHost(api) {
  const authority = await createAuthority();
  const SNICallback = async (name, done) => done(null, await authority.contextFor(name));
  const secure = createSecureServer({ SNICallback }, (...call) => api.server.emit("request", ...call));
  const tunnels = createServer().on("connect", (_request, socket) => {
    socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
    secure.emit("connection", socket);
  });
  await once(tunnels.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void tunnels.close());
  const dir = temporaryDir();
  writeFiles(dir, { "ca.pem": authority.certificate });
  return {
    HTTPS_PROXY: `http://127.0.0.1:${tunnels.address().port}`,
    NODE_EXTRA_CA_CERTS: join(dir, "ca.pem"),
  };
}

const hostsOf = (api) => api.requests.map(({ headers }) => headers.host);

const runApp = (cwd, mode, env) =>
  respool(["run", "--mode", mode, "--", process.execPath, "app.js"], { cwd, env });

const BEDROCK_APP = `
  import { createAmazonBedrock } from "@ai-sdk/amazon-bedrock";
  import { AnthropicBedrock } from "@anthropic-ai/bedrock-sdk";
  import { generateText } from "ai";
  const { region, keys, apiKey } = JSON.parse(process.env.APP ?? "{}");
  for (const [prompt, options] of Object.entries({ keys, token: { apiKey } }))
    console.log((await generateText({ model: createAmazonBedrock({ region, ...options })("${MODEL}"), prompt })).text);
  const claude = new AnthropicBedrock({ awsRegion: region, awsAccessKey: keys?.accessKeyId, awsSecretKey: keys?.secretAccessKey });
  const { content } = await claude.messages.create({ model: "${MODEL}", max_tokens: 9, messages: [{ role: "user", content: "Hi" }] });
  console.log(content[0].text);`;

test("the AI SDK and Anthropic's SDK reach Bedrock in the region and as the identity in the app's code", async () => {
  const api = await bedrockStandIn(({ path, response }) => {
    const content = [{ type: "text", text: "Claude" }];
    if (path.endsWith("/invoke"))
      sendJson(response, { type: "message", role: "assistant", content, stop_reason: "end_turn" });
    return [{ text: "Converse" }];
  });
  const cwd = project({ "app.js": BEDROCK_APP });
  const answered = { code: 0, stdout: "Converse\nConverse\nClaude\n" };
  const APP = JSON.stringify({ region: "eu-west-1", keys: BOB, apiKey: TOKEN });
  const machine = { ...(await atEveryHost(api)), ...variablesOf(ALICE), AWS_REGION: "us-west-2" };

  expect(await runApp(cwd, "auto", { ...machine, APP })).toMatchObject(answered);
  expect(api.callers).toEqual(["BOB in eu-west-1", "token", "BOB in eu-west-1"]);
  expect(hostsOf(api)).toEqual(Array(3).fill("bedrock-runtime.eu-west-1.amazonaws.com"));
  expect(everythingIn(join(cwd, "recordings"))).not.toContain(BOB.accessKeyId);
  expect(await runApp(cwd, "strict", {})).toMatchObject(answered);
});

const python = process.env.RESPOOL_PYTHON;
const hasAnthropic =
  python && spawnSync(python, ["-c", "import importlib.metadata as m; m.version('anthropic')"]).status === 0;

const PYTHON_APP = `
import asyncio, json, os, sitecustomize
from anthropic import AnthropicBedrock, AsyncAnthropicBedrock
region, keys, token = json.loads(os.environ.get("APP", "[null, {}, null]"))
def ask(client, text):
    return client.messages.create(model="${MODEL}", max_tokens=9, messages=[{"role": "user", "content": text}])
print(ask(AnthropicBedrock(aws_region=region, **keys), "keys").content[0].text)
print(asyncio.run(ask(AsyncAnthropicBedrock(aws_region=region, api_key=token), "token")).content[0].text)
print(sitecustomize.OWNER)
`;

test.skipIf(!hasAnthropic)("Anthropic's Python client records Bedrock with no set-up", async () => {
  const content = [{ type: "text", text: "Claude" }];
  const api = await bedrockStandIn(({ response }) =>
    sendJson(response, { type: "message", role: "assistant", content, stop_reason: "end_turn" }),
  );
  const cwd = project({ "app.py": PYTHON_APP, "site/sitecustomize.py": 'OWNER = "the app"' });
  const run = (mode, env) =>
    respool(["run", "--mode", mode, "--", python, "app.py"], { cwd, env: { PYTHONPATH: "site", ...env } });
  const answered = { code: 0, stdout: "Claude\nClaude\nthe app\n" };
  const keys = {
    aws_access_key: BOB.accessKeyId,
    aws_secret_key: BOB.secretAccessKey,
    aws_session_token: BOB.sessionToken,
  };
  const APP = JSON.stringify(["eu-west-1", keys, TOKEN]);
  const hosts = await atEveryHost(api);

  expect(await run("auto", { ...hosts, APP })).toMatchObject(answered);
  expect(recordingsIn(join(cwd, "recordings"))).toHaveLength(2);
  expect(await run("strict", { ...hosts, APP })).toMatchObject(answered);
  expect(await run("strict", hosts)).toMatchObject(answered);
  expect(api.callers).toEqual(["BOB in eu-west-1", "token"]);
  expect(hostsOf(api)).toEqual(Array(2).fill("bedrock-runtime.eu-west-1.amazonaws.com"));
});

/** Releases up to 0.86 take no token, and throw when they find no keys to sign with. */
const OLDER_CLIENT = `
class AnthropicBedrock:
    def _prepare_request(self, request): raise RuntimeError("no credentials")
class AsyncAnthropicBedrock(AnthropicBedrock): pass
`;

test.skipIf(!python)("an older Python client of Anthropic's needs no credentials in strict", async () => {
  const cwd = project({
    "anthropic/__init__.py": "",
    "anthropic/lib/bedrock/_client.py": OLDER_CLIENT,
    "app.py": `
from types import SimpleNamespace
from anthropic.lib.bedrock._client import AnthropicBedrock
request = SimpleNamespace(url="", headers={})
AnthropicBedrock()._prepare_request(request)
print(request.headers["authorization"])
`,
  });
  const { stdout } = await respool(["run", "--mode", "strict", "--", python, "app.py"], { cwd });

  expect(stdout).toMatch(/^Bearer respool-/);
});

const VERTEX_APP = `
  import { createVertex } from "@ai-sdk/google-vertex";
  import { generateText } from "ai";
  const authClient = { getAccessToken: async () => ({ token: "ya29.made-up-token-for-a-test" }) };
  const vertex = createVertex({
    project: "acme",
    location: process.env.CLOUD_ML_REGION ?? "europe-west4",
    googleAuthOptions: process.env.PROMPT && { authClient },
  });
  console.log((await generateText({ model: vertex("gemini-2.5-flash"), prompt: process.env.PROMPT ?? "Hi" })).text);`;

test("the AI SDK records Vertex AI with no set-up, and never goes live in a region that respool made up", async () => {
  const api = await upstream(({ response }) =>
    sendJson(response, {
      candidates: [{ content: { role: "model", parts: [{ text: "Hello" }] }, finishReason: "STOP" }],
    }),
  );
  const [cwd, env] = [project({ "app.js": VERTEX_APP }), await atEveryHost(api)];
  const answered = { code: 0, stdout: "Hello\n" };

  expect(await runApp(cwd, "auto", { ...env, PROMPT: "Hi" })).toMatchObject(answered);
  expect(await runApp(cwd, "strict", env)).toMatchObject(answered);
  const { stderr } = await runApp(cwd, "auto", { ...env, PROMPT: "New", RESPOOL_PLACEHOLDER_KEYS: "true" });
  expect(stderr).toContain("a project or a region that respool made up");
  expect(hostsOf(api)).toEqual(["europe-west4-aiplatform.googleapis.com"]);
});

test("a diverted call cannot name a host that is not the provider's", async () => {
  const [api, other] = [await bedrockStandIn(() => [{ text: "Hello" }]), await upstream()];
  const { env } = await proxy({ dir: temporaryDir(), mode: "auto", upstreams: { bedrock: api.origin } });
  await fetch(`${env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME}/model/m/converse`, {
    method: "POST",
    headers: { authorization: `Bearer ${TOKEN}`, "x-respool-diverted-from": other.url },
    body: JSON.stringify({ messages: [] }),
  });
  expect([api.callers, other.requests]).toEqual([["token"], []]);
});
