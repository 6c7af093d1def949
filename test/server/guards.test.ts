import { expect, test } from "vitest";
import { rawRequest } from "../support/raw-request.ts";
import { API_KEY, everythingIn, proxy, temporaryDir, upstream } from "../support/setting.ts";

const body = JSON.stringify({ model: "gpt-5", input: "Hello" });
const token = "a-token-of-enough-length";

async function guarded(options) {
  const live = await upstream();
  const started = await proxy({ dir: temporaryDir(), upstream: live.url, ...options });
  const send = (headers, more) => rawRequest(`${started.url}/responses`, { body, headers, ...more });
  return { ...started, live, send };
}

test("the proxy listens on loopback, and on nothing else without a token", async () => {
  expect((await guarded()).url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/v1$/);
  await expect(guarded({ host: "0.0.0.0" })).rejects.toThrow("--token");
});

test("a token is needed on every route, in the printed URL or a header, and goes no further", async () => {
  const { url, send, live } = await guarded({ token });
  const bare = url.replace(`/t/${token}`, "");
  expect((await send()).status).toBe(200);
  expect(
    (await rawRequest(`${bare}/responses`, { body, headers: { "x-respool-token": token } })).status,
  ).toBe(200);
  expect((await rawRequest(`${bare}/responses`, { body })).status).toBe(401);
  expect((await fetch(bare.replace("/v1", "/t/wrong/_respool/health"))).status).toBe(401);
  expect(JSON.stringify(live.requests.map(({ url, headers }) => [url, headers]))).not.toContain(token);
});

test.for([
  [{ host: "rebound.example" }, { allowedHosts: ["rebound.example"] }],
  [{ host: "127.0.0.1.example:80" }, { allowedHosts: ["127.0.0.1.example"] }],
  [{ origin: "https://page.example" }, { allowedOrigins: ["https://page.example"] }],
  [{ origin: "null" }, { allowedOrigins: ["null"] }],
])("%o is refused unless configured", async ([headers, allowing]) => {
  const closed = await guarded();
  const refused = await closed.send(headers);
  expect([refused.status, closed.live.requests.length]).toEqual([403, 0]);
  expect(refused.text).toContain(Object.keys(allowing)[0]);
  expect((await (await guarded(allowing)).send(headers)).status).toBe(200);
});

test("an allowed page gets its preflight answered by the proxy", async () => {
  const origin = "http://localhost:5173";
  const { send, live } = await guarded({ allowedOrigins: [origin] });
  const { status, headers } = await send({ origin }, { method: "OPTIONS", body: undefined });
  expect([status, headers["access-control-allow-origin"], live.requests.length]).toEqual([204, origin, 0]);
});

test.for(["/v1/../admin", "/v1/%2e%2e/admin", "/v1/a/..\\..\\admin"])(
  "%s cannot leave the upstream's prefix",
  async (path) => {
    const { send, live } = await guarded();
    expect([(await send({}, { path })).status, live.requests.length]).toEqual([400, 0]);
  },
);

test("a base URL without /v1 gets advice", async () => {
  const reply = await (await guarded()).send({}, { path: "/responses" });
  expect([reply.status, reply.text]).toEqual([404, expect.stringContaining("must end in /v1")]);
});

test("credentials, cookies and organisation headers reach the upstream, and no file or log", async () => {
  const dir = temporaryDir();
  const headers = {
    authorization: `Bearer ${API_KEY}`,
    "api-key": "azure-style-credential-1",
    cookie: "session=cookie-sent-value",
    "openai-organization": "org-sent",
    "openai-project": "proj_sent",
  };
  const live = await upstream(({ response }) => {
    response.setHeader("set-cookie", "id=cookie-returned").setHeader("openai-organization", "org-returned");
    return `Your key is ${API_KEY}`;
  });
  const path = "/responses?api_key=query-credential";
  const recording = await proxy({ dir, upstream: live.url });
  await recording.post(body, { headers, path });
  expect(live.requests[0]).toMatchObject({ headers, url: `/v1${path}` });
  const missing = await proxy({ dir });
  await missing.post({ model: "gpt-5", input: headers["api-key"] }, { headers, path });

  const written = [everythingIn(dir), ...recording.logs, ...missing.logs].join("\n");
  expect(written).toContain("No recording matches");
  expect(written).not.toMatch(/T3stK3y|credential|cookie-|org-(sent|returned)|proj_sent/);
});
