// What programs rely on that were written for @vitest-evals/harness-openai-agents.
import { randomUUID } from "node:crypto";
import { handoff, OpenAIResponsesModel, RunContext, RunState } from "@openai/agents";
import OpenAI from "openai";
import { describe, expect, test, vi } from "vitest";
import { toolCalls } from "vitest-evals/harness";
import { openaiAgentsHarness } from "../../../src/harness/agents/index.ts";
import { agent, evaluate, failureOf, idTool, liveModel, outline, replaysOf, setToolMode } from "./support.ts";

const runWith = (options) => evaluate(openaiAgentsHarness(options));
const callFirstTool = async ({ tools }, id = "7") => ({
  finalOutput: await tools[0].invoke(new RunContext(), JSON.stringify({ id }), {
    toolCall: { callId: "c1" },
  }),
});

const agents = {
  "an Agent": (execute) => agent("desk", { tools: [idTool("ticket", execute)] }),
  "a frozen plain object": (invoke) =>
    Object.freeze({ name: "desk", tools: Object.freeze([Object.freeze({ name: "ticket", invoke })]) }),
};
const callers = {
  run: (id) => ({ run: ({ agent }) => callFirstTool(agent, id) }),
  "a fake runner": (id) => ({ runner: { run: (agent) => callFirstTool(agent, id) } }),
  "a runner's factory": (id) => ({ runner: ({ agent }) => ({ run: () => callFirstTool(agent, id) }) }),
};

describe.each(Object.entries(agents))("a tool of %s", (_, agentWith) => {
  test.each(Object.entries(callers))(
    "that %s invokes is listed, and never runs in strict",
    async (_, caller) => {
      await liveModel();
      const execute = vi.fn(async () => randomUUID());
      const options = { agent: agentWith(execute), toolReplay: { ticket: true } };
      const live = await runWith({ ...options, ...caller() });
      setToolMode("strict");
      const replay = await runWith({ ...options, ...caller() });
      await expect(runWith({ ...options, ...caller("8") })).rejects.toThrow("No recording");

      expect(execute).toHaveBeenCalledOnce();
      expect([...replaysOf(live), ...replaysOf(replay)]).toEqual(["recorded", "replayed"]);
      expect(replay.session.events.slice(1, 3)).toMatchObject([
        { type: "tool_call", id: "c1", name: "ticket", arguments: { id: "7" } },
        { type: "tool_result", toolCallId: "c1", content: live.output, durationMs: expect.any(Number) },
      ]);
    },
  );
});

test("a name that a plain agent lacks is refused before anything runs", async () => {
  await liveModel();
  const run = vi.fn();
  const error = await failureOf(runWith({ agent: { name: "desk" }, run, toolReplay: { refund: true } }));
  expect(error.message).toContain("unknown tool refund");
  expect(run).not.toHaveBeenCalled();
});

test("the SDK runs the user's own agent, unless the entry point has changed its copy", async () => {
  const model = await liveModel();
  const desk = agent("desk", { tools: [idTool("ticket", async () => "ok")] });
  const isOwn = async (change) => {
    const run = ({ agent, runner, input }) => runner.run(Object.assign(agent, change), input);
    const output = ({ result, agent }) => [result.lastAgent === desk, result.lastAgent === agent];
    return (await model.run({ agent: desk, run, output })).output;
  };
  expect(await isOwn({})).toEqual([true, true]);
  expect(await isOwn({ instructions: "Be brief." })).toEqual([false, true]);
  expect([model.requests.at(-1).body.instructions, desk.instructions]).toEqual(["Be brief.", "desk"]);
});

test("an entry point can store a run that waits for an approval, and resume it with its agent", async () => {
  const desk = agent("desk", { tools: [idTool("refund", async () => "paid", { needsApproval: true })] });
  const run = async ({ agent, runner, input }) => {
    const state = await RunState.fromString(agent, (await runner.run(agent, input)).state.toString());
    state.approve(state.getInterruptions()[0]);
    return runner.run(agent, state);
  };
  const result = await (await liveModel()).run({ agent: desk, run, toolReplay: { refund: true } });
  expect([result.output, replaysOf(result)]).toEqual(["paid", ["recorded"]]);
});

test.each([{}, { newItems: [], rawResponses: [] }])(
  "an app's own history beside %j is no transcript",
  async (fields) => {
    const history = [{ role: "assistant", content: "Last week's answer" }];
    const run = await runWith({
      agent: { name: "desk" },
      run: () => ({ finalOutput: "Done", history, ...fields }),
    });
    expect(outline(run)).toEqual(["user: Go", "assistant: Done"]);
  },
);

test("events tell their item's type and status", async () => {
  const desk = agent("desk", { tools: [idTool("ticket", async () => "ok")] });
  const { session } = await (await liveModel()).run({ agent: desk });
  expect(session.events.slice(2).map(({ metadata }) => metadata)).toMatchObject([
    { itemType: "tool_call_item", rawType: "function_call", status: "completed", outputStatus: "completed" },
    { itemType: "tool_call_output_item", rawType: "function_call_result", status: "completed" },
    { itemType: "message_output_item", rawType: "message", status: "completed" },
  ]);
});

