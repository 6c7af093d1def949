import { readFileSync } from "node:fs";
import { join } from "node:path";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { respool } from "../../support/cli.ts";
import { interceptor, plainHost, secureHost } from "../../support/intercept.ts";
import { API_KEY, everythingIn, proxy, recordingsIn, temporaryDir, upstream } from "../../support/setting.ts";
import { sendJson } from "../../support/upstream.ts";

const SECRET = "q7Rk2Xw9Lp4Zt8Vm3Bc6Hn1D";
const ISSUED = "Jd5Fy8Gs2Nu6Ke9Wa4Cx7Tb3";

async function recorder(script, options) {
  const host = await plainHost(script);
  const settings = { dir: temporaryDir(), intercept: ["127.0.0.1"], ...options };
  const live = await interceptor({ ...settings, mode: "auto" });
  return { ...host, ...settings, live, strict: () => interceptor(settings) };
}

const outcome = async (reply) => (await reply).headers.get("x-respool");

test("a change of port, scheme, path, query, body or header is a miss", async () => {
  const { origin, port, live, strict } = await recorder();
  const init = { method: "POST", body: '{"user":"ada"}', headers: { "x-page-token": "2" } };
  await live.fetch(`${origin}/v1/embeddings?a=1`, init);
  const { fetch } = await strict();
  const changed = [
    [`${(await plainHost()).origin}/v1/embeddings?a=1`],
    [`https://127.0.0.1:${port}/v1/embeddings?a=1`],
    [`${origin}/v2/embeddings?a=1`],
    [`${origin}/v1/embeddings?a=2`],
    [`${origin}/v1/embeddings?a=1`, { body: '{"user":"bob"}' }],
    [`${origin}/v1/embeddings?a=1`, { headers: { "x-page-token": "3" } }],
    [`${origin}/v1/embeddings?a=1`, { headers: { ...init.headers, accept: "text/csv" } }],
  ];
  for (const [url, change] of changed) expect(await outcome(fetch(url, { ...init, ...change }))).toBe("miss");
  expect(await outcome(fetch(`${origin}/v1/embeddings?a=1`, init))).toBe("replayed");
});

test("a request that differs only in a header does not get the answer just replayed", async () => {
  const { origin, live, strict } = await recorder(undefined, { repeat: "cycle" });
  await live.fetch(origin, { headers: { "x-tenant": "a" } });
  const { fetch } = await strict();
  expect(await outcome(fetch(origin, { headers: { "x-tenant": "a" } }))).toBe("replayed");
  expect(await outcome(fetch(origin, { headers: { "x-tenant": "b" } }))).toBe("miss");
});

test("credentials, tracing and the client's name are no part of the key, and sanitize drops another header", async () => {
  const sanitize = (recording) => {
    delete recording.request.headers?.["x-build"];
    return recording;
  };
  const { origin, dir, live, strict } = await recorder(undefined, { sanitize });
  const names = [
    "authorization",
    "cookie",
    "x-api-key",
    "user-agent",
    "traceparent",
    "idempotency-key",
    "x-build",
  ];
  const ask = ({ fetch }, value) =>
    fetch(`${origin}/a?api_key=${value}`, { headers: names.map((name) => [name, value]) });
  await ask(live, SECRET);
  expect(everythingIn(dir)).not.toContain(SECRET);
  expect(await outcome(ask(await strict(), "test"))).toBe("replayed");
});

test("an OAuth sign-in leaves no secret in a file, and replays with other credentials", async () => {
  const { origin, dir, live, strict, requests } = await recorder(({ path, response }) => {
    if (path === "/token")
      sendJson(response, { access_token: ISSUED }, 200, { "set-cookie": `id=${ISSUED}` });
  });
  const signIn = async ({ fetch }, client_secret, password) => {
    const body = new URLSearchParams({ grant_type: "password", client_secret, password });
    const { access_token } = await (await fetch(`${origin}/token`, { method: "POST", body })).json();
    return outcome(fetch(`${origin}/me`, { headers: { authorization: `Bearer ${access_token}` } }));
  };
  await signIn(live, SECRET, "hunter2");
  expect(requests[1].headers.authorization).toBe(`Bearer ${ISSUED}`);
  expect(everythingIn(dir)).not.toMatch(new RegExp(`${SECRET}|${ISSUED}|hunter2`));
  expect(await signIn(await strict(), "other", "another")).toBe("replayed");
});

