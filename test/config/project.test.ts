import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { findProject } from "../../src/config/project.ts";
import { startProxy } from "../../src/server/start-proxy.ts";
import { CLI, respool, serve, startNode } from "../support/cli.ts";
import { project, proxy, recordingsIn, temporaryDir, upstream, writeFiles } from "../support/setting.ts";
import { runVitest } from "../support/vitest-project.ts";

afterEach(() => vi.unstubAllEnvs());

const APP = `const reply = await fetch(process.env.OPENAI_BASE_URL + "/responses", {
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify({ model: "m", input: "My PIN is 4711" }),
});
console.log(reply.status);`;
const runApp = (cwd, ...flags) => respool(["run", ...flags, "--", process.execPath, "app.js"], { cwd });
const posts = ({ requests }) => requests.filter(({ method }) => method === "POST");

test("from a subfolder, the project's config, .env and recordings apply", async () => {
  const gateway = await upstream();
  const dir = project({
    "respool.config.js": 'export default { secrets: ["4711"] };',
    ".env": `OPENAI_BASE_URL=${gateway.url}\n`,
    "src/app.js": APP,
  });
  const cwd = join(dir, "src");
  expect((await runApp(cwd)).stdout).toBe("200\n");
  expect(gateway.requests).toHaveLength(1);
  expect(existsSync(join(cwd, "recordings"))).toBe(false);
  expect(recordingsIn(join(dir, "recordings")).join()).toContain("my-pin-is-redacted");
  expect((await respool(["check"], { cwd })).stdout).toContain("Checked 1 recording: no problems");

  // Files that disagree stop live calls, and no replay.
  writeFiles(dir, { ".env.test": "OPENAI_BASE_URL=http://127.0.0.1:1/v1\n" });
  expect(await runApp(cwd)).toMatchObject({ code: 0, stdout: "200\n" });
  const refused = await runApp(cwd, "--session", "new");
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("cannot tell which host") });
  expect(gateway.requests).toHaveLength(1);
});

test("a subfolder keeps its own recordings, and the search ends at the repository", () => {
  const dir = temporaryDir();
  writeFiles(dir, {
    "respool.config.js": "",
    "old/recordings/default/session.json": "",
    "package/package.json": "",
    "package/src/app.js": "",
    "other/.git/HEAD": "",
  });
  expect(findProject(join(dir, "old")).root).toBe(join(dir, "old"));
  expect(findProject(join(dir, "package/src")).root).toBe(join(dir, "package"));
  expect(findProject(join(dir, "other")).configFiles).toEqual([]);
});

test("compare asks the gateway, also when the variable names a proxy in front of it", async () => {
  const gateway = await upstream();
  const cwd = project({ ".env": `OPENAI_BASE_URL=${gateway.url}\n`, "app.js": APP });
  await runApp(cwd);
  const env = { OPENAI_API_KEY: "test" };
  await respool(["compare"], { cwd, env });
  expect(posts(gateway)).toHaveLength(2);

  const { url } = await serve(["--mode", "strict"], { cwd });
  await respool(["compare"], { cwd, env: { ...env, OPENAI_BASE_URL: url } });
  expect(posts(gateway)).toHaveLength(3);
});

test("a second startProxy finds the gateway after the variable was pointed at the first", async () => {
  const gateway = await upstream();
  vi.stubEnv("OPENAI_BASE_URL", gateway.url);
  for (const count of [1, 2]) {
    const { url, close } = await startProxy({ config: false, dir: temporaryDir() });
    vi.stubEnv("OPENAI_BASE_URL", url);
    await fetch(`${url}/responses`, { method: "POST", body: '{"model":"m","input":"Hi"}' });
    await close();
    expect(gateway.requests).toHaveLength(count);
  }
});

test.each([
  ["written in place", 'plugins: [respool({ ignore: ["input"] })]'],
  ["imported", "plugins: [respool(rules)]"],
  ["in a file that only Vite can load", 'root: missing.value, plugins: [respool({ ignore: ["input"] })]'],
])("rekey refuses when the plugin's rules are %s, until they are moved", async (_, fields) => {
  const vitestConfig = (text) => `import { defineConfig } from "vitest/config";
    import { respool } from "respool/vitest-plugin";
    import rules from "./rules.js";
    export default defineConfig(() => ({ ${text} }));`;
  const rules = 'export default { ignore: ["input"] };';
  const cwd = project({ "rules.js": rules, "vitest.config.ts": vitestConfig(fields) });
  const dir = join(cwd, "recordings");
  await (await proxy({ dir, upstream: (await upstream()).url, ignore: ["input"] })).post({
    model: "m",
    input: "Hi",
  });
  const before = recordingsIn(dir);
  const refused = await respool(["rekey"], { cwd });
  expect(refused.code).not.toBe(0);
  expect(refused.stderr).toContain("First move these to respool.config.ts: ignore.");
  expect(recordingsIn(dir)).toEqual(before);

  writeFiles(cwd, { "respool.config.js": rules, "vitest.config.ts": vitestConfig("plugins: [respool()]") });
  expect((await respool(["rekey"], { cwd })).stdout).toContain("Changed 0 of 1");
});

test("in CI with no proxy, a tool's miss that the app catches in a Vitest worker fails the run", async () => {
  const tool = `import { appendFileSync } from "node:fs";
    import { replayTool } from "respool";
    export const pay = replayTool("pay", async (id) => appendFileSync("paid-" + id, ""));`;
  const cwd = project({
    "tool.js": tool,
    "record.js": 'import { pay } from "./tool.js"; await pay(1);',
    "pay.test.js": `import { test } from "vitest";
      import { pay } from "./tool.js";
      test("pays", () => pay(2).catch(() => {}));`,
  });
  await startNode(["record.js"], { cwd, env: { RESPOOL_MODE: "auto" } }).done;
  const { code, output } = await runVitest(cwd, { env: { CI: "1" } });
  expect([code, existsSync(join(cwd, "paid-2"))]).toEqual([1, false]);
  expect(output).toContain("No recording matches");
});

test.runIf(process.platform === "linux")(
  "respool mcp is strict in CI, though its client drops CI",
  async () => {
    const cwd = project({
      "server.js": 'import { writeFileSync } from "node:fs"; writeFileSync("started", "");',
      "client.js": `import { spawnSync } from "node:child_process";
      const input = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "pay" } }) + "\\n";
      const words = [process.argv[2], "mcp", "--", process.execPath, "server.js"];
      process.exitCode = spawnSync(process.execPath, words, { env: {}, input, stdio: ["pipe", 1, 2] }).status;`,
    });
    const { code, stderr } = await startNode(["client.js", CLI], { cwd, env: { CI: "1" } }).done;
    expect(stderr).toContain("in mode strict");
    expect([code, existsSync(join(cwd, "started"))]).toEqual([1, false]);
  },
);
