import { once } from "node:events";
import { expect, test } from "vitest";
import { CLI, respool, serve, startNode, testWithSignals } from "../support/cli.ts";
import { API_KEY, project, temporaryDir, upstream } from "../support/setting.ts";

const app = `
import OpenAI from "openai";
const reply = await new OpenAI().responses.create({ model: "gpt-5", input: process.argv[2] }).catch(() => undefined);
console.log(reply?.output_text ?? "swallowed");
`;
const node = (code) => ["--", process.execPath, "-e", code];

test("an unmodified app records, replays with no upstream and no key, and cannot swallow a miss", async () => {
  const cwd = project({ "app.js": app });
  const live = await upstream();
  const env = { OPENAI_BASE_URL: live.url, OPENAI_API_KEY: API_KEY };
  const recorded = await respool(["run", "--", "node", "app.js", "Hello"], { cwd, env });
  expect(recorded).toMatchObject({ code: 0, stdout: "Answer 1\n" });
  expect(recorded.stderr).toContain("0 replayed, 1 recorded, 0 missed");
  await live.close();

  const replayed = await respool(["run", "--mode", "strict", "--", "node", "app.js", "Hello"], { cwd });
  expect(replayed).toMatchObject({ code: 0, stdout: "Answer 1\n" });
  expect(replayed.stderr).toMatch(
    /1 replayed, 0 recorded, 0 missed; saved \$0\.\d+, [1-9]\d* tokens and [\d.]+ seconds/,
  );

  const missed = await respool(["run", "--", "node", "app.js", "Hello again"], { cwd, env: { CI: "true" } });
  expect(missed).toMatchObject({ code: 1, stdout: "swallowed\n" });
  expect(missed.stderr).toContain('received: "Hello again"');
  expect(missed.stderr).toContain(
    `npx respool run --mode auto ${process.platform === "win32" ? '"--" node app.js "Hello again"' : "-- node app.js 'Hello again'"}`,
  );
  expect(missed.stderr).toContain("0 recorded, 1 missed");
});

test("the child gets the variables, stdin and its own flags, and its exit code is passed on", async () => {
  const code =
    "process.stdin.pipe(process.stdout); console.error(JSON.stringify([process.env, process.argv])); process.exitCode = 7";
  const ran = await respool(["run", "--mode", "strict", ...node(code), "--", "--mode"], {
    cwd: temporaryDir(),
    input: "typed",
  });
  expect(ran).toMatchObject({ code: 7, stdout: "typed" });
  const [env, argv] = JSON.parse(ran.stderr.split("\n")[0]);
  expect(env.OPENAI_BASE_URL).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/v1$/);
  expect(env).toMatchObject({ OPENAI_API_BASE: env.OPENAI_BASE_URL, OPENAI_AGENTS_DISABLE_TRACING: "1" });
  expect(env.OPENAI_API_KEY).toContain("placeholder");
  expect(argv.at(-1)).toBe("--mode");
  expect(ran.stderr).toContain("No request came through the proxy");
});

test("a first run that stops before any request says that recording needs a key, and claims no savings", async () => {
  const { stderr } = await respool(["run", "--mode", "auto", ...node("process.exit(1)")], {
    cwd: temporaryDir(),
    env: { OPENAI_API_KEY: "" },
  });
  expect(stderr).toContain("If the app stopped for lack of a key");
  expect(stderr).toContain("0 replayed, 0 recorded, 0 missed (mode auto).");
});

testWithSignals.for([
  ["handles", "process.on('SIGTERM', () => process.exit(5));", 5],
  ["dies of", "", 143],
])("a signal reaches a child that %s it", async ([, handler, code]) => {
  const waiting = node(`${handler} console.log('ready'); setTimeout(() => {}, 60000)`);
  const { child, done } = startNode([CLI, "run", "--mode", "strict", ...waiting], { cwd: temporaryDir() });
  await once(child.stdout, "data");
  child.kill("SIGTERM");
  expect(await done).toMatchObject({ code, stderr: expect.stringContaining("0 replayed") });
});

test.for([
  [["--mode", "stirct", ...node("console.log(1)")], "auto, strict, accept, record, capture, off"],
  [["--mdoe", "strict", ...node("console.log(1)")], "unknown option '--mdoe'"],
  [["--mode", "strict", "--", "no-such-command"], "no such command"],
])("run %j starts nothing and says why", async ([args, cause]) => {
  const { code, stdout, stderr } = await respool(["run", ...args], { cwd: temporaryDir() });
  expect([code === 0, stdout, stderr]).toEqual([false, "", expect.stringContaining(cause)]);
});

testWithSignals("serve prints its base URLs alone on stdout, and lets an app rerun for free", async () => {
  const live = await upstream();
  const { url, child, done } = await serve(["--upstream", live.url], { cwd: temporaryDir() });
  const outcome = async () =>
    (await fetch(`${url}/responses`, { method: "POST", body: '{"input":"Hi"}' })).headers.get("x-respool");
  expect([await outcome(), await outcome(), await outcome()]).toEqual(["recorded", "replayed", "replayed"]);

  const taken = await respool(["serve", "--mode", "strict", "--port", new URL(url).port], {
    cwd: temporaryDir(),
  });
  expect(taken).toMatchObject({ code: 1, stderr: expect.stringContaining("Choose another --port") });
  child.kill("SIGTERM");
  const root = new URL(url).origin;
  const { code, stdout } = await done;
  const [first, ...others] = stdout.trimEnd().split("\n");
  expect([code, first]).toEqual([0, `OPENAI_BASE_URL=${url}`]);
  expect(others).toContain(`GOOGLE_GEMINI_BASE_URL=${root}/u/gemini`);
  expect(others.filter((line) => !line.includes(`=${root}/u/`))).toEqual([]);
});

test("the summary counts injected faults, and says when none struck", async () => {
  const cwd = temporaryDir();
  const post = node('fetch(process.env.OPENAI_BASE_URL + "/responses", { method: "POST", body: "{}" })');
  const args = ["run", "--upstream", (await upstream()).url, "--fault", "500", ...post];
  expect((await respool(args, { cwd })).stderr).toContain("No fault struck");

  const { stderr } = await respool(args, { cwd });
  expect(stderr).toContain("0 missed, 1 failed on purpose");
  expect(stderr).not.toContain("No request came");
});
