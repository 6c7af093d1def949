import { EventEmitter, once } from "node:events";
import { promiseHooks } from "node:v8";
import { Agent, Runner, Usage, webSearchTool } from "@openai/agents";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { spansByKind, toolCalls } from "vitest-evals/harness";
import { z } from "zod";
import { openaiAgentsHarness } from "../../../src/harness/agents/index.ts";
import { calls, reasons, responseFor, says } from "../../support/replies.ts";
import { sendError, sendJson } from "../../support/upstream.ts";
import { agent, evaluate, failureOf, idTool, liveModel, outline, runnerAt } from "./support.ts";

const lookup = idTool("lookup", async ({ id }) => ({ id, found: true }));
const clerk = agent("clerk", { tools: [lookup] });
const ANSWER = '{"id":"7","found":true}';

describe("the HarnessRun", () => {
  test.each([false, true])("has output, events, usage and spans (stream: %s)", async (stream) => {
    const model = await liveModel();
    const run = await model.run({ agent: clerk, runOptions: { stream } });

    expect(model.requests[0].body.stream).toBe(stream);
    expect(run.output).toBe(ANSWER);
    expect(outline(run)).toEqual([
      "system: clerk",
      "user: Go",
      "tool_call lookup",
      "tool_result lookup",
      `assistant: ${ANSWER}`,
    ]);
    expect(toolCalls(run)).toEqual([
      { name: "lookup", arguments: { id: "7" }, status: "ok", result: { id: "7", found: true } },
    ]);
    expect(run.usage).toMatchObject({ provider: "openai", model: "gpt-test", toolCalls: 1 });
    const [first, second] = spansByKind(run, "model").map(
      ({ attributes }) => attributes["gen_ai.usage.input_tokens"],
    );
    expect(run.usage.inputTokens).toBe(first + second);
    const { spans } = run.traces[0];
    expect(spans.map(({ kind }) => kind)).toEqual(["run", "agent", "model", "model", "tool"]);
    for (const span of spans) expect(span).toMatchObject({ status: "ok", durationMs: expect.any(Number) });
  });

  test("names the default model and sums reasoning tokens", async () => {
    const model = await liveModel(({ body, response }) => {
      const reply = responseFor(body, [reasons("Hm"), says("Hi")]);
      reply.usage.output_tokens_details.reasoning_tokens = 11;
      sendJson(response, reply);
    });
    const run = await model.run({ agent: new Agent({ name: "plain" }) });
    expect(run.usage).toMatchObject({ model: model.requests[0].body.model, reasoningTokens: 11 });
    expect(outline(run)).toEqual(["user: Go", "assistant: Hi"]);
  });

  test("comes from any model provider, with no HTTP at all", async () => {
    const replies = [
      ...[1, 2].map((id) => ({
        type: "function_call",
        callId: `call_${id}`,
        name: "lookup",
        arguments: `{"id":"${id}"}`,
      })),
      says("Done"),
    ];
    const getResponse = async () => ({ output: [replies.shift()], usage: new Usage({ totalTokens: 5 }) });
    const runner = new Runner({ modelProvider: { getModel: () => ({ getResponse }) }, model: "own" });
    const run = await evaluate(openaiAgentsHarness({ agent: clerk.clone({ model: "" }), runner }));
    expect(run).toMatchObject({ output: "Done", usage: { model: "own", totalTokens: 15, toolCalls: 2 } });
    expect(run.usage.provider).toBeUndefined();
  });

  test("shows a history that it is given, with inline images by their size, and counts only its own calls", async () => {
    const image = { type: "input_image", image: `data:image/png;base64,${"A".repeat(978)}` };
    const history = [
      { type: "function_call", callId: "c1", name: "lookup", arguments: "{}" },
      { type: "function_call_result", callId: "c1", name: "lookup", status: "completed", output: "old" },
      { role: "user", content: [image] },
    ];
    const run = await (await liveModel(() => "A cat")).run({ agent: clerk }, history);
    expect(toolCalls(run)).toMatchObject([{ name: "lookup", result: "old" }]);
    expect(run.session.events[3].content).toEqual([{ ...image, image: "[1000 characters of inline data]" }]);
    expect(run.usage.toolCalls).toBe(0);
  });

  test("lists hosted tool calls with their results and failures", async () => {
    const model = await liveModel(() => [
      { id: "ws_1", type: "web_search_call", status: "completed", action: { type: "search", query: "tea" } },
      {
        id: "fs_1",
        type: "file_search_call",
        status: "completed",
        queries: ["tea"],
        results: [{ text: "Oolong" }],
      },
      {
        id: "mcp_1",
        type: "mcp_call",
        server_label: "shop",
        name: "stock",
        arguments: '{"sku":1}',
        error: "Down",
      },
      "Found",
    ]);
    const run = await model.run({ agent: agent("scout", { tools: [webSearchTool()] }) });
    expect(toolCalls(run)).toEqual([
      { name: "web_search_call", arguments: { type: "search", query: "tea" }, status: "ok" },
      {
        name: "file_search_call",
        arguments: { queries: ["tea"] },
        status: "ok",
        result: [{ text: "Oolong" }],
      },
      { name: "mcp_call", arguments: { sku: 1 }, status: "error", error: { message: "Down" } },
    ]);
  });

  test("shows a handoff, the next agent's instructions, and a nested agent's calls without its messages", async () => {
    const model = await liveModel();
    const desk = agent("desk", { tools: [clerk.asTool({ toolName: "ask_clerk" })] });
    const run = await model.run({ agent: agent("triage", { handoffs: [desk] }) });
    expect(outline(run).slice(0, -1)).toEqual([
      "system: triage",
      "user: Go",
      "tool_call transfer_to_desk",
      "tool_result transfer_to_desk",
      "system: desk",
      "tool_call ask_clerk",
      "tool_call lookup",
      "tool_result lookup",
      "tool_result ask_clerk",
    ]);
    expect(run.usage.metadata.requests).toBe(model.requests.length);
    expect(spansByKind(run, "handoff")).toHaveLength(1);
    expect(spansByKind(run, "agent")[1].parentId).toBe(spansByKind(run, "tool")[0].id);
  });
});

