import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { appEnvironment } from "../../src/config/app-environment.ts";
import { filesIn, proxy, temporaryDir, upstream } from "../support/setting.ts";

const body = { model: "gpt-5", input: "Hello" };

test("an upstream's path prefix and query are kept, and its URL is no part of the key", async () => {
  const dir = temporaryDir();
  const live = await upstream();
  const prefixed = live.url.replace("/v1", "/openai/deployments/a/?api-version=2026-01");
  await (await proxy({ dir, upstream: prefixed })).post(body, { path: "/responses?beta=true" });
  expect(live.requests[0].url).toBe("/openai/deployments/a/responses?api-version=2026-01&beta=true");
  const replayed = await (await proxy({ dir })).post(body, { path: "/responses?beta=true" });
  expect(replayed.headers.get("x-respool")).toBe("replayed");
});

test("named upstreams each get their own calls and recordings, and an unknown name is a 400", async () => {
  const dir = temporaryDir();
  const [main, other] = [await upstream(() => "From main"), await upstream(() => "From other")];
  const settings = { dir, upstream: main.url, upstreams: { other: other.url } };
  const answerAt = async ({ url }, prefix) =>
    (
      await fetch(url.replace("/v1", `${prefix}/v1/responses`), {
        method: "POST",
        body: JSON.stringify(body),
      })
    ).text();
  for (const mode of ["auto", "strict"]) {
    const started = await proxy({ ...settings, mode });
    expect(await answerAt(started, "/s/one/u/other")).toContain("From other");
    expect(await answerAt(started, "/s/one")).toContain("From main");
    expect(await answerAt(started, "/u/constructor")).toContain("(configured: other)");
  }
  expect([main.requests.length, other.requests.length]).toEqual([1, 1]);
});

test("an unreachable upstream is a 502 that names it, without its query", async () => {
  const gone = await upstream();
  await gone.close();
  const reply = await (await proxy({ dir: temporaryDir(), upstream: `${gone.url}?key=hidden` })).post(body);
  const text = await reply.text();
  expect([reply.status, text.includes(gone.url), text.includes("hidden")]).toEqual([502, true, false]);
});

test("a redirect is passed on, neither followed nor recorded", async () => {
  const dir = temporaryDir();
  const elsewhere = await upstream();
  const live = await upstream(
    ({ response }) => void response.writeHead(307, { location: elsewhere.url }).end(),
  );
  const reply = await (await proxy({ dir, upstream: live.url })).post(body, { redirect: "manual" });
  expect([reply.status, elsewhere.requests, filesIn(dir)]).toEqual([307, [], []]);
});

test("a proxy pointed at itself says so, also by way of another", async () => {
  const probe = await upstream();
  await probe.close();
  const port = Number(new URL(probe.url).port);
  await expect(proxy({ dir: temporaryDir(), port, upstream: probe.url })).rejects.toThrow("the proxy itself");

  const middle = await proxy({ dir: temporaryDir(), upstream: probe.url });
  const reply = await (await proxy({ dir: temporaryDir(), port, upstream: middle.url })).post(body);
  expect([reply.status, await reply.text()]).toEqual([508, expect.stringContaining("the proxy itself")]);
});

/** A network's proxy that takes every tunnel to the scripted upstream, whatever host was asked for. */
async function gatewayTo(live, variable, prefix = "http://") {
  const tunnels = [];
  const gateway = createServer().on("connect", ({ url }, socket) => {
    tunnels.push(url);
    socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(connect(Number(new URL(live.url).port), "127.0.0.1").on("error", () => {})).pipe(socket);
  });
  await once(gateway.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void gateway.close());
  vi.stubEnv(variable, `${prefix}127.0.0.1:${gateway.address().port}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  return tunnels;
}

test.for([
  ["HTTPS_PROXY", "http://", "https:"],
  ["HTTP_PROXY", "http://", "http:"],
  ["HTTPS_PROXY", "", "https:"],
  ["HTTP_PROXY", "", "http:"],
])("%s=%shost:port is honoured", async ([variable, prefix, protocol]) => {
  const tunnels = await gatewayTo(await upstream(), variable, prefix);
  const reply = await (
    await proxy({ dir: temporaryDir(), upstream: `${protocol}//models.test:8000/v1` })
  ).post(body);
  expect(tunnels).toEqual(["models.test:8000"]);
  // The scripted upstream speaks no TLS.
  expect(reply.status).toBe(protocol === "http:" ? 200 : 502);
});

test("a loopback upstream is reached directly, although HTTP_PROXY is set", async () => {
  const live = await upstream();
  const tunnels = await gatewayTo(live, "HTTP_PROXY");
  const reply = await (await proxy({ dir: temporaryDir(), upstream: live.url })).post(body);
  expect([reply.status, tunnels]).toEqual([200, []]);
});

test("NO_PROXY=* is still a wildcard for the app", () => {
  const given = (NO_PROXY) =>
    appEnvironment({ url: "http://127.0.0.1:1/v1", providers: [] }, false, {
      HTTPS_PROXY: "proxy.test:1",
      NO_PROXY,
    }).NO_PROXY;
  expect([given("*"), given("a.test")]).toEqual(["*", "a.test,127.0.0.1"]);
});
