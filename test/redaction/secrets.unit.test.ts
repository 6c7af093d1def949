import { afterEach, expect, test, vi } from "vitest";
import { toolData } from "../../src/dialects/generic/index.ts";
import { responses } from "../../src/dialects/responses/index.ts";
import { web } from "../../src/dialects/web/index.ts";
import { environmentSecrets } from "../../src/redaction/environment-secrets.ts";
import { Secrets } from "../../src/redaction/secrets.ts";
import { agent, asking, callTool, inTurn, MISS, record } from "../support/cycle.ts";
import { calls, frameOf, reasons, responseFor, says } from "../support/replies.ts";
import { API_KEY, everythingIn } from "../support/setting.ts";
import { sendFrames, sendJson } from "../support/upstream.ts";

afterEach(() => vi.unstubAllEnvs());

const RUN = "Zq81".repeat(10);
const PLAIN = "correct-horse-battery-staple";
const repeat = ({ body }) => `You said ${body.input}`;
const redact = (value, rules = {}, known = []) => new Secrets(rules, known).json(value, responses);

// Put together here, so that no scanner takes this file for a leak.
const PREFIXES =
  "sk- sk-proj- sk-ant- gsk_ xai- hf_ npm_ ek_ ghp_ gho_ ghu_ ghs_ ghr_ fw_ whsec_ sk_live_ rk_test_ github_pat_ glpat- xoxb- xoxp-";
const KEYS = [
  ...PREFIXES.split(" ").map((prefix) => prefix + RUN),
  ...[
    "AQ.",
    "ya29.",
    "ya29.c.",
    "GOCSPX-",
    "pplx-",
    "r8_",
    "csk-",
    "pcsk_",
    "lsv2_pt_",
    "tvly-",
    "nvapi-",
    "bedrock-api-key-",
  ].map((prefix) => prefix + RUN),
  `whsec_Zq81+/${RUN}=`,
  `ABSK${RUN}+/${RUN}==`,
  `bedrock-api-key-Y+${RUN}`,
  `${RUN}${RUN.slice(0, 12)}JQQJ99${RUN.slice(0, 26)}`,
  ...["AKIA", "ASIA"].map((prefix) => prefix + "Q7".repeat(8)),
  `AIza${RUN.slice(0, 35)}`,
  `eyJ${RUN}.eyJ${RUN}.${RUN}`,
  ["BEGIN", "END"].map((word) => `-----${word} RSA PRIVATE KEY-----`).join(`\n${RUN}\n`),
];

test("well-known keys are redacted in text, in URLs, in JSON inside strings and as object keys", () => {
  const places = (key) => [
    `Use ${key}.`,
    `?auth=Bearer%20${key}`,
    JSON.stringify({ log: JSON.stringify(`first\n${key}`) }),
    { [key]: 1 },
  ];
  for (const key of KEYS) expect(redact(places(key))).toEqual(places("[redacted]"));
  expect(redact(`{"key":"\\u0073k-${RUN}"}`)).toBe('{"key":"[redacted]"}');
});

test("text that only resembles a key stays", () => {
  const texts = [
    `task-${RUN}`,
    "sk-learn-RandomForestClassifier",
    "https://shop.test/?sig=REDACTED&sp=r",
    "https://news.test/gsk-boosts-its-outlook-for-the-year",
    "sk-hynix-reports-record-profit",
  ];
  expect(redact(texts)).toEqual(texts);
});

test("a known value is found when escaped, percent-encoded or overlapping another", () => {
  const value = 'p@ss/wörd "16 long"';
  const texts = [
    JSON.stringify([value]).replace("ö", "\\u00f6"),
    encodeURIComponent(value),
    `${value} and-a-tail-of-16`,
  ];
  expect(redact(texts, {}, [value, 'long" and-a-tail-of-16'])).toEqual([
    '["[redacted]"]',
    "[redacted]",
    "[redacted]",
  ]);
});

test("redacting twice changes nothing more", () => {
  const rules = { secrets: [/(?<=pin )\S{4}/] };
  expect(redact(redact("pin 1234", rules), rules)).toBe("pin [redacted]");
});

test("two secret keys of one object keep both entries", () => {
  expect(Object.values(redact({ [KEYS[0]]: 1, [KEYS[1]]: 2 }))).toEqual([1, 2]);
});

test("a token that looks like base64 is no media", () => {
  const token = "ab12".repeat(16);
  expect(redact({ result: token, data: token }, {}, [token])).toEqual({
    result: "[redacted]",
    data: "[redacted]",
  });
});

test("environment values count by name, from 16 characters, and paths do not", () => {
  const secret = ["ACME_API_KEY", "GH_TOKEN", "PGPASSWORD", "CLIENTSECRET", "MYSQL_PWD", "API_KEY_2"];
  const harmless = ["TOKENIZER", "KEYBOARD", "API_KEY_FILE", "PWD", "OLDPWD", "AUTHOR"];
  const env = Object.fromEntries([...secret, ...harmless].map((name) => [name, `value of ${name} here`]));
  const others = {
    OPENAI_API_KEY: "test",
    GOOGLE_APPLICATION_CREDENTIALS: "/home/ann/account.json",
    DATABASE_URL: `postgres://app:${PLAIN}@db/app`,
  };
  expect(environmentSecrets({ ...env, ...others })).toEqual([...secret.map((name) => env[name]), PLAIN]);
});