describe("failures", () => {
  const explode = async () => {
    await null;
    throw new RangeError("No such parcel");
  };
  test.each([
    ["the default error text", explode, {}, "An error occurred"],
    ["its own errorFunction", explode, { errorFunction: () => "Sorry" }, "Sorry"],
    ["a timeout that is not reached", explode, { timeoutMs: 60_000 }, "An error occurred"],
    ["a synchronous throw", () => "".repeat(-1), {}, "An error occurred"],
  ])("a tool that threw shows as an error, with %s", async (_, execute, config, told) => {
    const model = await liveModel();
    const run = await model.run({ agent: agent("clerk", { tools: [idTool("lookup", execute, config)] }) });
    const { message } = await failureOf(Promise.resolve().then(execute));
    expect(toolCalls(run)).toMatchObject([{ status: "error", error: { message, type: "RangeError" } }]);
    expect(run.output).toContain(told);
  });

  test("a tool that catches its own error is ok, also when it is hand-made", async () => {
    const recover = async () => (await explode().catch(() => "")) + (await explode().catch(() => "fine"));
    const tools = [idTool("a", recover), { ...lookup, name: "b", invoke: recover }];
    const run = await (await liveModel()).run({ agent: agent("clerk", { tools }) });
    expect(toolCalls(run).map(({ status }) => status)).toEqual(["ok", "ok"]);
  });

  test("arguments that do not fit the schema show as an error", async () => {
    const model = await liveModel(({ number }) => (number === 1 ? calls("lookup", { id: 7 }) : "Sorry"));
    expect(toolCalls(await model.run({ agent: clerk }))).toMatchObject([{ status: "error" }]);
  });

  test.each([false, true])(
    "a failed model call leaves the run so far on the error (stream: %s)",
    async (stream) => {
      const model = await liveModel(({ number, response }) =>
        number === 1 ? ["Looking", calls("lookup", { id: "7" })] : sendError(response, 400, "Too long"),
      );
      const agentFactory = ({ context }) => context.setArtifact("seed", 1) && clerk;
      const { vitestEvalsRun: run } = await failureOf(
        model.run({ agent: agentFactory, runOptions: { stream } }),
      );
      expect(outline(run).slice(2)).toEqual(["assistant: Looking", "tool_call lookup", "tool_result lookup"]);
      expect(run).toMatchObject({ artifacts: { seed: 1 }, errors: [{ message: "400 Too long" }] });
      expect(run.usage.totalTokens).toBeGreaterThan(0);
      expect(spansByKind(run, "model").map(({ status }) => status)).toEqual(["ok", "error"]);
    },
  );

  test("a tool whose error ends the run is in the partial run", async () => {
    const tools = [idTool("lookup", explode, { errorFunction: null })];
    const error = await failureOf((await liveModel()).run({ agent: agent("clerk", { tools }) }));
    expect(toolCalls(error.vitestEvalsRun)).toMatchObject([{ error: { message: "No such parcel" } }]);
  });

  test("a factory that throws leaves the input on the error", async () => {
    const error = await failureOf((await liveModel()).run({ agent: explode }));
    expect(outline(error.vitestEvalsRun)).toEqual(["user: Go"]);
  });

  test.each([false, true])("the test's signal aborts the run (stream: %s)", async (stream) => {
    const controller = new AbortController();
    const model = await liveModel(() => controller.abort());
    const error = await failureOf(
      model.run({ agent: clerk, runOptions: { stream } }, "Go", controller.signal),
    );
    expect(error.message).toMatch(/abort/i);
  });

  test("wrong options are refused at once", () => {
    expect(() => openaiAgentsHarness({ runner: {} })).toThrow("agent: expected");
    expect(() => openaiAgentsHarness({ agent: clerk })).toThrow("requires runner");
    expect(() => openaiAgentsHarness({ agent: clerk, runner: {}, toolreplay: {} })).toThrow(
      'unknown key "toolreplay"',
    );
    expect(() => openaiAgentsHarness({ agent: clerk, runner: {}, toolReplay: { a: { keys: 1 } } })).toThrow(
      '"keys"',
    );
  });

  test("an SDK without the hook is a clear error", async () => {
    const { getAllTools } = Agent.prototype;
    onTestFinished(() => void Object.assign(Agent.prototype, { getAllTools }));
    Agent.prototype.getAllTools = undefined;
    await expect((await liveModel()).run({ agent: clerk })).rejects.toThrow(
      "has no Agent.prototype.getAllTools",
    );
  });

  test.for([
    ["getAllTools", [], false],
    ["getSystemPrompt", "clerk", true],
  ])("an SDK that no longer calls %s is a clear error", async ([name, value, stream]) => {
    const skipping = agent("clerk");
    // Gone by the end of the run, so that it does not count as the agent's own override.
    skipping[name] = async () => value;
    skipping.on("agent_end", () => delete skipping[name]);
    await expect((await liveModel()).run({ agent: skipping, runOptions: { stream } })).rejects.toThrow(
      `ran without calling Agent.prototype.${name}`,
    );
  });

  test("an agent that overrides a hooked method still runs, also under a spy on the runner", async () => {
    const { run } = Runner.prototype;
    onTestFinished(() => void Object.assign(Runner.prototype, { run }));
    vi.spyOn(Runner.prototype, "run");
    const own = Object.assign(agent("clerk"), { getSystemPrompt: async () => "Own" });
    expect((await (await liveModel()).run({ agent: own })).output).toBe("Hello");
  });

  test("an SDK whose tool errors cannot be seen is a clear error, before any model call", async () => {
    const onInit = vi.spyOn(promiseHooks, "onInit").mockReturnValue(() => {});
    onTestFinished(() => onInit.mockRestore());
    const model = await liveModel();
    await expect(model.run({ agent: clerk })).rejects.toThrow("hides the exception of a tool that throws");
    expect(model.requests).toEqual([]);
  });
});

