import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { connect } from "node:net";
import { dirname } from "node:path";
import { text } from "node:stream/consumers";
import { connect as connectSecure } from "node:tls";
import { ProxyAgent, WebSocket } from "undici";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocketServer } from "ws";
import { isListed } from "../../../src/core/http/hosts.ts";
import { proxyAuthorization } from "../../../src/core/http/interception.ts";
import { ELSEWHERE, interceptor, plainHost, secureHost } from "../../support/intercept.ts";
import { everythingIn, proxy, recordingsIn, temporaryDir } from "../../support/setting.ts";

/** One request to the proxy at `url`, with the password in that URL. A CONNECT gives its socket. */
async function ask(url, method, path, headers) {
  const { hostname, port, password } = new URL(url);
  const authorization = password && { "proxy-authorization": proxyAuthorization(new URL(url)) };
  const sent = request({
    hostname,
    port,
    method,
    path,
    agent: false,
    headers: { ...authorization, ...headers },
  });
  const [reply, socket] = await once(sent.end(), method === "CONNECT" ? "connect" : "response");
  if (socket) onTestFinished(() => socket.destroy());
  return Object.assign(reply, { tunnel: socket });
}

const getThrough = (socket, target, host = "x") => {
  socket.write(`GET ${target} HTTP/1.1\r\nhost: ${host}\r\nconnection: close\r\n\r\n`);
  return text(socket);
};

test.for([
  ["api.example.com", "https://API.example.com:8443", true],
  ["api.example.com", "https://api.example.com.", true],
  ["example.com", "https://api.example.com", false],
  ["*.example.com", "https://a.b.example.com", true],
  ["*.example.com", "https://example.com", false],
  ["*.example.com", "https://badexample.com", false],
  ["example.com:443", "https://example.com", true],
  ["example.com:80", "https://example.com", false],
  ["Bücher.example", "https://xn--bcher-kva.example", true],
  ["[::1]:8080", "http://[::1]:8080", true],
  ["*", "https://example.com", true],
  ["*", "http://localhost:3000", false],
])("%s covers %s: %s", ([pattern, url, isCovered]) => {
  expect(isListed([pattern], new URL(url))).toBe(isCovered);
});

test.for(["https://example.com", "example.com/path", "a*.com", "example.com:99999", ""])(
  "%j is refused as a host, with an example",
  async (host) => {
    await expect(proxy({ intercept: [host] })).rejects.toThrow(
      /intercept.0: expected a host.*api.example.com/,
    );
  },
);

test("in auto it is off unless asked for, and the main port is never a proxy", async () => {
  expect((await proxy({ dir: temporaryDir(), mode: "auto" })).env).not.toHaveProperty("HTTPS_PROXY");
  const host = await plainHost();
  const { url } = await interceptor({ mode: "auto", intercept: [host.host] });
  expect((await ask(url, "GET", `${host.origin}/a`)).statusCode).toBe(404);
  await expect(ask(url, "CONNECT", host.host)).rejects.toThrow("socket hang up");
  expect(host.requests).toEqual([]);
});

test("without the password nothing is served, tunnelled or forwarded", async () => {
  const [listed, other] = [await plainHost(), await plainHost()];
  const { env } = await interceptor({ mode: "auto", intercept: [listed.host] });
  for (const user of ["", "respool:wrong@"]) {
    const url = `http://${user}${new URL(env.HTTPS_PROXY).host}`;
    for (const { host, origin } of [listed, other]) {
      const upgrade = { connection: "upgrade", upgrade: "websocket" };
      const replies = [ask(url, "CONNECT", host), ask(url, "GET", origin), ask(url, "GET", origin, upgrade)];
      for (const reply of await Promise.all(replies))
        expect([reply.statusCode, reply.headers["proxy-authenticate"]]).toEqual([
          407,
          'Basic realm="respool"',
        ]);
    }
  }
  expect([...listed.requests, ...other.requests]).toEqual([]);
});

test("a target that is no URL or no host gets a clear error", async () => {
  const { env } = await interceptor({ intercept: ["localhost:1"] });
  expect(await text(await ask(env.HTTP_PROXY, "GET", "/_respool/health"))).toContain("This port is a proxy");
  expect((await ask(env.HTTP_PROXY, "CONNECT", "localhost:1/a")).statusCode).toBe(400);
});

test("a request in a tunnel goes to the tunnel's host, whatever it names", async () => {
  const [listed, other] = [await plainHost(), await plainHost()];
  const { env } = await interceptor({ mode: "auto", intercept: [listed.host] });
  for (const target of ["/a", `//${other.host}/b`, `${other.origin}/c`])
    await getThrough((await ask(env.HTTP_PROXY, "CONNECT", listed.host)).tunnel, target, other.host);
  expect(listed.requests.map(({ url }) => url)).toEqual(["/a", `//${other.host}/b`]);
  expect(other.requests).toEqual([]);
});