test.for(["id=1&X-Amz-Date=20300101T000000Z&X-Amz-Signature", "token"])(
  "a redirect to ?%s=<secret> replays, with its paging headers and without the secret",
  async (query) => {
    const { origin, dir, live, strict } = await recorder(({ path, response }) => {
      if (path === "/old") response.writeHead(302, { location: `/new?${query}=${SECRET}` }).end();
      else sendJson(response, ["row"], 200, { link: '</new?page=2>; rel="next"' });
    });
    await live.fetch(`${origin}/old`);
    expect(everythingIn(dir)).not.toContain(SECRET);
    const reply = await (await strict()).fetch(`${origin}/old`);
    expect([await reply.json(), reply.headers.get("link")]).toEqual([["row"], '</new?page=2>; rel="next"']);
  },
);

test("a REST field named model or usage is not taken for a model's", async () => {
  const car = { model: "Corolla", usage: { total_tokens: 9 } };
  const { origin, dir, live } = await recorder(({ response }) => sendJson(response, car));
  await live.fetch(`${origin}/cars`, { method: "POST", body: JSON.stringify(car) });
  const { summary } = JSON.parse(readFileSync(join(dir, recordingsIn(dir)[0]), "utf8"));
  expect(summary).toEqual({ asked: `POST ${origin}/cars` });
});

test("a failure of the moment is not recorded", async () => {
  const { origin, dir, live } = await recorder(({ response }) => sendJson(response, {}, 503));
  expect((await live.fetch(origin)).status).toBe(503);
  expect(recordingsIn(dir)).toEqual([]);
});

test("the host is in the file's name, in show and in a miss, and check and rekey accept the file", async () => {
  const { origin, port, dir, live, strict } = await recorder();
  await live.fetch(`${origin}/forecast`, { headers: { "x-units": "si" } });
  await live.close();
  const files = recordingsIn(dir);
  expect(files).toEqual([expect.stringContaining(join("default", `get-127-0-0-1-${port}-forecast.`))]);
  const { stdout } = await respool(["show", "--dir", dir]);
  expect(stdout).toContain(`GET ${origin}/forecast`);
  expect(stdout).not.toContain("GET /forecast");
  for (const command of ["rekey", "check"]) expect((await respool([command, "--dir", dir])).code).toBe(0);
  expect(recordingsIn(dir)).toEqual(files);
  const miss = await (
    await (await strict()).fetch(`${origin}/forecast`, { headers: { "x-units": "us" } })
  ).text();
  expect(miss).toContain(`GET ${origin}/forecast`);
  expect(miss).toContain("x-units");
}, 60_000);

test("a model client with a fixed base URL records under the key that the proxy's base URL has", async () => {
  const [{ url }, dir] = [await upstream(), temporaryDir()];
  const { fetch } = await interceptor({ dir, upstream: url, intercept: [new URL(url).host] });
  const request = { model: "m", input: "Hello", user: "ada" };
  await new OpenAI({ baseURL: url, apiKey: API_KEY, fetch }).responses.create(request);
  const { openai } = await proxy({ dir });
  expect((await openai.responses.create({ ...request, user: "bob" })).output_text).toBe("Answer 1");
});

