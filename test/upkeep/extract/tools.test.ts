// The tools ran unseen, so only the model's traffic shows them.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { promisify } from "node:util";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { MCPServerStreamableHttp } from "@openai/agents";
import { generateText, stepCountIs, tool } from "ai";
import { expect, test } from "vitest";
import { z } from "zod";
import { check } from "../../../src/cli/check.ts";
import { openaiAgentsHarness } from "../../../src/harness/agents/index.ts";
import { replayTool } from "../../../src/index.ts";
import { agent, evaluate, idTool, runnerAt, usesEveryTool } from "../../harness/agents/support.ts";
import { inTurn, MISS } from "../../support/cycle.ts";
import { connect, httpServer, overHttp, rootOf } from "../../support/mcp/mcp.ts";
import { calls } from "../../support/replies.ts";
import { repository } from "../../support/setting.ts";
import { weatherScript } from "../../support/upstreams/providers.ts";
import { chat, mustNotRun, printedBy, service } from "./support.ts";

const PARAMETERS = { type: "object", properties: { id: {}, unit: { default: "kg" }, note: {} } };

/** A conversation in which the model calls `weigh({ id: 7 })` once for each of the results. */
async function extracted(results, print = JSON.stringify) {
  const shop = await service(inTurn(...results.map(() => calls("weigh", { id: 7 })), "Done"));
  const left = [...results];
  await shop.serve((started) =>
    chat(started, ["Go"], { weigh: () => left.shift() }, { print, parameters: PARAMETERS }),
  );
  return { ...shop, ...(await shop.extract()) };
}

test.for([
  ["compact JSON", '{"kg":2}', { kg: 2 }],
  ["JSON as Python writes it", '{"kg": 2.0, "by": "Zo\\u00eb"}', { kg: 2, by: "Zoë" }],
  ["a list", "[\n  1\n]", [1]],
  ["plain text", "Two kilos", "Two kilos"],
  [
    "JSON with an integer that would be rounded",
    '{"id":12345678901234567890}',
    '{"id":12345678901234567890}',
  ],
])("%s comes back, and the next request matches", async ([, text, value]) => {
  const { replay, stderr } = await extracted([text], String);
  const weigh = replayTool("weigh", mustNotRun);
  const results = [];
  const tools = { weigh: async (args) => results[results.push(await weigh(args)) - 1] };
  const writingJson = (result) => (typeof result === "string" ? result : JSON.stringify(result));
  for (const print of [writingJson, (result) => result]) {
    const replayed = await replay((started) =>
      chat(started, ["Go"], tools, { print, parameters: PARAMETERS }),
    );
    expect(replayed).toMatchObject({ result: "Done", problems: [] });
  }
  expect(results).toEqual([value, value]);
  expect(stderr).toContain("must wrap these tools, or they will really run: weigh.");
});

test("the same call twice gets its results in order, and the session passes check", async () => {
  const { dir, replay } = await extracted(["pending", "done"]);
  const weigh = replayTool("weigh", mustNotRun);
  const { result } = await replay(async () => [await weigh({ id: 7 }), await weigh({ id: 7 })]);
  expect(result).toEqual(["pending", "done"]);
  const { stdout } = await printedBy(() => check(["bug"], { dir, config: false, json: true }));
  expect(JSON.parse(stdout).problems).toEqual([]);
});

test.for([
  ["a version and a key in code", [{ id: 7 }], { version: "2", key: ({ id }) => id }],
  ["the schema's default, and null", [{ id: 7, unit: "kg", note: null }]],
  ["one argument by position", [7]],
  ["several arguments by position", [7, "kg"]],
  ["the arguments as text", ['{"id": 7}']],
])("a tool with %s is answered", async ([, args, options]) => {
  const { replay } = await extracted([{ kg: 2 }]);
  expect((await replay(() => replayTool("weigh", mustNotRun, options)(...args))).result).toEqual({ kg: 2 });
});

test.for([
  ["another value", { id: 8 }],
  ["a value that is not the default", { id: 7, unit: "lb" }],
  ["an argument too few", {}],
  ["a new version in the config", { id: 7 }, { tools: { weigh: { version: "2" } } }],
])("a call with %s misses", async ([, args, rules]) => {
  const { replay } = await extracted([{ kg: 2 }]);
  await expect(replay(() => replayTool("weigh", mustNotRun)(args), rules)).rejects.toThrow(MISS);
});

test.for([
  ["a value", () => ({ ticket: randomUUID() })],
  ["a failure", () => Promise.reject(new TypeError("connect ECONNREFUSED"))],
  [
    "text and an image",
    () => [
      { type: "text", text: "Look" },
      { type: "image", image: "data:image/png;base64,AAAA" },
    ],
  ],
])(
  "under the Agents SDK, %s comes from replayTool and from toolReplay, even in auto",
  async ([, execute]) => {
    const { serve, extract, replay } = await service(usesEveryTool());
    const run =
      (ticket, toolReplay) =>
      async ({ url }) => {
        const desk = agent("desk", { tools: [idTool("ticket", ticket)] });
        return (await evaluate(openaiAgentsHarness({ agent: desk, runner: runnerAt(url), toolReplay })))
          .output;
      };
    const result = await serve(run(execute));
    await extract();
    for (const app of [run(replayTool("ticket", mustNotRun)), run(mustNotRun, { ticket: true })])
      expect(await replay(app, { toolMode: "auto" })).toMatchObject({ result, problems: [] });
  },
);