test("a host whose certificate is not trusted gets nothing", async () => {
  const host = await secureHost();
  const reply = await (await interceptor({ mode: "auto", intercept: [host.host] })).fetch(host.origin);
  expect([reply.status, await reply.text()]).toEqual([502, expect.stringContaining("certificate")]);
  expect(host.requests).toEqual([]);
});

test("a client that does not trust the authority is told of in the log", async () => {
  const { env, logs } = await interceptor({ intercept: ["localhost:1"] });
  const { tunnel } = await ask(env.HTTPS_PROXY, "CONNECT", "localhost:1");
  await once(connectSecure({ socket: tunnel, servername: "localhost" }), "error");
  await vi.waitFor(() => expect(logs.join()).toContain("TLS handshake for localhost:1"));
});

test("another host is tunnelled unread: the client sees its own certificate", async () => {
  const [host, dir] = [await secureHost(), temporaryDir()];
  const { env } = await interceptor({ dir, mode: "auto", intercept: ["localhost:1"] });
  const { tunnel } = await ask(env.HTTPS_PROXY, "CONNECT", host.host.replace("localhost", ELSEWHERE));
  const secure = connectSecure({ socket: tunnel, servername: "localhost", ca: readFileSync(host.ca) });
  expect(await getThrough(secure, "/a")).toContain('"number": 1');
  expect(recordingsIn(dir)).toEqual([]);
});

test("plain HTTP to another host passes without the password, and is refused in strict", async () => {
  const host = await plainHost();
  const url = `http://${ELSEWHERE}:${host.port}/a`;
  const auto = await interceptor({ mode: "auto", intercept: ["localhost:1"] });
  expect((await ask(auto.env.HTTP_PROXY, "POST", url)).statusCode).toBe(200);
  expect(host.requests[0].headers).not.toHaveProperty("proxy-authorization");

  const strict = await interceptor({ intercept: ["localhost:1"] });
  expect((await ask(strict.env.HTTP_PROXY, "GET", url)).statusCode).toBe(403);
  expect((await strict.close()).problems).toEqual([]);
  expect(host.requests).toHaveLength(1);
});

test.for([
  ["", 1],
  [ELSEWHERE, 0],
])(
  "a tunnel goes through the network's proxy, unless NO_PROXY (%j) names the host",
  async ([exempt, count]) => {
    const [host, network, asked] = [await plainHost(), await plainHost(), []];
    network.server.on("connect", ({ url, headers }, socket) => {
      asked.push([url, headers["proxy-authorization"]]);
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(connect(host.port, "127.0.0.1")).pipe(socket);
    });
    vi.stubEnv("HTTPS_PROXY", `http://ada:pw@${network.host}`);
    vi.stubEnv("NO_PROXY", exempt);
    onTestFinished(() => vi.unstubAllEnvs());
    const { env } = await interceptor({ mode: "auto", intercept: ["localhost:1"] });
    const target = `${ELSEWHERE}:${host.port}`;
    expect(await getThrough((await ask(env.HTTPS_PROXY, "CONNECT", target)).tunnel, "/a")).toContain(
      "200 OK",
    );
    expect(asked).toEqual(Array(count).fill([target, `Basic ${btoa("ada:pw")}`]));
  },
);

test.for([
  ["auto", "message"],
  ["strict", "error"],
])("in %s a WebSocket to a listed host ends in: %s", async ([mode, event]) => {
  const host = await plainHost();
  new WebSocketServer({ server: host.server }).on("connection", (socket) => socket.send("Hi"));
  const { env, close } = await interceptor({ mode, intercept: [host.host] });
  const dispatcher = new ProxyAgent(env.HTTP_PROXY);
  await once(new WebSocket(`ws://${host.host}/feed`, { dispatcher }), event);
  expect((await close()).problems).toHaveLength(mode === "strict" ? 1 : 0);
});

test("no key is written, each proxy has its own authority, and the files go when it closes", async () => {
  const [one, two] = [
    await interceptor({ intercept: ["localhost"] }),
    await interceptor({ intercept: ["localhost"] }),
  ];
  const folder = dirname(one.env.SSL_CERT_FILE);
  expect(everythingIn(folder)).not.toContain("PRIVATE KEY");
  expect(readFileSync(one.env.DENO_CERT, "utf8")).not.toBe(readFileSync(two.env.DENO_CERT, "utf8"));
  await one.close();
  expect(existsSync(folder)).toBe(false);
});
