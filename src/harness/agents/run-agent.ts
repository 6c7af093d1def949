import {
  type Agent,
  run as defaultRun,
  type NonStreamRunOptions,
  Runner,
  RunState,
  StreamedRunResult,
} from "@openai/agents";
import type { JsonValue } from "vitest-evals/harness";
import { findNonJson } from "../../client/json-safety.js";
import { RespoolError } from "../../core/errors.js";
import { asObject, asObjects } from "../../core/json/values.js";
import type { Awaitable } from "../../matching/rules.js";
import { checkedOutput } from "../common.js";
import type { Progress } from "./observation.js";
import type { Outcome } from "./observed-run.js";
import type {
  OpenAiAgentsCreateAgentArgs,
  OpenAiAgentsHarnessOptions,
  OpenAiAgentsHarnessRunArgs,
} from "./options.js";

export type Options = OpenAiAgentsHarnessOptions<
  Agent,
  unknown,
  Runner | undefined,
  unknown,
  unknown,
  unknown
>;
type RunArgs = OpenAiAgentsHarnessRunArgs<Agent, unknown, Runner | undefined, unknown>;

/** A function with a `run` method is an agent or a runner, and no factory of one. */
export const resolve = <Value, Args>(
  source: Value | ((args: Args) => Awaitable<Value>),
  args: Args,
): Awaitable<Value> =>
  typeof source === "function" && !("run" in source)
    ? (source as (args: Args) => Awaitable<Value>)(args)
    : (source as Value);

export async function agentOf(options: Options, given: OpenAiAgentsCreateAgentArgs<unknown>): Promise<Agent> {
  const agent = await resolve(options.agent, given);
  if (!agent)
    throw new RespoolError("bad_config", "The agent factory returned nothing. Return an Agent from it.");
  return agent;
}

/** Calls the other factories, each with what those before it made. */
export async function prepareRun(
  options: Options,
  given: OpenAiAgentsCreateAgentArgs<unknown>,
  agent: Agent,
): Promise<RunArgs> {
  const { signal, metadata, artifacts, setArtifact } = given.context;
  const chosen = await resolve(options.runOptions, { ...given, agent });
  const defaults = { stream: false, signal, context: { metadata, artifacts, setArtifact } };
  const runOptions = { ...defaults, ...chosen } as NonStreamRunOptions<unknown>;
  const runtime = {
    context: runOptions.context,
    runOptions,
    signal: runOptions.signal,
    tools: [...(agent.tools ?? [])] as RunArgs["runtime"]["tools"],
  };
  const args = { ...given, agent, runOptions, runtime };
  if ([Runner, defaultRun].some((mistaken: unknown) => mistaken === options.runner))
    throw new RespoolError(
      "bad_config",
      "`runner` is no factory of a Runner. Write runner: () => new Runner().",
    );
  return { ...args, runner: await resolve(options.runner, args) };
}

export async function runAgent({ run }: Options, args: RunArgs): Promise<unknown> {
  const { runner, agent, input, runOptions } = args;
  if (!run && typeof runner?.run !== "function")
    throw new RespoolError(
      "bad_config",
      "`runner` gave no Runner. Give one, or a function that returns one.",
    );
  const isForSdk = typeof input === "string" || Array.isArray(input) || input instanceof RunState;
  if (!run && runner instanceof Runner && !isForSdk) {
    throw new RespoolError(
      "bad_input",
      "A Runner takes a string or a list of items. For other input, give the harness a `run` that makes the prompt.",
    );
  }
  const result = await (run ? run(args) : runner?.run(agent, input as string, runOptions));
  await asObject(result)?.completed;
  // An aborted stream just ends.
  if (result instanceof StreamedRunResult && result.cancelled) runOptions.signal?.throwIfAborted();
  return result;
}

export const isNativeResult = (
  result: unknown,
): result is Progress & { interruptions?: unknown[]; finalOutput?: unknown } =>
  typeof result === "object" && result !== null && "newItems" in result && "rawResponses" in result;

function inferOutput(result: unknown, isTheApps: boolean): unknown {
  if (typeof result !== "object" || result === null) return undefined;
  // A native result's `output` is its items. One that awaits an approval has no final output, and warns when asked.
  if (isNativeResult(result)) return result.interruptions?.length ? undefined : result.finalOutput;
  if ("finalOutput" in result) return result.finalOutput;
  if (!isTheApps || !("output" in result)) return undefined;
  return asObjects(result.output).some(({ rawItem }) => rawItem) ? undefined : result.output;
}

export async function outputOf(
  { output: select, run }: Options,
  args: RunArgs,
  result: unknown,
): Promise<Pick<Outcome, "output" | "outputOmitted">> {
  if (select) return { output: checkedOutput(await select({ ...args, result })) };
  const output = inferOutput(result, run !== undefined);
  const nonJson = output === undefined ? undefined : findNonJson(output, "output");
  if (!nonJson) return { output: output as JsonValue | undefined };
  return { outputOmitted: `The ${nonJson}, which JSON cannot hold. Give the harness an output selector.` };
}