test.for([
  ["anthropic", "/v1/messages"],
  ["gemini", "/v1beta/models/m:countTokens"],
])("what was recorded by the base URL of %s replays at a fixed one", async ([name, path]) => {
  const [{ url, origin, host }, dir] = [await plainHost(), temporaryDir()];
  const init = { method: "POST", body: '{"model":"m","messages":[]}' };
  const settings = { dir, upstreams: { [name]: origin } };
  const byBaseUrl = await proxy({ ...settings, upstream: url });
  expect(await outcome(fetch(new URL(`/u/${name}${path}`, byBaseUrl.url), init))).toBe("recorded");
  const strict = await interceptor({ ...settings, intercept: [host] });
  expect(await outcome(strict.fetch(origin + path, init))).toBe("replayed");
});

test.for(["$skiptoken", "startKey", "item_key", "project_key", "key", "token"])(
  "another value of ?%s does not get the first one's answer",
  async (name) => {
    const { origin, dir, live, strict } = await recorder(({ response }) => sendJson(response, {}));
    await live.fetch(`${origin}/e?${name}=${SECRET}`);
    await live.close();
    expect(everythingIn(dir)).not.toContain(SECRET);
    const { fetch } = await strict();
    expect(await outcome(fetch(`${origin}/e?${name}=${ISSUED}`))).toBe("miss");
    expect(await outcome(fetch(`${origin}/e?${name}=${SECRET}`))).toBe("replayed");
  },
);

test("a reply keeps the id that a parameter chose, and loses a key that it repeats", async () => {
  const { origin, dir, live, strict } = await recorder();
  const url = `${origin}/e?item_key=${ISSUED}&key=${SECRET}`;
  await live.fetch(url);
  await live.close();
  expect(everythingIn(dir)).not.toContain(SECRET);
  expect(await (await (await strict()).fetch(url)).text()).toContain(ISSUED);
  expect(await respool(["check", "--dir", dir])).toMatchObject({ code: 0 });
}, 60_000);

test("a ?key that is known as a secret does not count", async () => {
  const { origin, live, strict } = await recorder(undefined, { secrets: [SECRET, ISSUED] });
  await live.fetch(`${origin}/e?key=${SECRET}`);
  expect(await outcome((await strict()).fetch(`${origin}/e?key=${ISSUED}`))).toBe("replayed");
});

test.for([
  ["application/json", `{"token": "${ISSUED}"}`],
  ["application/json", `{"data":{"accessToken":"${ISSUED}"}}`],
  ["application/x-www-form-urlencoded", `access_token=${ISSUED}&scope=repo`],
  ["text/plain", "", `/e#access_token=${ISSUED}`],
])(
  "a token that a reply issues reaches no file, and its use replays: %s %s",
  async ([type, body, location = "/"]) => {
    const { origin, dir, live, strict } = await recorder(({ path, response }) => {
      if (path === "/login") response.writeHead(200, { "content-type": type, location }).end(body);
    });
    const signIn = async ({ fetch }) => {
      const reply = await fetch(`${origin}/login`);
      const [token] = /\w{24}|\[redacted[:\d]*\]/.exec((await reply.text()) + reply.headers.get("location"));
      return outcome(
        fetch(`${origin}/me?token=${token}`, { method: "POST", body: JSON.stringify({ token }) }),
      );
    };
    await signIn(live);
    expect(everythingIn(dir)).not.toContain(ISSUED);
    expect(await signIn(await strict())).toBe("replayed");
  },
);

test.for([
  `{"clientSecret":"${SECRET}"}`,
  `{"secret":"${SECRET}"}`,
  `{"token":"${SECRET}"}`,
  `{"api_key":"${SECRET}"}`,
  `{"auth":{"password":"${SECRET}"}}`,
  `{"a":[{"b":{"apiKey":"${SECRET}"}}]}`,
  `token=${SECRET}&channel=1`,
  `user%5Bpassword%5D=${SECRET}`,
  `<login><password>${SECRET}</password></login>`,
  `<s:Login><s:Password Type="text"><![CDATA[${SECRET}]]></s:Password></s:Login>`,
])("the credential in %s reaches no file, though the reply repeats it", async (body) => {
  const { origin, dir, live, strict } = await recorder(({ response }) => sendJson(response, { saw: SECRET }));
  const init = { method: "POST", body, headers: { "content-type": "application/x-www-form-urlencoded" } };
  await live.fetch(origin, init);
  expect(everythingIn(dir)).not.toContain(SECRET);
  expect(await outcome((await strict()).fetch(origin, init))).toBe("replayed");
});

