import { readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { appEnvironment } from "../../../src/config/app-environment.ts";
import { resolveSettings } from "../../../src/config/settings.ts";
import { destinationAt } from "../../../src/config/upstreams.ts";
import { vertexProvider } from "../../../src/dialects/vertex/provider.ts";
import { startServer } from "../../../src/server/server.ts";
import { Upstreams } from "../../../src/server/upstreams.ts";
import { proxy, temporaryDir, upstream, writeFiles } from "../../support/setting.ts";
import { sendContent } from "../../support/upstreams/providers.ts";

const GEMINI = "publishers/google/models/gemini-2.5-flash:generateContent";
const CLAUDE = "publishers/anthropic/models/claude-haiku-4-5:rawPredict";
const inRegion = (region, rest = GEMINI, project = "shop") =>
  `/v1/projects/${project}/locations/${region}/${rest}`;

const settingsWith = (env, options, root = temporaryDir()) =>
  resolveSettings({ config: false, ...options }, { env, root });

async function urlOf(path, env = {}) {
  return new Upstreams(await settingsWith(env)).urlOf(destinationAt(vertexProvider, path)).href;
}

const ask = (base, path, headers) =>
  fetch(base + path, {
    method: "POST",
    headers,
    body: JSON.stringify({ contents: [{ parts: [{ text: "Hi" }] }] }),
  });

test.for([
  [inRegion("europe-west4"), "europe-west4-aiplatform.googleapis.com"],
  [inRegion("us-east5", CLAUDE), "us-east5-aiplatform.googleapis.com"],
  [inRegion("eu"), "aiplatform.eu.rep.googleapis.com"],
  [inRegion("global"), "aiplatform.googleapis.com"],
  [inRegion("example.test%23"), "aiplatform.googleapis.com"],
  ["/v1beta1%2Fprojects%2Fshop%2Flocations%2Fus-east5/interactions", "us-east5-aiplatform.googleapis.com"],
  [`/v1beta1/${GEMINI}`, "aiplatform.googleapis.com"],
])("a live call to %s would go to %s", async ([path, host]) => {
  expect(await urlOf(path)).toBe(`https://${host}${path}`);
});

test("a gateway for Claude gets no call to Gemini", async () => {
  const env = { ANTHROPIC_VERTEX_BASE_URL: "https://gateway.test/claude/v1" };
  expect(await urlOf(inRegion("global", CLAUDE), env)).toBe(
    `https://gateway.test/claude${inRegion("global", CLAUDE)}`,
  );
  expect(await urlOf(inRegion("global"), env)).toBe(`https://aiplatform.googleapis.com${inRegion("global")}`);
});

test("a client that has lost its project is told which variable to set", async () => {
  await expect(urlOf("/")).rejects.toThrow("Set GOOGLE_CLOUD_PROJECT");
});

test("another project, another region and express mode replay, and another model does not", async () => {
  const [dir, api] = [temporaryDir(), await upstream((call) => sendContent(call, [{ text: "Hello" }]))];
  const recorder = await proxy({ dir, mode: "auto", upstreams: { vertex: api.url } });
  await ask(recorder.env.GOOGLE_VERTEX_BASE_URL, inRegion("us-east5"), { "x-goog-user-project": "shop" });
  await recorder.close();
  expect(api.requests.map(({ path }) => path)).toEqual([inRegion("us-east5")]);

  const { env } = await proxy({ dir, repeat: "cycle" });
  const outcomeOf = async (path) => (await ask(env.GOOGLE_VERTEX_BASE_URL, path)).headers.get("x-respool");
  expect(await outcomeOf(inRegion("eu", GEMINI, "other"))).toBe("replayed");
  expect(await outcomeOf(`/v1/${GEMINI}`)).toBe("replayed");
  expect(await outcomeOf(inRegion("us-east5").replace("flash", "pro"))).toBe("miss");
});

test("a call that Python's client sends to Gemini's base URL takes its token to Vertex AI", async () => {
  const [vertex, gemini] = [
    await upstream((call) => sendContent(call, [{ text: "Hello" }])),
    await upstream(),
  ];
  const settings = await settingsWith(
    { GOOGLE_GENAI_USE_VERTEXAI: "True" },
    { mode: "auto", upstreams: { vertex: vertex.url, gemini: gemini.url } },
  );
  const { link, close } = await startServer(settings, { env: {} });
  onTestFinished(() => close({}));
  const base = appEnvironment(link, false, {}).GOOGLE_GEMINI_BASE_URL;
  expect(base).toMatch(/\.googleapis\.com$/);
  await ask(base, inRegion("global"));
  await ask(base, "/v1beta/models/gemini-2.5-flash:generateContent");
  expect([vertex, gemini].map(({ requests }) => requests.map(({ path }) => path))).toEqual([
    [inRegion("global")],
    ["/v1beta/models/gemini-2.5-flash:generateContent"],
  ]);
});

describe("the stand-in for credentials", () => {
  async function appsVariables(env, options, files = {}) {
    const root = temporaryDir();
    writeFiles(root, files);
    const shell = { HOME: root, ...env };
    const { link, close } = await startServer(
      await settingsWith(shell, { mode: "strict", ...options }, root),
      { env: shell },
    );
    onTestFinished(() => close({}));
    return appEnvironment(link, options?.mode !== "auto", shell);
  }
  const KNOWN = { GOOGLE_GENAI_USE_VERTEXAI: "true" };
  const OWN = { GOOGLE_APPLICATION_CREDENTIALS: "own.json" };

  test("a project that shows no sign of Vertex AI gets none", async () => {
    expect(Object.keys(await appsVariables({})).join()).not.toMatch(/CREDENTIALS|CLOUD/);
  });

  test("it takes the place of real ones in strict, and leaves the user's project as it is", async () => {
    const variables = await appsVariables({ ...KNOWN, ...OWN }, {}, { ".env": "GOOGLE_CLOUD_PROJECT=shop" });
    expect(readFileSync(variables.GOOGLE_APPLICATION_CREDENTIALS, "utf8")).toContain(variables.RESPOOL_URL);
    expect(variables).not.toHaveProperty("GOOGLE_CLOUD_PROJECT");
  });

  test.for([
    ["the app may go live", { ...KNOWN, ...OWN }, { mode: "auto", placeholderKeys: true }],
    ["the token service may be reached", { ...KNOWN, ...OWN }, { passThrough: ["*.googleapis.com"] }],
    ["the client may be there for Gemini alone", OWN, {}, { "requirements.txt": "google-genai" }],
  ])("real ones stay when %s", async ([, env, options, files]) => {
    expect(await appsVariables(env, options, files)).not.toHaveProperty("GOOGLE_APPLICATION_CREDENTIALS");
  });

  test("its token is never sent, and the miss names the variable to set", async () => {
    const variables = await appsVariables(KNOWN, {
      mode: "auto",
      placeholderKeys: true,
      upstreams: { vertex: "https://vertex.test" },
    });
    const { token_url } = JSON.parse(readFileSync(variables.GOOGLE_APPLICATION_CREDENTIALS, "utf8"));
    const { access_token } = await (await fetch(token_url, { method: "POST" })).json();
    const reply = await ask(variables.GOOGLE_VERTEX_BASE_URL, inRegion("global"), {
      authorization: `Bearer ${access_token}`,
    });
    expect(await reply.text()).toContain("set GOOGLE_APPLICATION_CREDENTIALS");
  });
});
