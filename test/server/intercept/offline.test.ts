// With no setting, strict keeps an app offline. Every host here is on loopback, or has a name that cannot resolve.
import { dirname, join } from "node:path";
import { ProxyAgent } from "undici";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { PYTHON, pytestProject, runPytest } from "../../python/support.ts";
import { respool, startNode } from "../../support/cli.ts";
import { ELSEWHERE, plainHost } from "../../support/intercept.ts";
import { project, proxy, recordingsIn, temporaryDir } from "../../support/setting.ts";
import { runVitest, SEVERAL_RUNS_MS, vitestProject } from "../../support/vitest-project.ts";

const REMEDY = /Refused a connection to \S+, a model's host.* in strict mode.*intercept: \["/;

const remoteUrl = ({ port }) => `http://${ELSEWHERE}:${port}`;

function runStrict(files, command, { upstream, env } = {}) {
  const flags = ["--mode", "strict", ...(upstream ? ["--upstream", upstream] : [])];
  return respool(["run", ...flags, "--", ...command], { cwd: project(files), env });
}

const runNode = (source, options) => runStrict({ "app.mjs": source }, [process.execPath, "app.mjs"], options);

/** Applies a strict proxy's variables to this process. */
async function offlineHere(options) {
  const started = await proxy({ dir: temporaryDir(), mode: "strict", ...options });
  for (const [name, value] of Object.entries(started.env)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
  return started;
}

describe("a model call that goes round the proxy", () => {
  test("a client with its own baseURL reaches nothing, and fails the run though the app swallows it", async () => {
    const host = await plainHost();
    const app = `import OpenAI from "openai";
      const client = new OpenAI({ baseURL: "http://localhost:${host.port}/v1", maxRetries: 0 });
      await client.responses.create({ model: "m", input: "Hi" }).catch(() => {});`;
    const { code, stderr } = await runNode(app, { upstream: host.url });
    expect([code, stderr, host.requests]).toEqual([1, expect.stringMatching(REMEDY), []]);
  });

  test.for([
    `fetch("http://gateway.test:9100/gw/v1/chat/completions?a=1", { method: "POST" }).catch(() => {})`,
    `fetch("https://gateway.test/v1/messages", { method: "POST", body: "{}" }).catch(() => {})`,
    `https.request("https://gateway.test/chat/completions", { method: "POST" }).on("error", () => {}).end()`,
  ])("a model's path fails the run at a host that nobody named: %s", async (call) => {
    const { code, stderr } = await runNode(`import https from "node:https"; await ${call};`);
    expect([code, stderr]).toEqual([1, expect.stringMatching(REMEDY)]);
  });

  test("a plain request to a model's path fails the run, unlike traces, a page or a mock on loopback", async () => {
    const mock = await plainHost();
    const { env, close } = await proxy({ dir: temporaryDir(), mode: "strict" });
    const dispatcher = new ProxyAgent({ uri: env.HTTP_PROXY, proxyTunnel: false });
    onTestFinished(() => dispatcher.destroy());
    const send = async (url, method = "POST") => (await fetch(url, { method, dispatcher })).status;
    expect(await send(`${mock.origin}/v1/chat/completions`)).toBe(200);
    await send("http://collector.test/v1/traces");
    await send("http://shop.test/v1/images/logo.png", "GET");
    await send("http://gateway.test/v1beta/models/m:generateContent");
    expect((await close()).problems).toMatchObject([{ message: expect.stringContaining("gateway.test") }]);
  });

  test("a hard-coded Azure endpoint is refused, with no warning that it went live", async () => {
    const host = await plainHost();
    const app = `import { AzureOpenAI } from "openai";
      const client = new AzureOpenAI({ endpoint: "${host.origin}", apiVersion: "2024-10-21", maxRetries: 0 });
      await client.chat.completions.create({ model: "m", messages: [] }).catch(() => {});`;
    const { code, stderr } = await runNode(app, { env: { AZURE_OPENAI_ENDPOINT: host.origin } });
    expect([code, stderr, host.requests]).toEqual([1, expect.stringMatching(REMEDY), []]);
    expect(stderr).not.toContain("so it is live");
  });

  test("an absolute URL from a reply, as batches.results() follows, is refused without a certificate", async () => {
    const { env, close } = await offlineHere({ upstreams: { anthropic: "https://models.test" } });
    const error = await fetch("https://models.test/v1/messages/batches/b/results").catch((error) => error);
    expect(error.cause.message).toMatch(REMEDY);
    expect((await close()).problems).toMatchObject([{ code: "host_refused" }]);
    expect(env).not.toHaveProperty("NODE_EXTRA_CA_CERTS");
  });

  test.skipIf(!PYTHON)("load_dotenv(override=True) reaches nothing (needs RESPOOL_PYTHON)", async () => {
    const host = await plainHost();
    const app = `import dotenv, openai
dotenv.load_dotenv(override=True)
try: openai.OpenAI(max_retries=0).responses.create(model="m", input="Hi")
except openai.OpenAIError: pass`;
    const files = { "app.py": app, ".env": `OPENAI_BASE_URL=${host.url}\n` };
    const { code, stderr } = await runStrict(files, [PYTHON, "app.py"], { upstream: host.url });
    expect([code, stderr, host.requests]).toEqual([1, expect.stringMatching(REMEDY), []]);
  });

  test("a harness with a proxy of its own fails", async () => {
    const host = await plainHost();
    const cwd = project({
      "app.mjs": `import { appHarness } from "respool/harness";
        const run = () => fetch("${host.url}/responses").then(() => "done");
        await appHarness({ run }).run("", { artifacts: {}, setArtifact() {} });`,
    });
    const env = { RESPOOL_MODE: "strict", RESPOOL_UPSTREAM: host.url };
    const { code, stderr } = await startNode(["app.mjs"], { cwd, env }).done;
    expect([code, stderr, host.requests]).toEqual([1, expect.stringMatching(REMEDY), []]);
  });
});

describe("other connections", () => {
  test("another host is refused once with the line to add, and fails nothing", async () => {
    const host = await plainHost();
    const { logs, close } = await offlineHere();
    for (const _ of [1, 2]) expect((await fetch(remoteUrl(host))).status).toBe(403);
    expect(logs).toEqual([expect.stringContaining(`passThrough: ["${ELSEWHERE}:${host.port}"]`)]);
    expect([(await close()).problems, host.requests]).toEqual([[], []]);
  });

  test("loopback and passThrough stay open", async () => {
    const host = await plainHost();
    await offlineHere({ passThrough: [ELSEWHERE] });
    for (const url of [host.origin, remoteUrl(host)]) expect((await fetch(url)).status).toBe(200);
  });

  test("traces to a model's host fail nothing, and excuse no model call beside them", async () => {
    const { close } = await offlineHere({ upstream: "https://models.test/v1" });
    const post = (path) => fetch(`https://models.test/v1${path}`, { method: "POST", body: "{}" });
    await expect(post("/traces/ingest")).rejects.toThrow();
    await Promise.allSettled([post("/traces/ingest"), post("/responses")]);
    expect((await close()).problems).toHaveLength(1);
  });

  test("a client that reads no port in NO_PROXY keeps its session on the way to respool", async () => {
    const { env, url, close } = await proxy({ dir: temporaryDir() });
    const dispatcher = new ProxyAgent({ uri: env.HTTP_PROXY, proxyTunnel: false });
    onTestFinished(() => dispatcher.destroy());
    await fetch(`${url}/models`, { dispatcher, headers: { "x-respool-session": "mine" } });
    expect((await close()).problems).toMatchObject([{ session: "mine" }]);
  });

  test.skipIf(process.platform === "win32")(
    "npm reaches the registry in its config, and the app does not",
    async () => {
      const host = await plainHost();
      const files = {
        ".npmrc": `registry=${remoteUrl(host)}/\nupdate-notifier=false\n`,
        "app.mjs": `await fetch("${remoteUrl(host)}/app")`,
      };
      const npm = join(dirname(process.execPath), "npm");
      const command = [
        "sh",
        "-c",
        `env -u npm_config_registry -u NPM_CONFIG_REGISTRY "${npm}" ping && node app.mjs`,
      ];
      const { code, stderr } = await runStrict(files, command, { env: { npm_config_cache: temporaryDir() } });
      expect(code, stderr).toBe(0);
      expect(host.requests.map(({ url }) => url)).toEqual([expect.stringContaining("/-/ping")]);
    },
  );

  test.skipIf(!PYTHON)("pip reaches the index in its config (needs RESPOOL_PYTHON)", async () => {
    const host = await plainHost();
    const files = {
      "pip.conf": `[global]\nindex-url = ${remoteUrl(host)}/simple\ntrusted-host = ${ELSEWHERE}\n`,
    };
    const command = [
      PYTHON,
      "-m",
      "pip",
      "download",
      "--disable-pip-version-check",
      "--no-cache-dir",
      "thing",
    ];
    await runStrict(files, command, { env: { PIP_CONFIG_FILE: "pip.conf", PIP_INDEX_URL: "" } });
    expect(host.requests.map(({ url }) => url)).toEqual(["/simple/thing/"]);
  });
});

describe("a test with a mode of its own", { timeout: SEVERAL_RUNS_MS }, () => {
  test("Vitest: a live test gets through, and leaves no tunnel for the next", async () => {
    const [host, other] = [await plainHost(), await plainHost()];
    const files = {
      "ask.js": `process.env.ANTHROPIC_BASE_URL = "${host.origin}";`,
      "a.test.js": `import http from "node:http";
        const ask = () => fetch(process.env.ANTHROPIC_BASE_URL + "/v1/messages").then((reply) => reply.text());
        const proxy = new URL(process.env.HTTP_PROXY);
        const headers = { "proxy-authorization": "Basic " + btoa(proxy.username + ":" + proxy.password) };
        const viaProxy = () => new Promise((done) =>
          http.get({ host: proxy.hostname, port: proxy.port, path: "${remoteUrl(other)}/", headers },
            (reply) => reply.resume().on("end", () => done(reply.statusCode))));
        test("live", { meta: { respool: { mode: "off" } } }, async () => {
          await ask();
          expect([await viaProxy(), await viaProxy()]).toEqual([200, 200]);
        });
        test("strict", ask);
        test("telemetry", async () => expect(await viaProxy()).toBe(403));`,
    };
    const { tests, output } = await runVitest(vitestProject(files), {
      env: { ANTHROPIC_BASE_URL: host.origin },
    });
    expect([tests.live?.status, tests.telemetry?.status], output).toEqual(["passed", "passed"]);
    expect(tests.strict.failure).toMatch(REMEDY);
    expect(host.requests).toHaveLength(1);
  });

  test("Vitest: a strict test is guarded in an auto suite", async () => {
    const host = await plainHost();
    const files = {
      "a.test.js": `const ask = () => fetch("${host.url}/models").then((reply) => reply.text());
        test("strict", { meta: { respool: { mode: "strict" } } }, ask);
        test("auto", ask);`,
    };
    const { tests, output } = await runVitest(vitestProject(files), { upstream: host });
    expect(tests.strict?.failure, output).toMatch(REMEDY);
    expect([tests.auto.status, host.requests.length]).toEqual(["passed", 1]);
  });

  test.skipIf(!PYTHON).for(["strict", "auto"])("pytest in %s (needs RESPOOL_PYTHON)", async (mode) => {
    const host = await plainHost();
    const cwd = pytestProject({
      "test_a.py": `import pytest, urllib.request
def ask(): urllib.request.build_opener().open("${host.url}/models").read()
@pytest.mark.respool(mode="strict")
def test_strict():
    try: ask()
    except OSError: pass
@pytest.mark.respool(mode="off")
def test_live(): ask()
`,
    });
    const { output } = await runPytest(cwd, { upstream: host, flags: ["--mode", mode] });
    expect(output).toMatch(REMEDY);
    expect(output).toMatch(/FAILED test_a.py::test_strict.*1 failed, 1 passed/s);
    expect(host.requests).toHaveLength(1);
  });
});

// Node reads this variable from 22.21 on.
test("plain HTTP records under NODE_USE_ENV_PROXY", async () => {
  const host = await plainHost();
  const cwd = project({
    "app.mjs": `import http from "node:http";
      console.log((await fetch("${host.origin}/fetch")).status);
      http.get("${host.origin}/http", (reply) => console.log(reply.resume().statusCode));`,
  });
  const args = ["run", "--intercept", host.host, "--", process.execPath, "app.mjs"];
  const { stdout, stderr } = await respool(args, { cwd, env: { NODE_USE_ENV_PROXY: "1" } });
  expect(stdout, stderr).toBe("200\n200\n");
  expect(recordingsIn(join(cwd, "recordings"))).toHaveLength(2);
});