describe("options", () => {
  test("factories run for each input, and metadata and artifacts reach them and the tools", async () => {
    const model = await liveModel();
    const note = idTool(
      "note",
      async (_, { context }) => context.setArtifact("seen", context.metadata.topic) && "ok",
    );
    const runner = vi.fn(async () => runnerAt(model.url));
    const harness = openaiAgentsHarness({
      metadata: ({ input }) => ({ topic: input.toUpperCase() }),
      agent: async ({ input, context }) => agent(`${input} ${context.metadata.topic}`, { tools: [note] }),
      runner,
    });
    const runs = await Promise.all(["tea", "gin"].map((input) => evaluate(harness, input)));
    expect(runs.map((run) => [outline(run)[0], run.artifacts.seen])).toEqual([
      ["system: tea TEA", "TEA"],
      ["system: gin GIN", "GIN"],
    ]);
    expect(runner).toHaveBeenCalledTimes(2);
  });

  test("runOptions reach the SDK, and may replace the context", async () => {
    const model = await liveModel();
    const tools = [idTool("who", async (_, { context }) => context.user)];
    const run = await model.run({
      agent: agent("clerk", { tools }),
      runOptions: ({ input }) => ({ context: { user: input } }),
    });
    expect(run.output).toBe("Go");
    await expect(model.run({ agent: clerk, runOptions: { maxTurns: 1 } })).rejects.toThrow("Max turns");
  });

  test("an output that is not JSON needs a selector", async () => {
    const model = await liveModel(() => '{"day":"2026-03-30"}');
    const planner = agent("planner", { outputType: z.object({ day: z.string() }) });
    expect((await model.run({ agent: planner })).output).toEqual({ day: "2026-03-30" });

    const run = async ({ runner, agent, input }) => ({
      output: new Date((await runner.run(agent, input)).finalOutput.day),
    });
    const without = await model.run({ agent: planner, run });
    expect(without.output).toBeUndefined();
    expect(without.session.metadata.outputOmitted).toContain("is a Date");
    expect(
      (await model.run({ agent: planner, run, output: ({ result }) => result.output.getUTCDate() })).output,
    ).toBe(30);
    await expect(model.run({ agent: planner, run, output: ({ result }) => result })).rejects.toThrow(
      "output.output is a Date",
    );
  });

  test("a custom run keeps the usage of every turn, and history that it passes on shows once", async () => {
    const model = await liveModel(({ number }) => `Answer ${number}`);
    const chat = async ({ runner, agent, input, runOptions }) => {
      const { history } = await runner.run(agent, input, runOptions);
      return {
        output: (await runner.run(agent, [...history, { role: "user", content: "More" }])).finalOutput.length,
      };
    };
    const run = await model.run({ agent: clerk, run: chat });
    expect(outline(run)).toEqual([
      "system: clerk",
      "user: Go",
      "assistant: Answer 1",
      "user: More",
      "assistant: Answer 2",
    ]);
    expect(run).toMatchObject({ output: 8, usage: { metadata: { requests: 2 } } });
  });

  test("a run resumed after an approval shows each call and counts each turn once", async () => {
    const model = await liveModel();
    const careful = agent("careful", { tools: [idTool("pay", async () => "paid", { needsApproval: true })] });
    expect(toolCalls(await model.run({ agent: careful }))).toMatchObject([{ status: "pending" }]);

    const approve = async ({ runner, agent, input }) => {
      const { state, interruptions } = await runner.run(agent, input);
      state.approve(interruptions[0]);
      return runner.run(agent, state);
    };
    const run = await model.run({ agent: careful, run: approve });
    expect(outline(run).slice(1)).toEqual([
      "user: Go",
      "tool_call pay",
      "tool_result pay",
      "assistant: paid",
    ]);
    expect(run.usage.metadata.requests).toBe(2);
  });

  test("a custom run may call the tools itself, or return a HarnessRun", async () => {
    const model = await liveModel();
    const direct = async ({ runtime }) => ({ output: await runtime.tools[0].invoke({}, '{"id":"1"}') });
    expect(toolCalls(await model.run({ agent: clerk, run: direct }))).toMatchObject([
      { name: "lookup", status: "ok" },
    ]);

    const own = { output: 1, session: { events: [] }, usage: { totalTokens: 3 }, errors: [] };
    expect(await model.run({ agent: clerk, run: () => own })).toEqual(own);
  });
});

