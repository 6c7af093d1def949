// One rule finds credentials by the name beside them, and what it finds must not cost a replay.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { withScope } from "../../src/client/scope.ts";
import { resolveSettings } from "../../src/config/settings.ts";
import { dialectOf } from "../../src/dialects/index.ts";
import { LEADERBOARD_FILE } from "../../src/evals/results.ts";
import { environmentSecrets } from "../../src/redaction/environment-secrets.ts";
import { Secrets } from "../../src/redaction/secrets.ts";
import { startViewer } from "../../src/server/viewer-server.ts";
import { CASES, ENVIRONMENT, SECRETS, sendCases } from "../fixtures/hidden-later/cases.js";
import { agent, asking, callTool, inTurn, MISS, record } from "../support/cycle.ts";
import { calls } from "../support/replies.ts";
import { everythingIn, proxy, repository, temporaryDir, writeFiles } from "../support/setting.ts";

afterEach(() => vi.unstubAllEnvs());

const TOKEN = "x7Kq2mZp9Lw4Rt8Vb3Nc";
const AWS = "wJalrXUtnF3MI/K7MDENG/bPxRfiCYz9Qm2LkT8w";
const repeat = ({ body }) => `You said ${body.input}`;
const expectHidden = (dir, secret) => {
  const written = everythingIn(dir).toLowerCase();
  expect(written).not.toContain(secret.toLowerCase());
  expect(written).not.toContain(secret.toLowerCase().replace(/[^a-z\d]+/g, "-"));
};
const inSession = (started, session) => {
  const url = started.url.replace(/\/v1$/, `/s/${session}/v1`);
  return { url, openai: started.openai.withOptions({ baseURL: url }) };
};

test.each([
  ["APP_PASSWORD", "Tr0ub4dor&3"],
  ["APP_PASSWORD", "hunter2"],
  ["PGPASSWORD", "swordfish"],
  ["SMTP_PASS", "Blue-Heron7"],
  ["DB_PASSWORD", "u7Gk2Qp9#Xw4Rt1Zb6Nm3"],
  ["SHOP_API_TOKEN", "k3J9xQ2mZp7L"],
  ["DATABASE_URL", "Vq7mKx2Lp9Tz", "postgres://app:Vq7mKx2Lp9Tz@db/shop"],
  ["DATABASE_URL", "Vq7@Kx2Lp9Tz", "postgres://app:Vq7%40Kx2Lp9Tz@db/shop"],
  ["SQL_CONNECTION", "Vq7mKx2Lp9Tz", "Server=db;User Id=app;Password=Vq7mKx2Lp9Tz;Encrypt=true"],
  ["SLACK_WEBHOOK_URL", TOKEN, `https://hooks.slack.com/services/T0123/B0456/${TOKEN}`],
])(
  "%s keeps %s out of every file and name, and a machine without it replays",
  async (name, secret, value) => {
    vi.stubEnv(name, value ?? secret);
    const app = asking(`Use ${secret} now`);
    const { dir, live, replay } = await record(app, { script: repeat });
    expectHidden(dir, secret);
    vi.unstubAllEnvs();
    expect(await replay()).toBe(live);
    expect(await replay(asking("Use this now"))).toMatch(MISS);
  },
);

test("a stand-in for a password is an ordinary word, and stays", () => {
  const env = {
    POSTGRES_PASSWORD: "postgres",
    DB_PASSWORD: "test",
    ADMIN_PASSWORD: "password",
    APP_PASSWORD: "secret",
    FIRST_PASS: "gpt-4o-mini",
    DATABASE_URL: "postgres://postgres:postgres@localhost/test",
  };
  expect(environmentSecrets(env)).toEqual([]);
});

