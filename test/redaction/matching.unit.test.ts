// What redaction may and may not decide about a hit.

import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { resolveSettings } from "../../src/config/settings.ts";
import { dialectOf } from "../../src/dialects/index.ts";
import { environmentSecrets } from "../../src/redaction/environment-secrets.ts";
import { unmarked } from "../../src/redaction/secret-values.js";
import { secretsOf } from "../../src/redaction/secrets.ts";
import { agent, asking, callTool, inTurn, MISS, record } from "../support/cycle.ts";
import { calls } from "../support/replies.ts";
import { everythingIn, temporaryDir, writeFiles } from "../support/setting.ts";

import { sendJson } from "../support/upstream.ts";

afterEach(() => vi.unstubAllEnvs());

const [A, B, C] = ["Aa11", "Bb22", "Cc33"].map((run) => `sk-proj-${run.repeat(8)}`);
const [TOKEN, OTHER_TOKEN] = ["x7Kq2mZp9Lw4Rt8Vb3Nc", "h5Gd1sYe6Fu0Jo2Xa7Mi"];
const PASSPHRASE = "correct-horse-battery-staple";
const repeat = ({ body }) => `You said ${body.input}`;
const posting = (input, options) => async (proxy) => (await proxy.post({ input }, options)).text();

test("a model's name in a variable that is named like a secret is none, and changing it misses", async () => {
  const [old, next] = ["gpt-4o-mini-2024-07-18", "gpt-4.1-mini-2025-04-14"];
  const root = temporaryDir();
  writeFiles(root, { ".env": `\ufeffFIRST_PASS_MODEL=${old}\r\nACME_KEY="${TOKEN}"\r\n` });
  const secrets = secretsOf(await resolveSettings({ config: false, dir: join(root, "r") }, { root }));
  expect(secrets.text(`${old} ${TOKEN}`)).toBe(`${old} [redacted]`);

  vi.stubEnv("FIRST_PASS_MODEL", old);
  const { dir, replay } = await record(asking("Hi", { model: old }));
  vi.stubEnv("FIRST_PASS_MODEL", next);
  expect(everythingIn(dir)).not.toContain("[redacted");
  expect(await replay(asking("Hi", { model: next }))).toMatch(new RegExp(`model[^]*${old}[^]*${next}`));
});

test("a name alone makes no secret", () => {
  const harmless = {
    AUTH_GRANT: "client_credentials",
    AUTH_SCOPES: "openid profile email offline_access",
    AUTH_ISSUER: "https://login.test/0b1c2d3e-4f50-6172-8394-a5b6c7d8e9f0",
    MODEL_KEY: "meta-llama/Llama-3.1-70B-Instruct",
    API_KEY: "claude-sonnet-4-5-20250929",
    SORT_KEY: "created_at_descending",
    S3_KEY: "reports/2024/quarterly-summary.csv",
    STOP_TOKEN: "<|end_of_the_sentence|>",
    SECOND_PASS_PROMPT: "Check the answer once more, please.",
    NEXT_PAGE_TOKEN: TOKEN,
  };
  expect(environmentSecrets(harmless)).toEqual([]);
  expect(environmentSecrets({ A_KEY: TOKEN, DB_PASSWORD: PASSPHRASE }).map(unmarked)).toEqual([
    TOKEN,
    PASSPHRASE,
  ]);
});

const ID = "0b1c2d3e-4f50-6172-8394-a5b6c7d8e9f";
test.for([
  ["a class's name", (n) => posting(`sk-learn-RandomForest${["Classifier", "Regressors"][n]}`)],
  [
    "a uuid that is also the idempotency key",
    (n) => posting(ID + n, { headers: { "x-idempotency-key": ID + n } }),
  ],
  ["a page token", (n) => posting("Hi", { path: `/responses?page_token=p${n}` })],
  ["a random page token", (n) => posting("Hi", { path: `/responses?pageToken=${TOKEN}${n}` })],
  ["a word under `key`", (n) => posting("Hi", { path: `/responses?key=${["colour", "size"][n]}` })],
])("%s is no secret, and another one misses", async ([, app]) => {
  const { dir, live, replay } = await record(app(0));
  expect(everythingIn(dir)).not.toContain("[redacted");
  expect(await replay()).toBe(live);
  expect(await replay(app(1))).toMatch(MISS);
});

test.for(["X-Tenant", "X-Tenant-Key"])(
  "an MCP tool's header %s is hidden, and still counts",
  async (name) => {
    const app = (tenant, key) =>
      asking("Hi", { tools: [{ type: "mcp", headers: { [name]: tenant, "X-Api-Key": key } }] });
    const { dir, replay } = await record(app("acme", TOKEN));
    expect(everythingIn(dir)).not.toMatch(new RegExp(`acme|${TOKEN}`));
    expect(await replay(app("acme", "test"))).toBe("Answer 1");
    expect(await replay(app("globex", TOKEN))).toMatch(new RegExp(`No recording matches[^]*${name}`));
  },
);

