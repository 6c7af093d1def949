import { hash } from "node:crypto";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { AzureOpenAI } from "openai";
import { expect, onTestFinished, test, vi } from "vitest";
import { serverArguments, serverEnvironment } from "../../src/cli/mcp/server-environment.ts";
import { Upstreams } from "../../src/server/upstreams.ts";
import { asking, callTool, record } from "../support/cycle.ts";
import { ELSEWHERE, interceptor, plainHost } from "../support/intercept.ts";
import { connect, httpServer, overHttp } from "../support/mcp/mcp.ts";
import { everythingIn, proxy, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";

const ALICE = "q7Rk2Xw9Lp4Zt8Vm3Bc6Hn1D";
const BOB = "Jd5Fy8Gs2Nu6Ke9Wa4Cx7Tb3";
const MADE_UP = "Zz1Yy2Xx3Ww4Vv5Uu6Tt7Ss8";

function setVariable(name, value) {
  vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
}

/** A REST server with one value, a login and a page for each user. `pass` runs an app once behind a new proxy. */
async function restServer(options) {
  let value = "none";
  const host = await plainHost(async ({ method, path, body, headers, response }) => {
    const send = (text) => sendJson(response, text);
    if (path.startsWith("/slow")) await sleep(30);
    if (path === "/login") return send(body.password === "Right-horse-42" ? "welcome" : "denied");
    if (path === "/token") return send({ access_token: body.user === "alice" ? ALICE : BOB });
    if (path === "/me")
      return send(
        { [`Bearer ${ALICE}`]: "alice", [`Bearer ${BOB}`]: "bob" }[headers.authorization] ?? "nobody",
      );
    if (path === "/graphql") value = /set\(to: (\w+)/.exec(body.query)?.[1] ?? value;
    else if (method !== "GET") value = body.value;
    send(value);
  });
  const dir = temporaryDir();
  const pass = async (mode, app) => {
    const started = await interceptor({ dir, mode, intercept: ["127.0.0.1"], ...options });
    const call = async (method, path, body, headers) => {
      const reply = await started.fetch(host.origin + path, { method, headers, body: JSON.stringify(body) });
      return reply.headers.get("x-respool") === "miss" ? "miss" : reply.json();
    };
    const result = await app(call);
    await started.close();
    return result;
  };
  return { dir, pass, requests: host.requests };
}

const writeThenRead = {
  "a PUT": (value) => async (call) => {
    await call("PUT", "/users/7", { value });
    return call("GET", "/users/7");
  },
  "a POST to a listing": (value) => async (call) => {
    await call("GET", "/items");
    await call("POST", "/items", { value });
    return call("GET", "/items");
  },
  "a GraphQL mutation": (value) => async (call) => {
    await call("POST", "/graphql", { query: `mutation { set(to: ${value}) }` });
    return call("POST", "/graphql", { query: "{ value }" });
  },
};

test.for(Object.keys(writeThenRead))(
  "a read after %s that changed gets the new value, and both replay",
  async (name) => {
    const { pass } = await restServer();
    const app = writeThenRead[name];
    expect(await pass("auto", app("A"))).toBe("A");
    expect(await pass("auto", app("B"))).toBe("B");
    expect([await pass("strict", app("B")), await pass("strict", app("A"))]).toEqual(["B", "A"]);
  },
);

test("a read misses when the write before it is gone, or when two writes change places", async () => {
  const { pass } = await restServer();
  const app = (values) => async (call) => {
    for (const value of values) await call("PUT", "/users/7", { value });
    return call("GET", "/users/7");
  };
  await pass("auto", app(["A", "B"]));
  for (const values of [[], ["A"], ["B", "A"]]) expect(await pass("strict", app(values))).toBe("miss");
  expect(await pass("strict", app(["A", "B"]))).toBe("B");
});

test("calls made side by side replay in any order, but a changed one is still noticed", async () => {
  const { pass } = await restServer();
  const chain = async (call, id, value = id) => [
    await call("PUT", `/slow/${id}`, { value }),
    await call("GET", `/slow/${id}`),
  ];
  const live = await pass("auto", (call) => Promise.all([chain(call, "a"), chain(call, "b")]));
  expect(await pass("strict", async (call) => [await chain(call, "b"), await chain(call, "a")])).toEqual(
    live.toReversed(),
  );
  const changed = await pass("auto", (call) => Promise.all([chain(call, "a", "new"), chain(call, "b")]));
  expect(changed[0]).toEqual(["new", "new"]);
});

test("under cycle, an app that reads, writes and reads gets the same answers on each pass", async () => {
  const { pass } = await restServer({ repeat: "cycle" });
  const app = async (call) => [
    await call("GET", "/v"),
    await call("PUT", "/v", { value: "A" }),
    await call("GET", "/v"),
  ];
  const live = await pass("auto", app);
  expect(await pass("strict", async (call) => [await app(call), await app(call)])).toEqual([live, live]);
});

test("a recording without evidence matches as before", async () => {
  const { pass, dir } = await restServer();
  await pass("auto", writeThenRead["a PUT"]("A"));
  for (const file of recordingsIn(dir)) {
    const { evidence: _evidence, ...older } = JSON.parse(readFileSync(join(dir, file), "utf8"));
    writeFileSync(join(dir, file), JSON.stringify(older));
  }
  expect(await pass("strict", (call) => call("GET", "/users/7"))).toBe("A");
});

const logIn = (password) => (call) => call("POST", "/login", { user: "ada", password });

test("a wrong password and the right one each get their own answer, and no quick hash is stored", async () => {
  const { pass, dir } = await restServer();
  for (const mode of ["auto", "strict"]) {
    expect(await pass(mode, logIn("Wrong-horse-42"))).toBe("denied");
    expect(await pass(mode, logIn("Right-horse-42"))).toBe("welcome");
  }
  expect(everythingIn(dir)).toMatch(/"password": "scrypt:[\da-f]{20}:/);
  for (const trace of ["horse", hash("sha256", "Right-horse-42").slice(0, 16)])
    expect(everythingIn(dir)).not.toContain(trace);
});

test("a password from the environment replays with a made-up one", async () => {
  const { pass } = await restServer();
  setVariable("APP_PASSWORD", "Right-horse-42");
  await pass("auto", logIn("Right-horse-42"));
  setVariable("APP_PASSWORD", undefined);
  expect(await pass("strict", logIn("Made-up-pass-1"))).toBe("welcome");
});

const me = (call, token) => call("GET", "/me", undefined, token && { authorization: `Bearer ${token}` });

test("two users' tokens get their own answers in any order, and made-up ones in the recorded order", async () => {
  const { pass, dir } = await restServer();
  const as = (first, second) => async (call) => [await me(call, first), await me(call, second)];
  expect(await pass("auto", as(ALICE, BOB))).toEqual(["alice", "bob"]);
  expect(await pass("strict", as(BOB, ALICE))).toEqual(["bob", "alice"]);
  expect(await pass("strict", as(BOB, BOB))).toEqual(["bob", "miss"]);
  expect(await pass("strict", as(MADE_UP, "test"))).toEqual(["alice", "bob"]);
  expect(await pass("strict", as(undefined, undefined))).toEqual(["alice", "bob"]);
  expect(everythingIn(dir)).not.toMatch(new RegExp(`${ALICE}|${BOB}`));
});

test("tokens that a login issued keep their users apart on replay", async () => {
  const { pass } = await restServer();
  const app = (order) => async (call) => {
    const tokens = {};
    for (const user of ["alice", "bob"]) tokens[user] = (await call("POST", "/token", { user })).access_token;
    return [await me(call, tokens[order[0]]), await me(call, tokens[order[1]])];
  };
  await pass("auto", app(["alice", "bob"]));
  expect(await pass("strict", app(["bob", "alice"]))).toEqual(["bob", "alice"]);
});

test("a teammate's own key replays in auto", async () => {
  const { pass, requests } = await restServer();
  for (const key of [ALICE, MADE_UP]) {
    setVariable("SHOP_API_KEY", key);
    expect(await pass("auto", (call) => me(call, key))).toBe("alice");
  }
  expect(requests).toHaveLength(1);
});

test("a credential from another variable is another caller, and made-up values of the same ones replay", async () => {
  const { pass } = await restServer();
  const as = (variable) => (call) => me(call, process.env[variable]);
  setVariable("API_TOKEN", ALICE);
  expect(await pass("auto", as("API_TOKEN"))).toBe("alice");
  setVariable("API_TOKEN", undefined);
  setVariable("GUEST_TOKEN", BOB);
  expect(await pass("strict", as("GUEST_TOKEN"))).toBe("miss");
  expect(await pass("auto", as("GUEST_TOKEN"))).toBe("bob");
  setVariable("API_TOKEN", "one");
  setVariable("GUEST_TOKEN", "two");
  expect([await pass("strict", as("GUEST_TOKEN")), await pass("strict", as("API_TOKEN"))]).toEqual([
    "bob",
    "alice",
  ]);
});

test("another Basic user misses in strict, unless the recorded one came from the environment", async () => {
  const as = (pair) => (call) => call("GET", "/v", undefined, { authorization: `Basic ${btoa(pair)}` });
  const { pass, dir } = await restServer();
  await pass("auto", as("alice:Right-horse-42"));
  expect(await pass("strict", as("bobby:Other-horse-42"))).toBe("miss");
  expect(await pass("strict", as("alice:made-up"))).toBe("none");
  expect(everythingIn(dir)).not.toContain("alice");

  setVariable("SHOP_USER", "carol");
  await pass("auto", as("carol:Third-horse-42"));
  setVariable("SHOP_USER", "nobody");
  expect(await pass("strict", as("nobody:made-up"))).toBe("none");
});

test("an id that was once sent under a key-like header counts there and everywhere else", async () => {
  const { pass, dir, requests } = await restServer();
  const [first, second] = ["3f2b8c1e-9d4a-4f6b-8a7c-5e1d2c3baaaa", "9a1b7c2e-1d4a-4f6b-8a7c-5e1d2c3bbbbb"];
  const later = (id) => async (call) => [
    await call("GET", "/b", undefined, { "x-tenant-id": id }),
    await call("GET", `/c?project=${id}`),
    await call("GET", `/d/${id}`),
    await call("POST", "/graphql", { query: `{ project(id: "${id}") }` }),
  ];
  const app = (id) => async (call) => [
    await call("GET", "/a", undefined, { "x-project-key": id }),
    ...(await later(id)(call)),
  ];
  const live = await pass("auto", app(first));
  expect(await pass("strict", app(first))).toEqual(live);
  expect(await pass("strict", app(second))).toEqual(Array(5).fill("miss"));
  expect(await pass("strict", later(second))).toEqual(Array(4).fill("miss"));
  await pass("auto", app(second));
  expect(requests).toHaveLength(10);
  expect(everythingIn(dir)).not.toMatch(new RegExp(`${first}|${second}`));
});

test("hosts under one wildcard are one server, and other hosts are each their own", () => {
  const upstreams = new Upstreams({ intercept: ["*.shop.test", "*"] });
  const servers = ["api.shop.test", "cdn.shop.test", "a.test"].map((host) =>
    upstreams.addresses.serverAt(`https://${host}`),
  );
  expect(servers).toEqual(["*.shop.test", "*.shop.test", "https://a.test"]);
});

test("a gateway's path counts, without being stored, and a key in it does not", async () => {
  const dir = temporaryDir();
  const { origin } = new URL((await upstream(() => "Hello")).url);
  const at = async (path, mode) => asking("Hi")(await proxy({ dir, mode, upstream: `${origin}${path}/v1` }));
  setVariable("GATEWAY_API_KEY", ALICE);
  expect(await at(`/account-4711/${ALICE}/openai`, "auto")).toBe("Hello");
  setVariable("GATEWAY_API_KEY", BOB);
  expect(await at(`/account-4711/${BOB}/openai`, "strict")).toBe("Hello");
  for (const path of [`/account-4711/${BOB}/groq`, ""])
    expect(await at(path, "strict")).toContain("under another path");
  expect(everythingIn(dir)).not.toMatch(new RegExp(`account-4711|${ALICE}`));
});

test("Azure replays with no endpoint and with a made-up one, while another resource is asked in auto", async () => {
  const dir = temporaryDir();
  const { origin } = new URL((await upstream(() => "Hello")).url);
  const at = async (endpoint, mode) => {
    setVariable("AZURE_OPENAI_ENDPOINT", endpoint);
    const { env } = await proxy({ dir, mode });
    const baseURL = `${env.AZURE_OPENAI_ENDPOINT}/openai`;
    const client = new AzureOpenAI({ baseURL, apiKey: "k", apiVersion: "1", maxRetries: 0 });
    const { response } = await client.chat.completions.create({ model: "m", messages: [] }).withResponse();
    return response.headers.get("x-respool");
  };
  expect(await at(origin, "auto")).toBe("recorded");
  expect(await at(origin.replace("127.0.0.1", ELSEWHERE), "auto")).toBe("recorded");
  expect([await at(undefined, "strict"), await at("https://any.test", "strict")]).toEqual([
    "replayed",
    "replayed",
  ]);
});

test("another sheet's id under a doubtful name is a miss, in a prompt and in a tool's arguments", async () => {
  const app = (id) => async (started) => [
    await asking(`Sum up sheet ${id}`)(started),
    await callTool(started, "read", { sheet: id }, () => "rows").catch((error) => error.message),
  ];
  setVariable("SPREADSHEET_KEY", ALICE);
  const { dir, live, replay } = await record(app(ALICE));
  expect(await replay()).toEqual(live);
  expect(everythingIn(dir)).not.toContain(ALICE);
  setVariable("SPREADSHEET_KEY", BOB);
  for (const answer of await replay(app(BOB))) expect(answer).toContain("a credential or an id");
});

test("another host is a miss that names both, while another port and no upstream both hit", async () => {
  const { live, replay } = await record(asking("Hello"));
  const strictAt = (url) => replay(undefined, { upstream: url, mode: "strict" });
  expect(await strictAt(`http://${ELSEWHERE}:9/v1`)).toContain(
    `by localhost, and the upstream is now ${ELSEWHERE}:9`,
  );
  expect(await strictAt("http://localhost:9/v1")).toBe(live);
  expect(await replay()).toBe(live);
});

test("two hosts' answers live side by side, the later replays with no upstream, and each outlasts the other", async () => {
  const { dir, live, replay } = await record(asking("Hello"));
  const [first] = recordingsIn(dir);
  const other = (await upstream(() => "From elsewhere")).url.replace("127.0.0.1", ELSEWHERE);
  expect(await replay(undefined, { upstream: other })).toBe("From elsewhere");
  expect(await replay(undefined, { upstream: "http://localhost:9/v1", mode: "strict" })).toBe(live);
  expect(await replay()).toBe("From elsewhere");
  rmSync(join(dir, first));
  expect(await replay()).toBe("From elsewhere");
});

test.for(["x-portkey-provider", "anthropic-beta", "x-never-heard-of"])(
  "a change of %s is a miss, also for a request that the run has keyed before",
  async (name) => {
    const ask = async ({ post }, headers) =>
      (await post({ model: "m", messages: [] }, { path: "/chat/completions", headers })).headers.get(
        "x-respool",
      );
    const { replay, dir } = await record((started) => ask(started, { [name]: "first-choice" }));
    const outcomes = await replay(
      async (started) => {
        const seen = [];
        for (const value of ["first-choice", "first-choice", "first-choice", "first-choice", "other"])
          seen.push(await ask(started, { [name]: value, "x-session-id": `${seen.length}` }));
        return [...seen, await ask(started, {})];
      },
      { repeat: "cycle" },
    );
    expect(outcomes).toEqual(["replayed", "replayed", "replayed", "replayed", "miss", "miss"]);
    expect(await replay((started) => ask(started, {}), { ignore: [`headers.${name}`] })).toBe("replayed");
    expect(everythingIn(dir)).not.toContain("first-choice");
  },
);

test("an MCP tool is asked again after a changed call before it", async () => {
  const [server, dir] = [await httpServer(), temporaryDir()];
  const pass = async (mode, city) => {
    const started = await proxy({ dir, mode, mcp: { weather: server.url } });
    const { call } = await connect(overHttp(started));
    await call("get-weather", { city });
    return call("roll");
  };
  const [first, second] = [await pass("auto", "Oslo"), await pass("auto", "Rome")];
  expect(second).not.toBe(first);
  expect([await pass("strict", "Oslo"), await pass("strict", "Rome")]).toEqual([first, second]);
});

test("of an MCP server's variables, neither the machine's nor credentials count", () => {
  const env = {
    PATH: "/usr/bin",
    HOME: "/home/ada",
    WORK: "/tmp/x7Kq2p",
    npm_config_cache: "cache",
    GITHUB_TOKEN: ALICE,
    DB_NAME: "demo",
    DB_FILE: "/shop/data/demo.db",
    DB_PATH: "/var/data/staging.db",
    NOTES: join(homedir(), "notes.md"),
    SCRATCH_PATH: "/tmp/x7Kq2p/scratch.db",
    TOKEN_FILE: "/etc/ada/token.json",
    CHROME_PATH: "/usr/bin/chromium",
    DATABASE_URL: "postgres://ada:hunter2@localhost:54012/demo",
  };
  expect(serverEnvironment(env, "/shop").values).toEqual({
    DB_NAME: "demo",
    DB_FILE: "./data/demo.db",
    DB_PATH: "/var/data/staging.db",
    NOTES: "~/notes.md",
    DATABASE_URL: "postgres://localhost/demo",
  });
});

test("of a named MCP server's arguments, neither the machine's folders nor credentials count", () => {
  const command = ["node", "/shop/server.js", "/shop", "/shopping", "--work=/tmp/x7Kq2p", "--token", ALICE];
  expect(serverArguments(command, "/shop")).toEqual([
    "./server.js",
    ".",
    "/shopping",
    "(temporary)",
    "--token",
    "",
  ]);
});
