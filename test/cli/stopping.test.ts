import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { CLI, respool, serve, startNode, testWithSignals } from "../support/cli.ts";
import { temporaryDir, upstream, writeFiles } from "../support/setting.ts";
import { openStream } from "../support/upstream.ts";

const node = (code) => ["--", process.execPath, "--input-type=module", "-e", code];
const posting = (body, init = "") =>
  `fetch(process.env.OPENAI_BASE_URL + "/responses", { method: "POST", body: '${JSON.stringify(body)}', ${init} })`;

test("a miss fails the run although the app gave up on its slow key and left", async () => {
  const cwd = temporaryDir();
  writeFiles(cwd, {
    // Explaining the miss calls the key several more times, and only the first call has to outlast the app.
    "respool.config.mjs": `let calls = 0;
      export default { key: ({ body }) => new Promise((done) => setTimeout(done, calls++ ? 100 : 1500, body)) }`,
  });
  const app = `await fetch(process.env.RESPOOL_URL + "/_respool/health");
    await ${posting({ input: "Hi" }, "signal: AbortSignal.timeout(400)")}.catch(() => console.log("fallback"))`;
  const { code, stdout, stderr } = await respool(["run", "--mode", "strict", ...node(app)], { cwd });
  expect([code, stdout, stderr]).toEqual([1, "fallback\n", expect.stringContaining("No recording matches")]);
});

test.for([0, 7])(
  "with its output closed, as by `2>&1 | head -1`, run exits with the app's %i",
  async (code) => {
    const { child } = startNode([CLI, "run", "--mode", "strict", ...node(`process.exit(${code})`)], {
      cwd: temporaryDir(),
    });
    child.stdout.destroy();
    child.stderr.destroy();
    expect((await once(child, "exit"))[0]).toBe(code);
  },
);

const background = { input: "Hi", background: true, stream: true };
const stalling = () =>
  upstream(({ response }) => void openStream(response).write('data: {"type":"response.created"}\n\n'));
// Without the hurry, both would wait for half a minute.
const promptly = { timeout: 20_000 };

testWithSignals("a signal ends run during a stalled background stream", promptly, async () => {
  const live = await stalling();
  const app = `await (await ${posting(background)}).text()`;
  const { child, done } = startNode([CLI, "run", "--upstream", live.url, ...node(app)], {
    cwd: temporaryDir(),
  });
  await vi.waitUntil(() => live.requests.length, promptly);
  child.kill("SIGINT");
  expect((await done).code).toBe(130);
});

testWithSignals("a signal ends serve during a stalled background stream", promptly, async () => {
  const { url, child, done } = await serve(["--upstream", (await stalling()).url], { cwd: temporaryDir() });
  await fetch(`${url}/responses`, { method: "POST", body: JSON.stringify(background) });
  child.kill("SIGINT");
  expect((await done).code).toBe(0);
});

test.skipIf(process.platform === "win32").for([
  ["the whole group, as Ctrl-C is", (pid) => [-pid]],
  ["respool alone", (pid) => [pid]],
  ["the group and again by a launcher", (pid) => [-pid, pid]],
])("SIGINT sent to %s reaches the child once", async ([, targets]) => {
  const app = `let count = 0;
    process.on("SIGINT", () => count++ || setTimeout(() => process.exit(40 + count), 700));
    setTimeout(() => console.log("ready"), 200);
    setTimeout(() => {}, 20000);`;
  const child = spawn(process.execPath, [CLI, "run", "--mode", "strict", ...node(app)], {
    cwd: temporaryDir(),
    detached: true,
  });
  onTestFinished(() => child.kill("SIGKILL"));
  await once(child.stdout, "data");
  for (const target of targets(child.pid)) process.kill(target, "SIGINT");
  expect((await once(child, "exit"))[0]).toBe(41);
});