test.each([
  [`[default]\naws_secret_access_key = ${AWS}\nregion = eu-west-1`, AWS],
  ["db:\n  password: Vq7mKx2L!\n  port: 5432", "Vq7mKx2L!"],
  [`export GITLAB_TOKEN="${TOKEN}"`, TOKEN],
  [`curl -H "Authorization: Bearer ${TOKEN}" localhost`, TOKEN],
  ["{'user': 'ann', 'password': 'Vq7mKx2L'}", "Vq7mKx2L"],
  ["Connected to mysql://app:Vq7mKx2L@db/shop.", "Vq7mKx2L"],
])("a credential in a tool's text is hidden: %s", async (text, secret) => {
  const app = agent("Read it", { read: () => text });
  const { dir, replay } = await record(app, { script: inTurn([calls("read")], "Done") });
  expectHidden(dir, secret);
  expect(await replay()).toEqual({ text: "Done", results: [text.replace(secret, "[redacted]")] });
});

test.each([
  ["Make an account", false],
  ["Make an account", true],
  ["Log in with the password Tr0ub4dor&3.", false],
])("a password in the model's own tool call is hidden: %s, streamed: %s", async (question, stream) => {
  const app = agent(question, { login: () => "Welcome" }, { stream });
  const script = inTurn([calls("login", { user: "ann", password: "Tr0ub4dor&3" })], "Done");
  const { dir, live, replay } = await record(app, { script });
  expectHidden(dir, "Tr0ub4dor&3");
  expect(await replay()).toEqual(live);
});

test("a password that the model took from an unmarked place in the prompt still replays", async () => {
  const app = agent("Log in as ann / Tr0ub4dor&3", { login: () => "Welcome" });
  const script = inTurn([calls("login", { password: "Tr0ub4dor&3" })], "Done");
  const { live, replay } = await record(app, { script });
  expect(await replay()).toEqual(live);
});

const scrubbed = (path, body) => {
  const request = { method: "POST", path, body };
  return new Secrets({}, []).request(request, dialectOf(request)).body;
};

test.each([
  { auth: { type: "static_bearer", token: "short" } },
  { auth: { refresh: { token_endpoint_auth: { client_secret: "short" } } } },
  { resources: [{ type: "github_repository", authorization_token: TOKEN }] },
  {
    tools: [{ type: "mcp_server", headers: { Authorization: `Bearer ${TOKEN}`, "X-Acme-Key": `${TOKEN}2` } }],
  },
  { environment: { env: { STRIPE_KEY: TOKEN, DB_PASSWORD: "shortbread" } } },
  { variables: [{ name: "API_TOKEN", value: TOKEN }] },
])("a credential is hidden on a route that nothing is known of: %j", (body) => {
  expect(JSON.stringify(scrubbed("/v1/novel", body))).not.toMatch(new RegExp(`${TOKEN}|short`));
});

test("a schema, a message and code that speak of passwords stay as they are", () => {
  const password = { type: "string", description: "At least 8 characters", format: "password" };
  const body = {
    tools: [{ parameters: { properties: { password, api_key: password }, required: ["password"] } }],
    input: [
      '{"password":"is too short","secret":"confidential","next_page_token":"x7Kq2mZp9Lw4Rt8Vb3Nc"}',
      "password: string; const apiKey = getApiKeyFromEnv2(); password = form.password1; max_tokens=100000",
      'api_key="your-api-key-here", password: required, PASSWORD=$DB_PASSWORD',
    ],
  };
  expect(scrubbed("/v1/responses", body)).toEqual(body);
});

test("a token that one run was issued is hidden in the next, which replays with what a replay hands out", async () => {
  const app = async (started) => {
    const { token } = await callTool(inSession(started, "hooks"), "login", {}, () => ({ token: TOKEN }));
    return asking(`Fetch with ${token}`)(inSession(started, "test"));
  };
  const { dir, replay } = await record(app, { script: () => "Done" });
  expectHidden(dir, TOKEN);
  expect(await replay()).toBe("Done");
});