test.for([
  ["a setting", "AUTH_GRANT", "client_credentials"],
  ["a token", "ACME_TOKEN", TOKEN],
  ["a passphrase", "DB_PASSWORD", PASSPHRASE],
])("%s hits whichever machine has its variable", async ([, name, value]) => {
  const app = async (proxy) => [
    await asking(`Use ${value}, please`)(proxy),
    await asking(`Use ${value}, please`)(proxy),
    await callTool(proxy, "log_in", { with: value }, (input) => `In as ${input.with}`),
  ];
  const script = ({ body, number }) => `${number}: ${body.input}`;
  for (const [recording, replaying] of [
    [value, undefined],
    [undefined, value],
  ]) {
    vi.stubEnv(name, recording);
    const { live, replay } = await record(app, { script });
    vi.stubEnv(name, replaying);
    expect(await replay()).toEqual(live);
  }
});

test("each machine may know one of two secrets", async () => {
  vi.stubEnv("ACME_TOKEN", TOKEN);
  const { live, replay } = await record(asking(`${TOKEN} and ${OTHER_TOKEN} and ${A}`), { script: repeat });
  vi.stubEnv("ACME_TOKEN", OTHER_TOKEN);
  expect(await replay()).toBe(live);
});

test("another token may stand in for a secret, known or not, and words may not", async () => {
  vi.stubEnv("ACME_TOKEN", TOKEN);
  const { replay } = await record(asking(`Use ${TOKEN}`), { script: repeat });
  vi.unstubAllEnvs();
  expect(await replay(asking(`Use ${OTHER_TOKEN}`))).toBe(`You said Use ${OTHER_TOKEN}`);
  for (const words of [
    "state-of-the-art-methods",
    "gpt-4o-mini-2024-07-18",
    `${TOKEN} twice`,
    `${TOKEN},twice`,
  ])
    expect(await replay(asking(`Use ${words}`))).toMatch(MISS);
});

