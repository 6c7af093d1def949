import { AsyncLocalStorage } from "node:async_hooks";
import {
  Agent,
  getDefaultModel,
  MCPServerSSE,
  MCPServerStdio,
  MCPServerStreamableHttp,
  Runner,
  RunResult,
  RunState,
  StreamedRunResult,
  type Tool,
} from "@openai/agents";
import { currentHost } from "../../client/host.js";
import { processWide } from "../../client/scope.js";
import { RespoolError } from "../../core/errors.js";
import { asObject, asString } from "../../core/json/values.js";
import { textOf } from "../../dialects/items/read.js";
import { type AgentRun, endModelCall, type Observation, type ToolUse } from "./observation.js";
import { resultFacts } from "./result-facts.js";
import type { WatchedAgent } from "./watched-agent.js";

// `asTool` closes over its agent, so no copy of the user's agent reaches every tool. The SDK's prototypes do.

/** Where in a harness run the current async context is. */
export interface Frame {
  observation: Observation;
  watch(tool: Tool): Tool;
  agent?: WatchedAgent;
  run?: AgentRun;
  use?: ToolUse;
}

// A test runner may load this module again while the SDK, with the first copy's hooks, stays loaded.
export const frames = processWide("agentFrames", () => new AsyncLocalStorage<Frame | undefined>());
const hooks = processWide("agentHooks", () => new WeakSet<object>());

export const unsupportedSdk = (difference: string): RespoolError =>
  new RespoolError(
    "unsupported_sdk",
    `This version of @openai/agents ${difference}, which respool needs to watch a run. ` +
      "Upgrade respool, or use @openai/agents 0.20.",
  );

/** Wraps a method, once. Outside a harness run the wrapper only calls it. */
function hook<Owner extends object, Result>(
  owner: { name: string; prototype: Owner },
  name: keyof Owner & string,
  around: (frame: Frame, proceed: () => Result, self: Owner, args: unknown[]) => Result,
): void {
  const original = owner.prototype[name];
  if (typeof original !== "function") throw unsupportedSdk(`has no ${owner.name}.prototype.${name}`);
  if (hooks.has(original)) return;
  function hooked(this: Owner, ...args: unknown[]): Result {
    const proceed = (): Result => Reflect.apply(original as () => Result, this, args);
    const frame = frames.getStore();
    return frame ? around(frame, proceed, this, args) : proceed();
  }
  hooks.add(hooked);
  Object.defineProperty(owner.prototype, name, { value: hooked, writable: true, configurable: true });
}

const progressOf = (state: unknown) => new RunResult(state as ConstructorParameters<typeof RunResult>[0]);

function endRun(run: AgentRun, error?: unknown): void {
  endModelCall(run);
  const { input = [], newItems = [], rawResponses = [] } = run.progress ?? {};
  run.facts = resultFacts(run.progress);
  run.progress &&= { input, newItems: [...newItems], rawResponses: [...rawResponses] };
  Object.assign(run, { finishedAt: Date.now(), error });
}

/** The hook that a finished run never reached although it called a model. An agent's own override is not the SDK's fault. */
function bypassedHook(run: AgentRun, agent: Agent, { runs, offered }: Observation): string | undefined {
  // A spy on `Runner.prototype.run` gets hooked too, and then the run inside this one is the real one.
  if (!run.progress && runs.some(({ parent }) => parent === run)) return undefined;
  if (!run.progress) return "RunState.prototype.setCurrentAgentSpan";
  const wasReached = { getAllTools: offered.size > 0, getSystemPrompt: run.modelCalls.length > 0 };
  const name = (["getAllTools", "getSystemPrompt"] as const).find(
    (name) => !wasReached[name] && agent[name] === Agent.prototype[name],
  );
  return name && `Agent.prototype.${name}`;
}

async function watchRun(frame: Frame, proceed: () => Promise<unknown>, runner: Runner, args: unknown[]) {
  // `proceed` passes on this very list.
  args[0] = frame.agent?.forSdk(args[0]) ?? args[0];
  const [agent, input] = args;
  const progress = input instanceof RunState ? progressOf(input) : undefined;
  const run: AgentRun = {
    agent: asString(asObject(agent)?.name) ?? "agent",
    model: runner.config.model,
    parent: frame.run,
    inside: frame.use,
    progress,
    earlierResponses: progress?.rawResponses.length ?? 0,
    modelCalls: [],
    startedAt: Date.now(),
  };
  frame.observation.runs.push(run);
  const fail = (error: unknown): void => endRun(run, error);
  const finish = (result: unknown): void => {
    const isNative = result instanceof RunResult || result instanceof StreamedRunResult;
    const calledModel = isNative && result.rawResponses.length > run.earlierResponses;
    const bypassed = calledModel && bypassedHook(run, agent as Agent, frame.observation);
    if (bypassed) currentHost().onFailure?.(unsupportedSdk(`ran without calling ${bypassed}`));
    endRun(run);
  };
  try {
    const result = await frames.run({ ...frame, run, use: undefined }, proceed);
    if (result instanceof StreamedRunResult) result.completed.then(() => finish(result), fail);
    else finish(result);
    return result;
  } catch (error) {
    fail(error);
    throw error;
  }
}

async function watchTools({ observation, watch, run }: Frame, proceed: () => Promise<Tool[]>, agent: Agent) {
  endModelCall(run);
  const tools = await proceed();
  const names = observation.offered.get(agent) ?? new Set();
  for (const tool of tools) if (tool.type === "function") names.add(tool.name);
  observation.offered.set(agent, names);
  return tools.map(watch);
}

/** The SDK asks for the instructions just before each model call. */
async function watchModelCall({ run, use }: Frame, proceed: () => Promise<string | undefined>, agent: Agent) {
  const instructions = await proceed();
  if (run && !use) {
    const model = asString(agent.model || run.model || getDefaultModel());
    const modelCall = { agent: agent.name, model, instructions, startedAt: Date.now() };
    run.modelCalls[run.progress?.rawResponses.length ?? 0] = modelCall;
  }
  return instructions;
}

/** An MCP server reports a tool's exception as a result, and the SDK drops the flag that says so. */
async function watchMcpCall({ use }: Frame, proceed: () => Promise<unknown>) {
  const result = await proceed();
  const { isError, content } = asObject(result) ?? {};
  if (use && isError) use.error = { message: textOf(content) || "The MCP tool failed." };
  return result;
}

export function installHooks(): void {
  hook(Agent, "getAllTools", watchTools);
  hook(Agent, "getSystemPrompt", watchModelCall);
  hook(Runner, "run", watchRun);
  // Most errors carry no state, so it is picked up as the run starts.
  hook(RunState, "setCurrentAgentSpan", ({ run }, proceed, state) => {
    if (run) run.progress ??= progressOf(state);
    return proceed();
  });
  for (const server of [MCPServerStdio, MCPServerStreamableHttp, MCPServerSSE])
    hook<Pick<MCPServerStdio, "callToolResult">, Promise<unknown>>(server, "callToolResult", watchMcpCall);
}