test.for([
  [200, { status: "failed", error: { message: "build failed" } }, 1],
  [200, { error: "none" }, 1],
  [409, { error: "exists" }, 1],
  [200, { ok: false, error: "ratelimited" }, 0],
  [200, { ok: false, error: "invalid_auth" }, 0],
  [200, { errors: [{ message: "Internal server error" }] }, 0],
  [409, { error: { code: "locked" } }, 0],
  [403, { error: "private" }, 0],
])(
  "a lasting answer is recorded, and else the notice names the remedy: %i %j",
  async ([status, body, files]) => {
    const lines = [];
    const log = (line) => lines.push(line);
    const { origin, dir, live } = await recorder(({ response }) => sendJson(response, body, status), { log });
    await (await live.fetch(origin)).text();
    expect([recordingsIn(dir).length, lines.join().includes("--record-errors")]).toEqual([files, !files]);
  },
);

test("an MCP server on a listed host is not recorded in silence", async () => {
  const lines = [];
  const { origin, live } = await recorder(undefined, { log: (line) => lines.push(line) });
  const init = { method: "POST", body: "{}", headers: { "mcp-session-id": "1" } };
  for (const path of ["/a", "/b"]) await live.fetch(origin + path, init);
  expect(lines.filter((line) => line.includes("$RESPOOL_URL/mcp/NAME"))).toHaveLength(1);
});

test("a host's untrusted certificate names the remedy", async () => {
  const { origin, host } = await secureHost();
  const { fetch } = await interceptor({ mode: "auto", intercept: [host] });
  expect(await (await fetch(origin)).text()).toContain("NODE_EXTRA_CA_CERTS");
});

test.for(["anthropic", "gemini"])("an api_key in a body for %s reaches no file", async (name) => {
  const [{ origin, host }, dir] = [await plainHost(), temporaryDir()];
  const { fetch } = await interceptor({
    dir,
    mode: "auto",
    upstreams: { [name]: origin },
    intercept: [host],
  });
  const init = { method: "POST", body: JSON.stringify({ api_key: SECRET }) };
  expect(await outcome(fetch(`${origin}/v1/q`, init))).toBe("recorded");
  expect(everythingIn(dir)).not.toContain(SECRET);
});

test("a token that a reply only echoes does not give one pageToken the answer to another", async () => {
  let asked = 0;
  const { origin, dir, live, strict } = await recorder(({ response }) =>
    sendJson(response, { next: `/a?page=${++asked}&token=${SECRET}` }),
  );
  const browse = async ({ fetch }, pageToken) => {
    const { next } = await (await fetch(`${origin}/a?token=${SECRET}`)).json();
    const outcomes = [];
    for (const path of [next, `/b?token=${SECRET}`, `/c?pageToken=${pageToken}`])
      outcomes.push(await outcome(fetch(origin + path)));
    return outcomes;
  };
  await browse(live, SECRET);
  expect(everythingIn(dir)).not.toContain(SECRET);
  expect(await browse(await strict(), ISSUED)).toEqual(["replayed", "replayed", "miss"]);
  expect(await browse(await strict(), SECRET)).toEqual(["replayed", "replayed", "replayed"]);
});

test("the encodings that a client has signed reach the host unchanged", async () => {
  const { origin, requests, live } = await recorder();
  for (const signed of ["accept-encoding;host", "host"]) {
    const authorization = `AWS4-HMAC-SHA256 Credential=id/scope, SignedHeaders=${signed}, Signature=0`;
    const headers = { authorization, "accept-encoding": "gzip, deflate" };
    await live.fetch(`${origin}/${requests.length}`, { headers });
  }
  expect(requests.map(({ headers }) => headers["accept-encoding"])).toEqual(["gzip, deflate", "identity"]);
});
