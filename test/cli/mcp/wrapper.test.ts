import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { nameFromCommand } from "../../../src/cli/mcp/server-name.ts";
import { loadSession } from "../../../src/index.ts";
import { PYTHON, pytestProject, runPytest } from "../../python/support.ts";
import { respool } from "../../support/cli.ts";
import { plainHost } from "../../support/intercept.ts";
import { connect, overStdio, rootOf, SERVER_SOURCE, stdioProject } from "../../support/mcp/mcp.ts";
import { everythingIn, project, proxy, recordingsIn, temporaryDir } from "../../support/setting.ts";
import { runVitest, SEVERAL_RUNS_MS, sessionsIn, vitestProject } from "../../support/vitest-project.ts";

vi.setConfig({ testTimeout: SEVERAL_RUNS_MS });

/** As users write it: no flags, absolute paths, and the SDK's short environment. */
const CLIENT = `
  import { resolve } from "node:path";
  import { Client } from "@modelcontextprotocol/sdk/client/index.js";
  import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
  export async function connect(env) {
    const client = new Client({ name: "app", version: "1" });
    const args = ["node_modules/respool/dist/cli/main.js", "mcp", "--", process.execPath, resolve("server.js")];
    await client.connect(new StdioClientTransport({ command: process.execPath, args, env }));
    const weather = (city) =>
      client.callTool({ name: "get-weather", arguments: { city } }).then(({ content }) => content[0].text, () => "swallowed");
    return { weather, close: () => client.close() };
  }`;

const APP = `
  import { connect } from "./client.js";
  const { weather, close } = await connect(process.argv[3] && { PATH: process.argv[3] });
  console.log(await weather(process.argv[2]));
  await close();`;

const runApp = (cwd, flags, ...args) =>
  respool(["run", "--session", "trip", ...flags, "--", process.execPath, "app.js", ...args], { cwd });

test("under `respool run` it finds the session with no flags, and replays in another checkout", async () => {
  const files = { "client.js": CLIENT, "app.js": APP };
  const [{ cwd }, elsewhere] = [stdioProject(files), project(files)];
  expect(await runApp(cwd, ["--mode", "auto"], "Oslo")).toMatchObject({
    code: 0,
    stdout: "Sunny in Oslo, says here\n",
  });
  expect(sessionsIn(join(cwd, "recordings"))).toEqual({ trip: ["get-weather", "initialize"] });
  expect(everythingIn(join(cwd, "recordings"))).not.toMatch(/server\.js|respool-\w{6}/);

  cpSync(join(cwd, "recordings"), join(elsewhere, "recordings"), { recursive: true });
  const strict = (...args) => runApp(elsewhere, ["--mode", "strict"], ...args);
  expect(await strict("Oslo")).toMatchObject({ code: 0, stdout: "Sunny in Oslo, says here\n" });
  expect(await strict("Rome")).toMatchObject({ code: 1, stdout: "swallowed\n" });
  if (process.platform === "linux")
    expect(await strict("Oslo", "/usr/bin")).toMatchObject({ code: 0, stdout: "Sunny in Oslo, says here\n" });
});

test("under the plugin each call goes to its own test, also among concurrent tests that share a server", async () => {
  const tests = (file) => `
    import { connect } from "./client.js";
    let shared;
    beforeAll(async () => { shared = await connect(${file === "one" ? "" : "process.env"}); return shared.close; });
    test.concurrent.for(["a", "b"])("${file} %s", async (name) => {
      const own = await connect(${file === "one" ? "" : "process.env"});
      await own.weather("own ${file} " + name);
      await shared.weather(process.env.CITY && name === "b" ? process.env.CITY : "shared ${file} " + name);
      await own.close();
    });`;
  const files = { "client.js": CLIENT, "one.test.js": tests("one"), "two.test.js": tests("two") };
  const cwd = vitestProject({ ...files, "server.js": SERVER_SOURCE });
  const recorded = await runVitest(cwd, { env: { RESPOOL_MODE: "auto" } });
  expect(recorded.code, recorded.output).toBe(0);
  for (const [file, name] of [
    ["one", "a"],
    ["one", "b"],
    ["two", "a"],
    ["two", "b"],
  ]) {
    const folder = Object.keys(sessionsIn(join(cwd, "recordings"))).find((session) =>
      session.endsWith(`${file} ${name}`),
    );
    const { entries } = loadSession(folder, { dir: join(cwd, "recordings") });
    expect(entries.flatMap(({ recording }) => recording.input.city ?? []).sort()).toEqual([
      `own ${file} ${name}`,
      `shared ${file} ${name}`,
    ]);
  }

  const elsewhere = vitestProject(files);
  cpSync(join(cwd, "recordings"), join(elsewhere, "recordings"), { recursive: true });
  const { tests: results } = await runVitest(elsewhere, { args: ["one"], env: { CITY: "Rome" } });
  expect(results).toMatchObject({
    "one a": { status: "passed" },
    "one b": { status: "failed", failure: expect.stringContaining("No recording matches") },
  });
});

test.runIf(PYTHON)(
  "under pytest each call goes to its own test, and a replaced PATH is refused",
  async () => {
    const cwd = pytestProject({
      "server.js": SERVER_SOURCE,
      "test_mcp.py": `
import os, subprocess, pytest

def wrapper(path):
    node = ${JSON.stringify(process.execPath)}
    command = [node, "node_modules/respool/dist/cli/main.js", "mcp", "--", node, "server.js"]
    request = '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}'
    return subprocess.run(command, env={"PATH": path}, input=request, text=True, capture_output=True)

@pytest.mark.parametrize("name", ["a", "b"])
def test_lists(name):
    assert "get-weather" in wrapper(os.environ["PATH"]).stdout

@pytest.mark.skipif(not os.path.exists("/proc"), reason="only Linux shows the proxy to such a wrapper")
def test_replaced():
    assert "replaced PATH" in wrapper("/usr/bin").stderr
`,
    });
    const { code, stdout } = await runPytest(cwd, { env: { RESPOOL_MODE: "auto" } });
    expect(code, stdout).toBe(0);
    expect(Object.entries(sessionsIn(join(cwd, "recordings")))).toEqual([
      [expect.stringContaining("test_lists[a]"), ["tools/list"]],
      [expect.stringContaining("test_lists[b]"), ["tools/list"]],
    ]);
  },
);