test("the session's metadata tells of responses, guardrails and interruptions, and holds no key", async () => {
  const model = await liveModel();
  const passes = (name) => ({ name, execute: async () => ({ tripwireTriggered: false, outputInfo: name }) });
  const allows = (name) => ({ name, run: async () => ({ behavior: { type: "allow" }, outputInfo: name }) });
  const metadataOf = async (toolConfig) => {
    const desk = agent("desk", {
      model: new OpenAIResponsesModel(new OpenAI({ baseURL: model.url, apiKey: "the-api-key" }), "gpt-test"),
      tools: [idTool("ticket", async () => "ok", toolConfig)],
      inputGuardrails: [passes("in")],
      outputGuardrails: [passes("out")],
    });
    const run = await model.run({ agent: desk });
    expect(JSON.stringify(run)).not.toContain("the-api-key");
    return run.session.metadata;
  };
  const told = (outputInfo) => [{ output: { outputInfo } }];
  expect(
    await metadataOf({ inputGuardrails: [allows("tool in")], outputGuardrails: [allows("tool out")] }),
  ).toMatchObject({
    activeAgent: { name: "desk" },
    lastAgent: { name: "desk" },
    rawResponses: [{ output: [{ name: "ticket" }] }, { responseId: expect.any(String) }],
    interruptions: [],
    inputGuardrailResults: told("in"),
    outputGuardrailResults: told("out"),
    toolInputGuardrailResults: told("tool in"),
    toolOutputGuardrailResults: told("tool out"),
  });
  expect((await metadataOf({ needsApproval: true })).interruptions).toMatchObject([
    { rawItem: { name: "ticket" } },
  ]);
});

test("a fake result's stream is awaited, and its own usage and session are kept", async () => {
  const streamed = {
    usage: { totalTokens: 9, reasoningTokens: 4, retries: 1 },
    provider: "acme",
    model: "m",
  };
  streamed.completed = new Promise(setImmediate).then(
    () => Object.assign(streamed, { finalOutput: "Done" }) && 0,
  );
  const run = await runWith({ agent: { name: "desk" }, runner: { run: () => streamed } });
  expect(run).toMatchObject({ output: "Done", usage: { ...streamed.usage, provider: "acme", model: "m" } });

  const session = { events: [{ type: "message", role: "user", content: "Mine" }] };
  expect((await runWith({ agent: { name: "desk" }, run: () => ({ output: 1, session }) })).session).toEqual(
    session,
  );
});

test("a fake result's item is joined to the tool that ran by the id on its wrapper", async () => {
  const run = async (agent) => ({
    ...(await callFirstTool(agent)),
    newItems: [
      { type: "tool_call_item", callId: "c1", rawItem: { type: "function_call", name: "ticket" } },
      {
        type: "tool_call_output_item",
        callId: "c1",
        rawItem: { type: "function_call_result", output: "{}" },
      },
    ],
  });
  const result = await runWith({ agent: agents["an Agent"](async () => ({ open: true })), runner: { run } });
  expect(toolCalls(result)).toMatchObject([{ name: "ticket", result: { open: true } }]);
});

test.each([
  ["an agent", (next) => next, (target) => target],
  ["a handoff's agent", handoff, (target) => target.agent],
  ["what a handoff returns", handoff, (target) => target.onInvokeHandoff(new RunContext(), "{}")],
])("a tool that is invoked through %s in `handoffs` never runs in strict", async (_, handoffTo, follow) => {
  await liveModel();
  const execute = vi.fn(async () => randomUUID());
  const billing = agent("billing", { tools: [idTool("ticket", execute)] });
  const desk = agent("desk", { handoffs: [handoffTo(billing)] });
  billing.handoffs.push(desk);
  const run = async ({ agent }) => callFirstTool(await follow(agent.handoffs[0]));
  const options = { agent: desk, run, toolReplay: { ticket: true } };
  const live = await runWith(options);
  setToolMode("strict");
  const replay = await runWith(options);
  expect([replay.output, replaysOf(replay)]).toEqual([live.output, ["replayed"]]);
  expect(execute).toHaveBeenCalledOnce();
});

test("a tool that takes its input first does not replay the result of other input", async () => {
  await liveModel();
  const asking = (id) => ({
    agent: { name: "desk", tools: [{ name: "ticket", invoke: async ({ id }) => id }] },
    run: async ({ agent }) => ({ output: await agent.tools[0].invoke({ id }) }),
    toolReplay: { ticket: true },
  });
  await runWith(asking("7"));
  setToolMode("strict");
  expect(toolCalls(await runWith(asking("7")))).toMatchObject([{ arguments: { id: "7" }, result: "7" }]);
  await expect(runWith(asking("8"))).rejects.toThrow("No recording");
});
