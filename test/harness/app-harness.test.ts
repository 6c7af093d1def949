import { HarnessRunSchema, toolCalls, userMessages } from "@vitest-evals/core";
import OpenAI from "openai";
import { afterEach, expect, test, vi } from "vitest";
import { callProxy } from "../../src/client/proxy.ts";
import { withScope } from "../../src/client/scope.ts";
import { JUDGE_TAG } from "../../src/core/recording.ts";
import { appHarness, recordedHarness } from "../../src/harness/index.ts";
import { replayTool } from "../../src/index.ts";
import { calls } from "../support/replies.ts";
import { API_KEY, everythingIn, proxy, temporaryDir, upstream } from "../support/setting.ts";

afterEach(() => vi.unstubAllEnvs());

const echo = ({ body }) => `Re: ${body.input}`;
const ask = (input, openai = new OpenAI({ baseURL: process.env.OPENAI_BASE_URL ?? "unset:" })) =>
  openai.responses.create({ model: "gpt-5", input });

/** No proxy around the harness: only settings, as a user's shell would give them. */
async function alone(script = echo) {
  const [dir, server] = [temporaryDir(), await upstream(script)];
  const settings = { RESPOOL_DIR: dir, RESPOOL_UPSTREAM: server.url, OPENAI_API_KEY: API_KEY };
  for (const [name, value] of Object.entries(settings)) vi.stubEnv(name, value);
  return { dir, server };
}

const CHILD = `
  const input = require("node:fs").readFileSync(0, "utf8");
  fetch(process.env.OPENAI_BASE_URL + "/responses", { method: "POST", body: JSON.stringify({ model: "gpt-5", input }) })
    .then((reply) => reply.json())
    .then(() => { console.log("done"); console.error("key", process.env.SHOP_TOKEN); process.exitCode = Number(input === "fail") * 3; });`;
const command = [process.execPath, "-e", CHILD];

test("with no proxy around it, a function and its tools are recorded, replayed and left to recordedHarness", async () => {
  const { dir, server } = await alone(({ number }) => (number === 1 ? calls("lookup", { id: 7 }) : "Paid."));
  const real = vi.fn(async () => ({ paid: true }));
  const lookup = replayTool("lookup", real);
  const harness = appHarness({
    session: () => "orders",
    async run(input) {
      const [call] = (await ask(input)).output;
      const output = JSON.stringify(await lookup(JSON.parse(call.arguments)));
      await ask([
        { role: "user", content: input },
        call,
        { type: "function_call_output", call_id: call.call_id, output },
      ]);
    },
  });
  const recorded = await harness.run("Order 7?");
  await server.close();
  vi.stubEnv("RESPOOL_MODE", "strict");
  const replayed = await harness.run("Order 7?");
  const stored = await recordedHarness({ dir }).run("orders");

  for (const run of [recorded, replayed, stored]) {
    expect(HarnessRunSchema.parse(run)).toMatchObject({ output: "Paid.", usage: recorded.usage });
    expect(toolCalls(run)).toEqual([
      { name: "lookup", arguments: { id: 7 }, status: "ok", result: { paid: true } },
    ]);
  }
  expect([recorded, replayed].map((run) => run.session.events[1].metadata.replay.status)).toEqual([
    "recorded",
    "replayed",
  ]);
  expect(real).toHaveBeenCalledOnce();
  expect([process.env.OPENAI_BASE_URL, process.env.OPENAI_API_KEY]).toEqual([undefined, API_KEY]);
});

test("a client that keeps its first base URL still works in later and in concurrent runs", async () => {
  await alone();
  const kept = {};
  const harness = appHarness({
    async run(input) {
      kept.client ??= new OpenAI({ baseURL: process.env.OPENAI_BASE_URL ?? "unset:" });
      await ask(input, kept.client);
    },
  });
  const runs = [
    await harness.run("a"),
    ...(await Promise.all(["b", "c"].map((input) => harness.run(input)))),
  ];
  expect(runs.map(({ output }) => output)).toEqual(["Re: a", "Re: b", "Re: c"]);
});

test("a miss fails the run even when the app swallows it", async () => {
  const { server } = await alone();
  vi.stubEnv("RESPOOL_MODE", "strict");
  const harness = appHarness({ run: (input) => ask(input).catch(() => "Sorry.") });
  await expect(harness.run("Hi")).rejects.toMatchObject({
    code: "miss",
    vitestEvalsRun: { errors: [{ type: "RespoolError" }] },
  });
  expect(server.requests).toEqual([]);
});