describe("the user's objects", () => {
  test("the agent and its tools are not changed, and its listeners fire", async () => {
    const frozen = Object.freeze(agent("clerk", { tools: Object.freeze([Object.freeze({ ...lookup })]) }));
    const onTool = vi.fn();
    frozen.on("agent_tool_end", onTool);
    const output = ({ result }) => result.lastAgent === frozen;
    const run = await (await liveModel()).run({ agent: frozen, toolReplay: { lookup: true }, output });
    expect(run.output).toBe(true);
    expect(onTool).toHaveBeenCalledOnce();
  });

  test("outside a harness run the SDK gets the user's own tools, even while one is under way", async () => {
    const gate = new EventEmitter();
    const opened = once(gate, "open");
    const model = await liveModel();
    const waiting = agent("waiting", { tools: [idTool("wait", () => opened)] });
    const running = model.run({ agent: waiting, toolReplay: { wait: true } });
    await vi.waitFor(() => expect(model.requests).toHaveLength(1));
    expect((await waiting.getAllTools({}))[0]).toBe(waiting.tools[0]);
    await runnerAt(model.url).run(clerk, "Beside");
    gate.emit("open");
    expect(toolCalls(await running).map(({ name }) => name)).toEqual(["wait"]);
  });
});

describe("a stub runner", () => {
  const call = { type: "function_call", callId: "c1", name: "lookup", arguments: '{"id":"7"}' };
  const result = { type: "function_call_result", callId: "c1", name: "lookup", output: "found" };
  const answer = { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done" }] };
  const items = [
    { type: "tool_call_item", rawItem: call },
    { type: "tool_call_output_item", rawItem: result, output: "found" },
    { type: "message_output_item", rawItem: answer },
  ];
  const runOf = (returned) =>
    evaluate(
      openaiAgentsHarness({ agent: { name: "clerk", model: "m" }, runner: { run: async () => returned } }),
    );

  test.each([
    ["newItems, and responses with only an id", { newItems: items, rawResponses: [{ id: "r" }] }],
    ["newItems alone", { newItems: items }],
    ["items as output", { output: items }],
    [
      "a history",
      {
        input: "Go",
        newItems: [],
        rawResponses: [],
        history: [{ role: "user", content: "Go" }, call, result, answer],
      },
    ],
  ])("that gives %s has its call listed", async (_, fields) => {
    const run = await runOf({ finalOutput: "Done", ...fields });
    expect(outline(run)).toEqual(["user: Go", "tool_call lookup", "tool_result lookup", "assistant: Done"]);
    expect(toolCalls(run)).toMatchObject([{ name: "lookup", arguments: { id: "7" }, result: "found" }]);
    expect([run.output, run.usage.totalTokens]).toEqual(["Done", undefined]);
  });

  test("has its state's usage counted once", async () => {
    const run = await runOf({
      newItems: items,
      state: { usage: { inputTokens: 13, outputTokens: 8, totalTokens: 21 } },
    });
    expect(run.usage).toMatchObject({ model: "m", totalTokens: 21, toolCalls: 1 });
  });
});