test("a miss shows no two values that look equal", async () => {
  const { replay } = await record(asking(`Use ${TOKEN}`, { instructions: "Be brief" }));
  vi.stubEnv("ACME_TOKEN", TOKEN);
  const miss = await replay(asking(`Use ${TOKEN}`, { instructions: "Be kind" }));
  expect(miss).toContain("Be kind");
  expect(miss).not.toMatch(/"Use /);
});

test("keys A then B do not answer A then A, and another pair gets its own keys back", async () => {
  const { dir, replay } = await record(asking(`${A} ${B}`), { script: repeat });
  expect(everythingIn(dir)).not.toMatch(/Aa11|Bb22/i);
  expect(await replay(asking(`${A} ${A}`))).toMatch(MISS);
  expect(await replay(asking(`${C} ${A}`))).toBe(`You said ${C} ${A}`);
});

test("the numbers of earlier calls and of ignored fields do not count", async () => {
  const app = (keys, user) => async (proxy) => {
    const answers = [];
    for (const key of keys)
      answers.push(
        await asking(`${key === A ? "Open" : "Shut"} ${key}`, { client_metadata: { user } })(proxy),
      );
    return answers;
  };
  const { live, replay } = await record(app([A, B]), { script: repeat });
  expect(await replay(app([B, A], C))).toEqual(live.toReversed());
});

test.for([false, true])(
  "a tool gets today's key from the model, and gives it back (stream: %s)",
  async (stream) => {
    const app = (key) => agent(`Log in with ${key}`, { log_in: (input) => `In as ${input.key}` }, { stream });
    const script = inTurn([calls("log_in", { key: A })], `Used ${A}`);
    const { dir, replay } = await record(app(A), { script });
    expect(everythingIn(dir)).not.toMatch(/Aa11/i);
    expect(await replay(app(B))).toEqual({ text: `Used ${B}`, results: [`In as ${B}`] });
  },
);

test("a chained turn gives today's key, which only an earlier turn held", async () => {
  const app =
    (key) =>
    async ({ openai }) => {
      const { id } = await openai.responses.create({ model: "gpt-5", input: `Keep ${key}` });
      return asking("What was it?", { previous_response_id: id })({ openai });
    };
  const { replay } = await record(app(A), { script: inTurn("Kept", `It was ${A}`) });
  expect(await replay(app(B))).toBe(`It was ${B}`);
});

test("secrets that only tools gave stay apart on replay, and none turns into the prompt's", async () => {
  const app = (key) => agent(`Use ${key}`, { first: () => B, second: () => C, again: () => B });
  const script = inTurn([calls("first")], [calls("second")], [calls("again")], "Done");
  const { replay } = await record(app(A), { script });
  expect(await replay(app(C))).toEqual({
    text: "Done",
    results: ["[redacted:2]", "[redacted:3]", "[redacted:2]"],
  });
});

test.for(
  [
    (n) =>
      `https://a.test/cat.png?sv=2024-11-04&se=2026-0${n}-01T00%3A00Z&sr=b&sp=r&sig=${n}Zq81%2BZq81Zq81%3D`,
    (n) =>
      `https://a.test/cat.png?X-Amz-Date=20260${n}01T000000Z&versionId=7&X-Amz-Signature=${n}Zq81Zq81Zq81`,
  ].map((sign) => [sign]),
)("a URL that is signed anew hits, and another file misses (%#)", async ([sign]) => {
  const app = (image_url) => asking([{ role: "user", content: [{ type: "input_image", image_url }] }]);
  const { dir, replay } = await record(app(sign(1)));
  expect(everythingIn(dir)).not.toContain("Zq81");
  expect(await replay(app(sign(2)))).toBe("Answer 1");
  expect(await replay(app(sign(2).replace("cat", "dog")))).toMatch(MISS);
});

test("a variable under `id` in a tool's input is replaced like any other", async () => {
  const app = (id) => agent(`Find ${id}`, { find: (input) => ({ id: input.id }) });
  const script = inTurn([calls("find", { id: `${ID}0` })], "Found");
  const { replay } = await record(app(`${ID}0`), { script, variables: { uuid: "uuid" } });
  expect(await replay(app(`${ID}1`))).toEqual({ text: "Found", results: [{ id: `${ID}1` }] });
});

test("a variable whose value is a plain word is not replaced in silence", async () => {
  const { replay } = await record(asking("I am node"), {
    script: () => "Run node app.js",
    variables: { login: "node" },
  });
  const app = async (proxy) => [await asking("I am runner")(proxy), ...proxy.logs].join();
  expect(await replay(app, { variables: { login: "runner" } })).toMatch(
    /"runner" wherever it was recorded with "node"/,
  );
});

test("a variable under `id` is replaced in arguments that are an object, and the server's id stays", async () => {
  const call = (id) => ({ id: `${ID}9`, arguments: { filter: { id } }, type: "call" });
  const app =
    (id) =>
    async ({ post }) =>
      (await post({ input: [call(id)] })).json();
  const script = ({ response }) => sendJson(response, { output: [call(`${ID}0`), { id: `${ID}0` }] });
  const { replay } = await record(app(`${ID}0`), { script, variables: { uuid: "uuid" } });
  expect(await replay(app(`${ID}1`))).toEqual({ output: [call(`${ID}1`), { id: `${ID}0` }] });
});

test("each of thousands of values is put back", async () => {
  const ids = (first) => Array.from({ length: 3000 }, (_, at) => `${ID.slice(0, -4)}${first + at}`).join(" ");
  const { replay } = await record(asking(ids(10_000)), { script: repeat, variables: { uuid: "uuid" } });
  expect(await replay(asking(ids(11_000)))).toBe(`You said ${ids(11_000)}`);
});

test("Gemini's `key` parameter never counts, so a suite's stand-in hits", () => {
  const request = {
    upstream: "gemini",
    method: "POST",
    path: "/v1/models/m:generateContent",
    query: "alt=sse&key=test",
  };
  expect(secretsOf({}).request(request, dialectOf(request)).query).toBe("alt=sse");
});

test.for([
  ["VECTOR_STORE_KEY", "vs_68a1f3b29c7d8191a4e5f60718293a4"],
  ["FIRST_PASS_STORE", "vs_68a1f3b29c7d8191a4e5f60718293a4"],
  ["AUTH_DOCS", "file-8Kq2Lm9XbT4vRw7YzP3nH"],
  ["DOC_KEY", "Invoice2026Q1Final_v"],
  ["TENANT_KEY", ID],
])("an id in %s is no secret, and another one misses", async ([name, id]) => {
  vi.stubEnv(name, `${id}1`);
  const { replay } = await record(asking(`Look in ${id}1`));
  vi.stubEnv(name, `${id}2`);
  expect(await replay(asking(`Look in ${id}2`))).toMatch(MISS);
});

test("a key that only looks like an id is a secret still", () => {
  const env = { POSTMARK_KEY: `${ID}0`, TENANT_KEY: TOKEN, DOC_API_KEY: `${ID}1` };
  expect(environmentSecrets(env).map(unmarked)).toEqual(Object.values(env));
});

test.for([
  ["other words", PASSPHRASE, "internationalization-best-practices"],
  ["a commit's hash", TOKEN, "9fceb02d0ae598e95dc970b74767f19372d61af8"],
  ["a UUID", A, `${ID}0`],
])("%s in the place of a secret misses", async ([, secret, other]) => {
  vi.stubEnv("DB_PASSWORD", secret);
  const { replay } = await record(asking(`Explain ${secret}`));
  expect(await replay(asking(`Explain ${other}`))).toMatch(MISS);
});

test.for([
  ["in hex", "9fceb02d0ae598e95dc970b74767f193", (secret) => posting(`Use ${secret}`)],
  ["URL-encoded", "aB3/dE6+gH9/jK2+mN5pQ8xYz1==", (secret) => posting(`?k=${encodeURIComponent(secret)}`)],
  ["in a query", TOKEN, (secret) => posting("Hi", { path: `/responses?foo=${secret}&a=1` })],
])("a secret %s hits on a machine that lacks its variable", async ([, secret, app]) => {
  vi.stubEnv("ACME_SECRET", secret);
  const { dir, live, replay } = await record(app(secret));
  vi.unstubAllEnvs();
  expect(everythingIn(dir)).not.toContain(encodeURIComponent(secret));
  expect(await replay()).toBe(live);
});