test("an app that goes round the harness's own proxy is an error", async () => {
  const { server } = await alone();
  const early = new OpenAI({ baseURL: server.url });
  await expect(
    appHarness({ run: async (input) => (await ask(input, early)).output_text }).run("Hi"),
  ).rejects.toThrow(/No request of the app/);
});

test("in a test's run, concurrent functions, commands and judges stay apart", async () => {
  const { url, openai } = await proxy({ dir: temporaryDir(), upstream: (await upstream(echo)).url });
  const root = url.replace(/\/v1$/, "");
  const { id } = await callProxy(root, "runs", { session: "test", capture: true });
  const inProcess = appHarness({
    async run(input) {
      await ask(input, openai);
      await withScope({ tag: JUDGE_TAG }, () => ask("Grade", openai));
    },
  });
  const child = appHarness({ command });
  const runs = await withScope({ proxy: root, runId: id }, () =>
    Promise.all([inProcess.run("a"), inProcess.run("b"), child.run("c"), child.run({ d: 1 })]),
  );
  const inputs = ["a", "b", "c", '{"d":1}'];
  expect(runs.map((run) => userMessages(run).map(({ content }) => content))).toEqual(
    inputs.map((input) => [input]),
  );
  expect(runs.map(({ output }) => output)).toEqual(inputs.map((input) => `Re: ${input}`));
  expect((await callProxy(root, `runs/${id}`)).entries).toHaveLength(6);
});

test("under respool run, a client made earlier is captured, and the output is the function's, the model's or the selector's", async () => {
  const { url, openai } = await proxy({ dir: temporaryDir(), upstream: (await upstream(echo)).url });
  vi.stubEnv("RESPOOL_URL", url.replace(/\/v1$/, ""));
  const returning = (value, output) =>
    appHarness({ run: (input) => ask(input, openai).then(() => value), output }).run("Hi");
  expect((await returning({ label: "a" })).output).toEqual({ label: "a" });
  expect((await returning(new Map())).output).toBe("Re: Hi");
  expect((await returning(new Map([[1, 2]]), ({ result, output }) => [result.size, output])).output).toEqual([
    1,
    "Re: Hi",
  ]);
  await expect(returning(1, () => new Date())).rejects.toThrow(/output is a Date/);
});

test("a thrown error carries the run so far", async () => {
  await alone();
  const error = new RangeError("Too far.");
  const harness = appHarness({ run: (input) => ask(input).then(() => Promise.reject(error)) });
  await expect(harness.run("Hi")).rejects.toBe(error);
  expect(HarnessRunSchema.parse(error.vitestEvalsRun)).toMatchObject({
    session: { events: [{ content: "Hi" }, { content: "Re: Hi" }] },
    errors: [{ type: "RangeError", message: "Too far." }],
  });
});

test("a command that fails shows its exit code and stderr, without credentials", async () => {
  const { dir } = await alone();
  const SHOP_TOKEN = "hunter2-hunter2-hunter2";
  const error = await appHarness({ command, env: { SHOP_TOKEN } })
    .run("fail")
    .catch((thrown) => thrown);
  expect(error.message).toMatch(/exited with code 3\.\nkey /);
  expect(error.vitestEvalsRun).toMatchObject({ artifacts: { stdout: "done\n" }, usage: { model: "gpt-5" } });
  expect(JSON.stringify(error.vitestEvalsRun) + everythingIn(dir)).not.toContain(SHOP_TOKEN);
});

test("the test's signal ends a command that hangs", async () => {
  const controller = new AbortController();
  await alone(() => controller.abort(new Error("Timed out.")));
  await expect(appHarness({ command }).run("Hi", { signal: controller.signal })).rejects.toThrow(
    "Timed out.",
  );
});

test("bad options are refused with the remedy", async () => {
  await alone();
  expect(() => appHarness({})).toThrow(/either run/);
  await expect(appHarness({ command: "python agent.py" }).run("")).rejects.toThrow(
    /program and its arguments/,
  );
  await expect(appHarness({ command: ["respool-no-such-program"] }).run("")).rejects.toThrow(/Cannot start/);
  await expect(recordedHarness().run({})).rejects.toThrow(/session option/);
});
