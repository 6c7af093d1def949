import { expect, test } from "vitest";
import { everythingIn, proxy, temporaryDir, upstream } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";

const model = "gpt-5";
const CHAT = { path: "/chat/completions" };
const beta = (value) => ({ headers: { "OpenAI-Beta": value } });

/** Records one request, and returns what a strict proxy says to others: `hit`, or the miss. */
async function recorded(body, init, rules) {
  const dir = temporaryDir();
  await (await (await proxy({ dir, upstream: (await upstream()).url, ...rules })).post(body, init)).text();
  const strict = await proxy({ dir, repeat: "cycle", ...rules });
  return async (other, otherInit = init) => {
    const reply = await strict.post(other, otherInit);
    const text = await reply.text();
    return reply.headers.get("x-respool") === "replayed" ? "hit" : JSON.parse(text).error.message;
  };
}

const hi = { model, input: "Hi" };
const schemaText = (...names) =>
  `{"type":"object","properties":{${names.map((name) => `"${name}":{"type":"string"}`)}}}`;
const withSchema = (...names) =>
  `{"model":"gpt-5","input":"Hi","text":{"format":{"type":"json_schema","schema":${schemaText(...names)}}}}`;
const tool = (name, ...names) => ({ type: "function", name, parameters: JSON.parse(schemaText(...names)) });

test.each([
  ["openai-beta", beta("assistants=v1"), beta("assistants=v2")],
  ["openai-beta", beta("assistants=v1"), {}],
  ["range", { headers: { Range: "bytes=0-9" } }, { headers: { Range: "bytes=10-19" } }],
])(
  "a changed %s header is a miss that names it, although the same bytes just hit",
  async (name, before, after) => {
    const ask = await recorded(hi, before);
    for (let again = 0; again < 4; again++) expect(await ask(hi, before)).toBe("hit");
    expect(await ask(hi, after)).toContain(`header ${name}`);
  },
);

test("the order of features, the transport's own feature and other headers do not count", async () => {
  const ask = await recorded(hi, beta("a=1,b=2"));
  expect(await ask(hi, beta("b=2, a=1"))).toBe("hit");
  expect(await ask(hi, beta("a=1, b=2, responses_websockets=2026-02-06"))).toBe("hit");
  expect(await ask(hi, { headers: { "openai-beta": "a=1,b=2", "user-agent": "other" } })).toBe("hit");
});

test.each([
  [
    "properties",
    withSchema("reason", "verdict"),
    withSchema("verdict", "reason"),
    "text.format.schema.properties",
  ],
  ["numbered properties", withSchema("2", "1"), withSchema("1", "2"), "text.format.schema.properties"],
  [
    "partly numbered properties",
    withSchema("1", "why"),
    withSchema("why", "1"),
    "text.format.schema.properties",
  ],
  ["tools", { ...hi, tools: [tool("a"), tool("b")] }, { ...hi, tools: [tool("b"), tool("a")] }, "tools"],
  [
    "a tool's properties",
    { ...hi, tools: [tool("a", "x", "y")] },
    { ...hi, tools: [tool("a", "y", "x")] },
    "tools[*].parameters.properties",
  ],
])(
  "%s in another order miss, and the line that the miss gives makes them hit",
  async (_what, before, after, path) => {
    const miss = await (await recorded(before))(after);
    expect(miss).toContain("Only order differs");
    expect(miss).toContain(`unordered: ["${path}"]`);
    expect(await (await recorded(before, {}, { unordered: [path] }))(after)).toBe("hit");
  },
);

test("the order of other fields does not count, also in a property that is called properties", async () => {
  const body = (schema) => ({ ...hi, tools: [{ parameters: { properties: { properties: schema } } }] });
  const ask = await recorded(body({ type: "string", title: "T" }));
  expect(await ask(body({ title: "T", type: "string" }))).toBe("hit");
});

const [A, B] = ["9007199254740992001", "9007199254740992002"];

test.each([
  [`{"a":${A},"b":${B}}`, `{"a":${B},"b":${A}}`, `{"b":${B},"a":${A}}`],
  [`{"1":${A},"2":${B}}`, `{"2":${A},"1":${B}}`, `{"2":${B},"1":${A}}`],
  [`[${A},-${B}]`, `[${B},-${A}]`, `[ ${A}, -${B} ]`],
])("64-bit integers that swap places are a miss: %s", async (before, swapped, same) => {
  const body = (ids) => `{"model":"gpt-5","input":"Hi","ids":${ids}}`;
  const ask = await recorded(body(before));
  expect(await ask(body(swapped))).toContain("No recording matches");
  expect(await ask(body(same))).toBe("hit");
});

test("an ignored integer does not count, although one that rounds the same does", async () => {
  const body = (seed) => `{"model":"gpt-5","input":"Hi","seed":${seed},"account":${A}}`;
  expect(await (await recorded(body(A), {}, { ignore: ["seed"] }))(body(B))).toBe("hit");
});

const chat = (content, more) => ({ model, messages: [{ role: "user", content }], ...more });
const said = (content) => ({ model, input: [{ type: "message", role: "user", content }] });
const hint = { prompt_cache_breakpoint: { mode: "explicit" } };

test.each([
  ["a chat text as a part", chat("Hi"), chat([{ type: "text", text: "Hi" }]), CHAT],
  ["an input as a message", hi, said("Hi")],
  ["an input as a part", hi, said([{ type: "input_text", text: "Hi" }])],
  ["a null limit", chat("Hi", { max_tokens: null }), chat("Hi"), CHAT],
  ["a null predecessor", { ...hi, previous_response_id: null }, hi],
  ["a cache breakpoint", hi, said([{ type: "input_text", text: "Hi", ...hint }])],
  ["cache options", hi, { ...hi, prompt_cache_options: { mode: "explicit", ttl: "30m" } }],
])("another spelling hits: %s", async (_what, before, after, init) => {
  expect(await (await recorded(before, init))(after)).toBe("hit");
});

test.each([
  [
    "two parts",
    said([
      { type: "input_text", text: "H" },
      { type: "input_text", text: "i" },
    ]),
  ],
  ["a part of a type that the API refuses there", said([{ type: "text", text: "Hi" }])],
  ["a null in an unknown field", { ...hi, invented: null }],
  ["a call that only warms the cache", { ...hi, prompt_cache_options: { prewarm: true } }],
])("what only looks the same misses: %s", async (_what, after) => {
  expect(await (await recorded(hi))(after)).toContain("No recording matches");
});

test("keepHeaders stores further reply headers, but never a cookie or a credential", async () => {
  const headers = {
    "x-litellm-response-cost": "0.01",
    "x-used-tokens": "9",
    "x-litellm-api-key": "hidden-1",
    "set-cookie": "a=hidden-2",
    "openai-organization": "hidden-3",
    "x-amz-security-token": "hidden-4",
  };
  const { url } = await upstream(({ response }) => sendJson(response, { ok: true }, 200, headers));
  const replayedWith = async (keepHeaders) => {
    const dir = temporaryDir();
    await (await (await proxy({ dir, upstream: url, keepHeaders })).post(hi)).text();
    expect(everythingIn(dir)).not.toContain("hidden-");
    const reply = await (await proxy({ dir })).post(hi);
    expect(await reply.json()).toEqual({ ok: true });
    return Object.keys(headers).filter((name) => reply.headers.has(name));
  };
  expect(await replayedWith(["X-LiteLLM-*"])).toEqual(["x-litellm-response-cost"]);
  expect(await replayedWith(["*"])).toEqual(["x-litellm-response-cost", "x-used-tokens"]);
});