test("a test replays alone and in any order, whichever run learned its secret", async () => {
  const teach = (started) =>
    callTool(inSession(started, "a"), "login", { password: "Vq7mKx2L!" }, () => "ok");
  const use = (started) => asking("Try Vq7mKx2L! now")(inSession(started, "b"));
  const inOrder = async (started) => (await teach(started)) && use(started);
  const taught = await record(inOrder, { script: repeat });
  expectHidden(taught.dir, "Vq7mKx2L!");
  expect(await taught.replay(use)).toBe(taught.live);

  const untaught = await record(async (started) => [await use(started), await teach(started)], {
    script: repeat,
  });
  expect(await untaught.replay(inOrder)).toBe(untaught.live[0]);
});

test("a key that a test sets after its run has opened is hidden, and is not forwarded", async () => {
  const app = (started) =>
    withScope({ proxy: started.url.replace(/\/v1$/, "") }, () => {
      vi.stubEnv("ACME_API_KEY", TOKEN);
      return asking(`Use ${TOKEN}`)(started);
    });
  const { dir, live, replay, requests } = await record(app, { script: repeat });
  expectHidden(dir, TOKEN);
  expect(JSON.stringify(requests[0].headers)).not.toContain(TOKEN);
  vi.unstubAllEnvs();
  expect(await replay(asking(`Use ${TOKEN}`))).toBe(live);
});

test.each([false, true])(
  "a secret that is a JSON number is hidden, and comes back as one; streamed: %s",
  async (stream) => {
    const app = agent("Unlock with 48213377", { unlock: ({ pin }) => ({ used: pin }) }, { stream });
    const script = inTurn([calls("unlock", { pin: 48213377 })], "Done");
    const { dir, replay } = await record(app, { script, secrets: ["48213377"] });
    expectHidden(dir, "48213377");
    expect(await replay()).toEqual({ text: "Done", results: [{ used: 48213377 }] });
  },
);

test("a secret number that only a reply gave leaves JSON that parses", async () => {
  const app = agent("Unlock", { unlock: ({ pin }) => ({ used: pin }) });
  const script = inTurn([calls("unlock", { pin: 48213377 })], "Done");
  const { dir, replay } = await record(app, { script, secrets: ["48213377"] });
  expectHidden(dir, "48213377");
  expect((await replay()).text).toBe("Done");
});

test.each([ENVIRONMENT, {}])(
  "what release 0.2 recorded with a value that is now hidden still matches: %j",
  async (env) => {
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    const dir = temporaryDir();
    cpSync(join(repository, "test/fixtures/hidden-later/recordings"), dir, { recursive: true });
    const { url } = await proxy({ dir, secrets: SECRETS });
    expect(await sendCases(url)).toEqual(CASES.map((_, index) => `case_${index}`));
  },
);

test("the viewer hides a secret as soon as the config names it, in rows and in a leaderboard's notes", async () => {
  const { dir } = await record(asking("Ship to acme-north"), { script: repeat });
  const root = temporaryDir();
  writeFiles(root, { "respool.config.mjs": "export default { secrets: [] };" });
  const viewer = await startViewer(await resolveSettings({ dir }, { root }), 0, join(root, "results"));
  onTestFinished(viewer.close);
  const shown = async (route) => (await fetch(viewer.url.replace(/ui$/, `viewer/${route}`))).text();
  const models = [];
  writeFiles(root, {
    [`results/one/${LEADERBOARD_FILE}`]: JSON.stringify({
      name: "one",
      models,
      notes: ["Refused acme-north"],
    }),
  });
  const routes = ["rows?session=default", "leaderboard?evaluation=one"];
  for (const route of routes) expect(await shown(route)).toContain("acme-north");

  writeFiles(root, { "respool.config.mjs": "export default { secrets: [/acme-\\w+/] };" });
  for (const route of routes) {
    expect(await shown(route)).toContain("[redacted]");
    expect(await shown(route)).not.toContain("acme-north");
  }
});