test.for([
  ["a key shape", API_KEY.replaceAll("3", "7"), {}],
  ["an environment value", PLAIN, {}],
  ["the user's pattern", "acme-key-41", { secrets: [/acme-key-\w+/, undefined, ""] }],
  ["the user's value", "hunter2", { secrets: ["hunter2"] }],
])("%s reaches the upstream and the app, but no file or file name", async ([, secret, rules]) => {
  vi.stubEnv("ACME_TOKEN", PLAIN);
  const app = async ({ openai }) => {
    let text = "";
    for await (const event of await openai.responses.create({ model: "gpt-5", input: secret, stream: true }))
      text += event.delta ?? "";
    return text;
  };
  const { dir, live, replay } = await record(app, { script: repeat, ...rules });

  expect(live).toBe(`You said ${secret}`);
  expect(everythingIn(dir).toLowerCase()).not.toContain(secret.toLowerCase());
  expect(everythingIn(dir)).not.toContain("ACME_TOKEN");
  expect(await replay()).toBe(live);
});

test("the request's own credential is redacted, and replay hits with another key or none", async () => {
  const app =
    (headers) =>
    async ({ post }) =>
      (await (await post({ input: "Hi" }, { headers })).json()).output[0].content[0].text;
  const script = ({ headers }) => `Got ${headers.authorization}`;
  const { dir, replay } = await record(app({ authorization: `Bearer ${PLAIN}` }), { script });

  expect(everythingIn(dir)).not.toContain(PLAIN);
  expect(await replay(app({ authorization: `Bearer ${API_KEY}` }))).toBe("Got Bearer [redacted]");
  expect(await replay(app({}))).toBe("Got Bearer [redacted]");
});

test("the key `test` is not redacted from prose", async () => {
  const app = async ({ post }) =>
    (await post({ input: "a test" }, { headers: { authorization: "Bearer test" } })).text();
  const { live, replay } = await record(app, { script: repeat });
  expect(await replay()).toBe(live);
});

test("an MCP tool's credentials stay out of files, and replay hits without them", async () => {
  const app = (authorization, key) =>
    asking("Hi", {
      tools: [
        {
          type: "mcp",
          server_label: "crm",
          authorization,
          headers: { "X-Api-Key": key, Accept: "application/json" },
        },
      ],
    });
  const { dir, replay, requests } = await record(app(PLAIN, `${RUN}!`));

  expect(requests[0].body.tools[0].authorization).toBe(PLAIN);
  expect(everythingIn(dir)).not.toMatch(new RegExp(`${PLAIN}|${RUN}`));
  expect(everythingIn(dir)).toContain('"content-type": "application/json"');
  expect(await replay(app("other", "other"))).toBe("Answer 1");
  expect(await replay(app())).toBe("Answer 1");
});

test("a container's domain secrets are credentials, and a schema's `authorization` is not", async () => {
  const tools = (value) => [
    { type: "shell", environment: { network_policy: { domain_secrets: [{ name: "KEY", value }] } } },
    { type: "function", parameters: { properties: { authorization: { description: "Who signed" } } } },
  ];
  const { body } = new Secrets({}, []).request(
    { path: "/v1/responses", body: { tools: tools("short") } },
    responses,
  );
  expect(body.tools).toEqual(tools("[redacted]"));
});

test("key-like text in encrypted_content is intact, a key in a tool result is gone, and replay hits", async () => {
  const blob = `gAAAA-${KEYS[0]}-AAAA`;
  const script = inTurn([reasons("Hm", blob), calls("read_env")], "Done");
  const app = agent("Read it", { read_env: () => ({ text: `KEY=${KEYS[1]}\n` }) }, { stream: true });
  const { dir, requests, replay } = await record(app, { script });

  expect(JSON.stringify(requests[1].body)).toContain(KEYS[1]);
  expect(everythingIn(dir)).toContain(`"encrypted_content": "${blob}"`);
  expect(everythingIn(dir)).not.toContain(KEYS[1]);
  expect(await replay()).toEqual({ text: "Done", results: [{ text: "KEY=[redacted]\n" }] });
});

test("base64 media is never touched, whatever pattern it holds", async () => {
  const media = `${RUN}/acme1234+${RUN}==`;
  const url = `data:image/png;base64,${media}`;
  const input = [
    { role: "user", content: [{ image_url: url }, { file_data: media }, { text: `![](${url})` }] },
  ];
  const script = ({ response }) =>
    sendFrames(
      response,
      [
        { type: "response.audio.delta", delta: media },
        { type: "response.image_generation_call.partial_image", partial_image_b64: media },
        {
          type: "response.completed",
          response: { output: [{ type: "image_generation_call", result: media }] },
        },
      ].map(frameOf),
    );
  const app = async ({ post }) => (await post({ input, stream: true })).text();
  const { dir, live, replay } = await record(app, { script, secrets: [/acme\d+/] });

  expect(everythingIn(dir)).not.toContain("[redacted]");
  expect(await replay()).toBe(live);
});

