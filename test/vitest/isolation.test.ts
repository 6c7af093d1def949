import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { calls } from "../support/replies.ts";
import { API_KEY, everythingIn, filesIn, installed, upstream } from "../support/setting.ts";
import { runVitest, SEVERAL_RUNS_MS, sessionsIn, vitestProject } from "../support/vitest-project.ts";

vi.setConfig({ testTimeout: SEVERAL_RUNS_MS });

const CALLERS = `
  import { execFile } from "node:child_process";
  import { createServer, request } from "node:http";
  import { text } from "node:stream/consumers";
  import { promisify } from "node:util";
  import { childEnvironment } from "respool/vitest";

  await ask("at module level");
  process.env.BILLING_TOKEN = "only-the-worker-knows-this";
  let server;
  beforeAll(async () => {
    await ask("before all " + process.env.BILLING_TOKEN);
    server = createServer(async (_, response) => response.end(await ask("through a server")));
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  });
  afterAll(() => (server.close(), ask("after all")));

  describe("Orders", () => {
    beforeAll(() => ask("before orders"));
    beforeEach(() => ask("before each"));
    afterEach(() => ask("after each"));
    test("Ships ../fast?", () => ask("in the test"));
  });
  test("server", () => fetch("http://127.0.0.1:" + server.address().port));
  test("silent", () => {});
  const auto = async ({}, use) => [await ask("set up"), await use(), await ask("torn down")];
  test.extend({ auto: [auto, { auto: true }] })("fixture", () => {});
  test("stubbed", () => {
    vi.useFakeTimers();
    vi.stubGlobal("fetch", () => { throw new Error("stubbed"); });
  });
  describe("restored", () => {
    beforeAll(() => void (vi.useRealTimers(), vi.unstubAllGlobals()));
    test.concurrent.each(["one", "two"])("node:http %s", (input) =>
      new Promise((resolve) =>
        request(process.env.OPENAI_BASE_URL + "/responses",
          { method: "POST", headers: { "content-type": "application/json" } },
          (response) => resolve(text(response)),
        ).end(JSON.stringify({ model: "m", input }))));
  });
  test("child", () =>
    promisify(execFile)(process.execPath, ["--import=./ask.js", "-e", "ask('from a child')"], { env: childEnvironment() }));
  test("child that builds its own URL", () => {
    const code = 'process.env.OPENAI_BASE_URL = process.env.RESPOOL_URL + "/v1"; await import("./ask.js"); await ask("by RESPOOL_URL")';
    return promisify(execFile)(process.execPath, ["--input-type=module", "-e", code], { env: childEnvironment() });
  });
  test("child that names a session", () => {
    const code = 'process.env.OPENAI_BASE_URL = process.env.RESPOOL_URL + "/s/named/v1"; await import("./ask.js"); await ask("by name")';
    return promisify(execFile)(process.execPath, ["--input-type=module", "-e", code], { env: childEnvironment() });
  });
  const answers = [];
  test("retried", { retry: 2 }, async () => {
    answers.push(await ask("again"));
    expect(answers).toEqual([answers[0], answers[0], answers[0]]);
  });
  describe("shared", { meta: { respool: { session: "greeting" } } }, () => {
    test("first", () => ask("hello"));
    test("second", { meta: { respool: { note: "Keeps its suite's session." } } }, async () => [await ask("hello"), await ask("bye")]);
  });
  test("live", { meta: { respool: { mode: "off" } } }, () => ask("never stored"));
  test("secret", async () => {
    await ask("use " + process.env.BILLING_TOKEN);
  });`;

const AGENTS = `
  import { Agent, run, tool } from "@openai/agents";
  import { replayTool } from "respool";
  import { capture } from "respool/vitest";
  import { z } from "zod";
  import { withScope } from "./node_modules/respool/dist/client/scope.js";

  const execute = replayTool("weather", async ({ city }) => {
    if (process.env.CI) throw new Error("ran");
    return "Rain in " + city;
  });
  const weather = tool({ name: "weather", description: "", parameters: z.object({ city: z.string() }), execute });
  const agent = new Agent({ name: "Guide", model: "m", tools: [weather] });

  test.concurrent.each(["Oslo", "Lima"])("%s", async (city) => {
    const result = await run(agent, city, { stream: city === "Lima" });
    for await (const _ of city === "Lima" ? result : []);
    await withScope({ tag: "judge" }, () => ask("judge"));
    const { requests, transcript, toolCalls } = await capture();
    expect(requests.map(({ path }) => path)).toEqual(["/v1/responses", "/v1/responses"]);
    expect(toolCalls).toMatchObject([{ name: "weather", input: { city }, output: "Rain in " + city, status: "ok" }]);
    expect(transcript.conversations).toHaveLength(1);
    expect(transcript.conversations[0].items.at(-1).text).toBe(result.finalOutput);
    if (process.env.CI) expect(process.env).toMatchObject({
      OPENAI_API_KEY: expect.stringContaining("placeholder"),
      OPENAI_AGENTS_DISABLE_TRACING: "1",
    });
  });`;

test("every kind of caller lands in its own test's session, and replays from there", async () => {
  const dir = vitestProject(
    { "test/callers.test.js": CALLERS, "agents.test.js": AGENTS },
    { isolate: false, maxWorkers: 1 },
  );
  installed(dir);
  const api = await upstream(({ body, number }) =>
    body.tools && body.input.length === 1
      ? calls("weather", { city: body.input[0].content })
      : `Answer ${number}`,
  );

  const live = await runVitest(dir, { upstream: api });
  expect(live.code, live.output).toBe(0);
  const recordings = join(dir, "recordings");
  expect(sessionsIn(recordings)).toEqual({
    "agents.test.js/Oslo": expect.objectContaining({ length: 4 }),
    "agents.test.js/Lima": expect.objectContaining({ length: 4 }),
    "test/callers.test.js/(hooks)": ["after all", "before all [redacted]"],
    "test/callers.test.js/(module)": ["at module level"],
    "test/callers.test.js/Orders/(hooks)": ["before orders"],
    "test/callers.test.js/Orders/Ships ../fast?": ["after each", "before each", "in the test"],
    "test/callers.test.js/server": ["through a server"],
    "test/callers.test.js/restored/node:http one": ["one"],
    "test/callers.test.js/restored/node:http two": ["two"],
    "test/callers.test.js/fixture": ["set up", "torn down"],
    "test/callers.test.js/child": ["from a child"],
    "test/callers.test.js/child that builds its own URL": ["by RESPOOL_URL"],
    "test/callers.test.js/retried": ["again"],
    "test/callers.test.js/secret": ["use [redacted]"],
    greeting: ["bye", "hello"],
    named: ["by name"],
  });
  expect(filesIn(recordings).join("\n")).toMatch(
    /^test\/callers\.test\.js\/orders\/ships\/fast~\w{12}\/in-the-test\./m,
  );
  expect(filesIn(recordings).filter((file) => /silent|stubbed|live|greeting\/session/.test(file))).toEqual(
    [],
  );
  const onDisk = everythingIn(recordings);
  expect(onDisk).not.toContain(dir);

  const liveCalls = api.requests.length;
  const replay = await runVitest(dir, { upstream: api, env: { CI: "true" } });
  expect(replay.code, replay.output).toBe(0);
  // Only the test that turned replay off goes live, and with the real key.
  expect(
    api.requests.slice(liveCalls).map(({ body, headers }) => [body.input, headers.authorization]),
  ).toEqual([["never stored", `Bearer ${API_KEY}`]]);
  expect(everythingIn(recordings)).toBe(onDisk);
});