test("with no proxy it works on files", async () => {
  const { cwd, remove } = stdioProject();
  const roll = async (mode) => {
    const client = await connect(
      overStdio(cwd, { flags: ["--dir", "tapes", "--session", "s", "--mode", mode] }),
    );
    return client.call("roll").finally(() => client.close());
  };
  const live = await roll("auto");
  remove();
  expect(await roll("strict")).toBe(live);
  expect(sessionsIn(join(cwd, "tapes"))).toEqual({ s: ["initialize", "roll"] });
});

const lines = (...messages) =>
  messages.map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\r\n`).join("");
const PROBE = { id: 1, method: "server/discover" };

test("a result replays with its numbers and members as the server wrote them", async () => {
  const response = '{"jsonrpc":"2.0","id":1,"result":{"b":20.0,"2":12345678901234567891}}';
  const cwd = project({ "server.js": `process.stdin.on("data", () => console.log('${response}'));` });
  const dir = temporaryDir();
  for (const mode of ["auto", "strict"]) {
    const env = { RESPOOL_URL: rootOf(await proxy({ dir, mode })) };
    const input = lines({ id: 1, method: "tools/list" });
    expect((await respool(["mcp", "--", "node", "server.js"], { cwd, env, input })).stdout).toBe(
      `${response}\n`,
    );
  }
});

test("a proxy that was announced and is gone is an error, and not a reason to use files", async () => {
  const { cwd, log } = stdioProject();
  const started = await proxy({ dir: temporaryDir() });
  await started.close();
  const env = { RESPOOL_URL: rootOf(started) };
  const { code, stderr } = await respool(["mcp", "--", "node", "server.js"], {
    cwd,
    env,
    input: lines(PROBE),
  });
  expect([code, stderr, log()]).toEqual([1, expect.stringContaining("Cannot reach respool"), []]);
});

test("a server that cannot start or exits at once gets an error, and no recording", async () => {
  const cwd = project({ "recordings/.keep": "" });
  for (const [command, cause] of [
    [["no-such-server"], "cannot start"],
    [["node", "-e", "process.exit(3)"], "exited with code 3"],
  ]) {
    const { stdout } = await respool(["mcp", "--mode", "auto", "--", ...command], {
      cwd,
      input: lines(PROBE),
    });
    expect(JSON.parse(stdout)).toMatchObject({ id: 1, error: { message: expect.stringContaining(cause) } });
  }
  expect(recordingsIn(join(cwd, "recordings"))).toEqual([".keep"]);
});

test.for([
  ["exits at", "process.exit(1)"],
  ["ignores", "0"],
])("an older server that %s the probe is recorded as one that declines it", async ([, reaction]) => {
  const server = `process.stdin.on("data", (line) =>
    String(line).includes('"initialize"') ? console.log('{"id":0,"result":{}}') : ${reaction});`;
  const cwd = project({ "server.js": `${server} setInterval(() => {}, 1000);` });
  for (const mode of ["auto", "strict"]) {
    const { stdout } = await respool(["mcp", "--mode", mode, "--", "node", "server.js"], {
      cwd,
      input: lines(PROBE),
    });
    expect(JSON.parse(stdout).error.code).toBe(-32601);
  }
});

test("two servers that differ only in their environment are refused until they have names", async () => {
  const { cwd } = stdioProject();
  const started = await proxy({ dir: temporaryDir(), mode: "auto" });
  const start = (PLACE) => connect(overStdio(cwd, { env: { PLACE, RESPOOL_URL: rootOf(started) } }));
  await start("north");
  await start("north");
  await expect(start("south")).rejects.toThrow("--name");
});

test("a server's name follows its command, but not the checkout, the runtime's place or a credential", () => {
  const nameOf = (root, command, cwd = root) => nameFromCommand(command.split(" "), cwd, {}, root).name;
  const command = (bin, root, key) =>
    `${bin}/node ${root}/a.js --data=${root}/d --api-key ${key} -e DB_PASSWORD=${key} postgres://u:${key}@db/x`;
  expect(nameOf("/a/app", command("/usr/bin", "/a/app", "one"))).toBe(
    nameOf("/b/c/d", command("/opt", "/b/c/d", "two")),
  );
  const others = [
    "node a.js",
    "node b.js",
    "node a.js x",
    "node /r/a/s.js",
    "node /r/b/s.js",
    "/x/a/s",
    "/x/b/s",
  ];
  const names = [...others.map((other) => nameOf("/r", other)), nameOf("/r", "node a.js", "/r/sub")];
  expect(new Set(names).size).toBe(names.length);
});

test("with tools off, a server's own call to a listed host does not go live in strict", async () => {
  const { origin, host, requests } = await plainHost();
  const { cwd } = stdioProject({
    "client.js": CLIENT,
    "app.js": APP,
    "server.js": `${SERVER_SOURCE}\nawait fetch("${origin}/rates");`,
  });
  const flags = ["--mode", "strict", "--tool-mode", "off", "--intercept", host];
  const { code, stderr } = await runApp(cwd, flags, "Oslo");
  expect([code, requests]).toEqual([1, []]);
  expect(stderr).toContain(`GET ${origin}/rates`);
});