test("log probabilities do not spell out a redacted secret", async () => {
  const message = says(API_KEY);
  message.content[0].logprobs = API_KEY.match(/.{4}/g).map((token) => ({ token, logprob: 0 }));
  const script = ({ response, body }) =>
    sendJson(response, { ...responseFor(body, [message]), metadata: { [API_KEY]: "x" } });
  const { dir } = await record(asking("Hi"), { script });
  expect(everythingIn(dir)).not.toContain("T3st");
});

test("a secret in a tool's arguments or a query stays out of files", async () => {
  const app = async (proxy) => {
    await callTool(proxy, "login", { key: KEYS[0] }, () => "ok");
    return (await proxy.post({}, { path: `/responses?note=${KEYS[0]}&api-key=${PLAIN}` })).status;
  };
  const { dir, replay } = await record(app);

  expect(everythingIn(dir)).not.toMatch(new RegExp(`${PLAIN}|${RUN}`, "i"));
  expect(await replay()).toBe(200);
});

test("a secret in a prompt needs a stand-in of the same kind, and the miss says so without showing one", async () => {
  const { replay } = await record(asking(`Use ${KEYS[0]}`));

  expect(await replay(asking(`Use ${KEYS[1]}`))).toBe("Answer 1");
  expect(await replay(asking("Use undefined"))).toContain("stand-in of the same kind");
  const miss = await replay(async (proxy) => [await asking(`Try ${KEYS[1]}`)(proxy), ...proxy.logs].join());
  expect(miss).toMatch(MISS);
  expect(miss).not.toContain(RUN);
});

test("a key straight after a colour code or an escape is redacted", () => {
  const codes = [
    "\x1b[32m",
    "\x1b[1;38;5;2m",
    "\x1b[m\x1b[K",
    "\x1b[2J",
    "\\033[1m",
    "\\u001b[0m",
    "\\x20",
    "%3d",
  ];
  const texts = (key) => codes.map((code) => `Out: ${code}${key}`);
  for (const key of KEYS) expect(redact(texts(key))).toEqual(texts("[redacted]"));
});

test("a URL's password or key is redacted though no variable holds it, and what says what to fetch stays", () => {
  const urls = (value) => [
    `postgres://app:${value}@db/app`,
    `redis://:${value}@cache`,
    `See https://mcp.test/mcp?api_key=${value}.`,
    `https://mcp.test/?a=1&amp;accessToken=${value}&b=2`,
  ];
  for (const value of [RUN, "aB3%2FdE6%2BgH9jK2mN5pQ8%3D"])
    expect(redact(urls(value))).toEqual(urls("[redacted]"));
  const harmless = [...urls("YOUR_VALUE_GOES_HERE"), `https://a.test/?page_token=${RUN}&key=${RUN}`];
  expect(redact(harmless)).toEqual(harmless);
});

test("a password with a quote is found in JSON that is nested amid prose, and in a form", () => {
  const password = 'p@ss"W0rd #2026\\Xy&zK9';
  const texts = (p) => [`Got ${JSON.stringify({ a: JSON.stringify({ p }) })}`];
  expect(redact(texts(password), {}, [password])).toEqual(texts("[redacted]"));
  expect(redact(`${new URLSearchParams({ password })}`, {}, [password])).toBe("password=[redacted]");
});

test("check finds no secret in a pageToken that is redacted already", () => {
  const request = { method: "GET", upstream: "https://a.test", path: "/", query: `pageToken=${RUN}` };
  const stored = new Secrets({}, [RUN]).request(request, web);
  expect(stored.query).toBe("pageToken=[redacted]");
  expect(new Secrets({}, []).request(stored, web)).toEqual(stored);
});

test.for([
  ["Tr0ub4dor", "[redacted]"],
  ["required", "required"],
  ["12345678", "12345678"],
])(
  "a short nested password in a tool's arguments is hidden, unless other texts have it too: %s",
  ([password, kept]) => {
    const secrets = new Secrets({}, []);
    const request = { method: "TOOL", path: "connect", body: { db: [{ password }] } };
    expect(secrets.request(request, toolData).body).toEqual({ db: [{ password: kept }] });
    expect(secrets.json({ text: `Used ${password}` }, toolData)).toEqual({ text: `Used ${kept}` });
  },
);

test.for(["\x1b", "\\u001b", "\\x1b"])("a key that colour codes split is hidden: %j", (start) => {
  const [on, off] = [`${start}[01;31m${start}[K`, `${start}[m${start}[K`];
  expect(redact(`a ${on}ghp_${off}${RUN} b`)).toBe(`a ${on}[redacted] b`);
  expect(redact(PLAIN.replace("battery", `${on}battery${off}`), {}, [PLAIN])).toBe("[redacted]");
});