test.for([
  [
    "Anthropic",
    (url) => createAnthropic({ baseURL: `${url}/u/anthropic/v1`, apiKey: "test" })("claude-sonnet-4-5"),
  ],
  [
    "Gemini",
    (url) =>
      createGoogleGenerativeAI({ baseURL: `${url}/u/gemini/v1beta`, apiKey: "test" })("gemini-2.5-flash"),
  ],
])("the AI SDK's tool is answered with %s, also when it failed", async ([, modelAt]) => {
  for (const execute of [async () => ({ sky: "sunny" }), () => Promise.reject(new Error("Too rainy"))]) {
    const { serve, extract, replay } = await service(weatherScript);
    const app = (execute) => async (started) => {
      const tools = { weather: tool({ inputSchema: z.object({ city: z.string() }), execute }) };
      return (
        await generateText({
          model: modelAt(rootOf(started)),
          tools,
          prompt: "Oslo?",
          stopWhen: stepCountIs(3),
        })
      ).text;
    };
    const result = await serve(app(execute));
    await extract();
    expect(await replay(app(replayTool("weather", mustNotRun)))).toMatchObject({ result, problems: [] });
  }
});

test("an MCP server's handshake, listing and results come from the traffic", async () => {
  const script = inTurn(
    calls("get_weather", { city: "Oslo" }),
    calls("roll"),
    calls("roll"),
    calls("fail"),
    "Done",
  );
  const { serve, extract, replay } = await service(script);
  const server = await httpServer();
  const app = (urlOf) => async (started) => {
    const weather = new MCPServerStreamableHttp({ url: urlOf(started), name: randomUUID() });
    await weather.connect();
    const running = runnerAt(started.url).run(agent("desk", { mcpServers: [weather] }), "Go");
    return (await running.finally(() => weather.close())).finalOutput;
  };
  await serve(app(() => server.url));
  await extract();
  server.log.length = 0;
  const options = { mcp: { weather: server.url } };
  const standIn = app((started) => `${rootOf(started)}/mcp/weather`);
  expect(await replay(standIn, options)).toMatchObject({ result: "Done", problems: [] });
  expect(server.log).toEqual([]);

  expect(await replay(standIn, { ...options, toolMode: "auto" })).toMatchObject({
    result: "Done",
    problems: [],
  });
  expect(server.log).toEqual(["start"]);
});

test.for([
  ["the text", '{"kg": 2.0}', { content: [{ type: "text", text: '{"kg": 2.0}' }] }],
  ["the blocks", '[{"type":"text","text":"2"}]', { content: [{ type: "text", text: "2" }] }],
  [
    "the whole result",
    '{"content":[{"type":"text","text":"No"}],"isError":true}',
    { content: [{ type: "text", text: "No" }], isError: true },
  ],
])("an MCP client that told the model %s gets its result back", async ([, text, expected]) => {
  const { replay } = await extracted([text], String);
  const app = async (started) =>
    (await connect(overHttp(started))).callTool({ name: "weigh", arguments: { id: 7 } });
  expect((await replay(app, { mcp: { weather: "http://127.0.0.1:9/mcp" } })).result).toEqual(expected);
});

const PYTHON_APP = `
import json
from respool import replay_tool

@replay_tool
def weigh(id: int, scale: str = "big") -> dict:
    raise SystemExit("The real tool ran.")

@replay_tool(name="weigh")
def weigh_as_text(id: int) -> str:
    raise SystemExit("The real tool ran.")

first, second, third = weigh(7), weigh(id=7), weigh_as_text(7)
print(first["kg"], str(first), json.dumps(first), second["ok"], repr(third))`;

test.skipIf(!process.env.RESPOOL_PYTHON)("Python gets values that print as the model saw them", async () => {
  const { replay } = await extracted(['{"kg": 2.0}', "{'ok': True}", '{"kg": 3}'], String);
  const env = () => ({ ...process.env, PYTHONPATH: join(repository, "python/src") });
  const { result } = await replay(() =>
    promisify(execFile)(process.env.RESPOOL_PYTHON, ["-c", PYTHON_APP], { env: env() }),
  );
  expect(result.stdout.trim()).toBe(`2.0 {"kg": 2.0} {"kg": 2.0} True '{"kg": 3}'`);
});

test("a miss beside an inferred recording names only the argument that differs", async () => {
  const { replay } = await extracted([{ kg: 2 }]);
  const app = async (started) =>
    (await connect(overHttp(started))).call("weigh", { id: 8 }).catch(({ message }) => message);
  const { result } = await replay(app, { mcp: { weather: "http://127.0.0.1:9/mcp" } });
  expect(result).toMatch(/\.json\n +input\.id:\n +recorded: 7\n +received: 8\n/);
});
