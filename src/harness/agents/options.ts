import type { FunctionTool, NonStreamRunOptions, RunContext, Runner, RunResult, Tool } from "@openai/agents";
import type { HarnessContext, HarnessRun, JsonValue } from "vitest-evals/harness";
import type { ReplayMode, ToolRecording } from "vitest-evals/replay";
import * as z from "zod";
import { checkToolRules } from "../../client/replay-tool.js";
import { checkSettings } from "../../config/schema.js";
import { RespoolError } from "../../core/errors.js";
import type { Awaitable } from "../../matching/rules.js";

export type Metadata = Record<string, unknown>;
type ValueOrFactory<Value, Args> = Value | ((args: Args) => Awaitable<Value>);

/** What tools find in `runContext.context`, unless `runOptions` gives another context. */
export interface OpenAiAgentsRuntimeContext<Meta = Metadata> extends Omit<HarnessContext, "signal"> {
  metadata: Meta;
}

export type OpenAiAgentsRunOptions<Context = unknown> = Omit<NonStreamRunOptions<Context>, "stream"> & {
  stream?: boolean;
};

export type OpenAiAgentsReplayMode = ReplayMode;

/** The least that the harness needs of a tool, as for one that is written by hand. */
export type OpenAiAgentsTool<_Input = string> = Record<string, unknown> & {
  name?: string;
  toolName?: string;
  type?: string;
  invoke?: (...args: unknown[]) => unknown;
};

/** The least that the harness needs of a runner, as for a fake one. */
export interface OpenAiAgentsRunner<
  Agent,
  Input,
  Context,
  Result,
  Output extends JsonValue | undefined = JsonValue | undefined,
> {
  run(
    agent: Agent,
    input: Input,
    options?: OpenAiAgentsRunOptions<Context>,
  ): Awaitable<Result | HarnessRun<Output>>;
}

export interface OpenAiAgentsRuntime<Input = string, Context = OpenAiAgentsRuntimeContext> {
  context: Context;
  runOptions: NonStreamRunOptions<Context>;
  signal?: AbortSignal;
  /** The agent's own tools, watched and replayed, for an entry point that calls them itself. */
  tools: (Tool & OpenAiAgentsTool<Input>)[];
}

export interface OpenAiAgentsCreateAgentArgs<Input = string, Meta = Metadata> {
  input: Input;
  context: HarnessContext & { metadata: Meta };
}

export interface OpenAiAgentsHarnessRunArgs<
  Agent,
  Input = string,
  AgentRunner = Runner,
  Context = OpenAiAgentsRuntimeContext,
  Meta = Metadata,
> extends OpenAiAgentsCreateAgentArgs<Input, Meta> {
  agent: Agent;
  runner: AgentRunner;
  runOptions: NonStreamRunOptions<Context>;
  runtime: OpenAiAgentsRuntime<Input, Context>;
}

export interface OpenAiAgentsHarnessResultArgs<
  Agent,
  Input = string,
  AgentRunner = Runner,
  Result = unknown,
  Context = OpenAiAgentsRuntimeContext,
  Meta = Metadata,
> extends OpenAiAgentsHarnessRunArgs<Agent, Input, AgentRunner, Context, Meta> {
  result: Result;
}

/** The second argument of a replayed tool's `key` and `version`. */
export interface OpenAiAgentsToolContext<Input = string, Meta = Metadata>
  extends Omit<HarnessContext, "artifacts"> {
  input: Input;
  metadata: Meta;
  runContext: RunContext;
  details: Parameters<FunctionTool["invoke"]>[2];
  tool: FunctionTool;
}

// Methods, so that a callback may declare the narrower types of its own tool.
export interface OpenAiAgentsToolReplayConfig<Args = JsonValue, Result = JsonValue, Input = string> {
  key?(args: Args, context: OpenAiAgentsToolContext<Input>): unknown;
  sanitize?(
    recording: ToolRecording<Args & JsonValue, Result & JsonValue>,
  ): Awaitable<ToolRecording<Args & JsonValue, Result & JsonValue>>;
  version?: string | ((args: Args, context: OpenAiAgentsToolContext<Input>) => Awaitable<string>);
}

export type OpenAiAgentsToolRecording<
  Args extends JsonValue = JsonValue,
  Result extends JsonValue = JsonValue,
> = ToolRecording<Args, Result>;

export type OpenAiAgentsToolReplayPolicy<Input = string> =
  boolean | OpenAiAgentsToolReplayConfig<JsonValue, JsonValue, Input>;

export type OpenAiAgentsToolReplayPolicies<Input = string> = Record<
  string,
  OpenAiAgentsToolReplayPolicy<Input>
>;

export interface OpenAiAgentsHarnessOptions<
  Agent,
  Input = string,
  AgentRunner = Runner,
  Result = unknown,
  Context = OpenAiAgentsRuntimeContext,
  Output = JsonValue | undefined,
  Meta = Metadata,
> {
  name?: string;
  /** Given to the factories and callbacks as `context.metadata`. */
  metadata?: ValueOrFactory<Meta, { input: Input }>;
  agent: ValueOrFactory<Agent, OpenAiAgentsCreateAgentArgs<Input, Meta>>;
  /** Needed unless `run` is given. */
  runner?: ValueOrFactory<
    AgentRunner,
    Omit<OpenAiAgentsHarnessRunArgs<Agent, Input, never, Context, Meta>, "runner">
  >;
  runOptions?: ValueOrFactory<
    // A runner of your own may take options that the SDK does not know.
    OpenAiAgentsRunOptions<Context> | (OpenAiAgentsRunOptions<Context> & Record<string, unknown>) | undefined,
    OpenAiAgentsCreateAgentArgs<Input, Meta> & { agent: Agent }
  >;
  /** The app's own entry point, called in place of `runner.run`. */
  run?: (args: OpenAiAgentsHarnessRunArgs<Agent, Input, AgentRunner, Context, Meta>) => Awaitable<Result>;
  /** Makes the run's `output`, which must be JSON, from the result. */
  output?: (
    args: OpenAiAgentsHarnessResultArgs<Agent, Input, AgentRunner, Result, Context, Meta>,
  ) => Awaitable<Output>;
  /** The function tools to record and replay, by name. */
  toolReplay?: OpenAiAgentsToolReplayPolicies<Input>;
}

/** What the SDK's `Runner.run` gives for this agent. */
type NativeResult<Agent> = Omit<RunResult<unknown, never>, "finalOutput"> & {
  finalOutput:
    | (Agent extends { processFinalOutput(text: string): infer Final } ? Final : unknown)
    | undefined;
};

/** What `runner.run` gives for this agent, where the runner may be a fake one. */
export type RunnerResult<Agent, AgentRunner> = AgentRunner extends Runner
  ? NativeResult<Agent>
  : AgentRunner extends { run(...args: never[]): infer Result }
    ? Awaited<Result>
    : NativeResult<Agent>;

type OutputField<Result> = "finalOutput" extends keyof Result
  ? Result["finalOutput"]
  : Result extends { newItems: unknown; rawResponses: unknown }
    ? undefined
    : "output" extends keyof Result
      ? Result["output"]
      : unknown;

export type InferredOutput<Result> = [OutputField<Result>] extends [infer Safe extends JsonValue | undefined]
  ? Safe
  : JsonValue | undefined;

const objectOrFactory = z.custom(
  (value) => typeof value === "function" || (typeof value === "object" && value !== null),
  "expected an object, or a function that makes one",
);
const callback = z.custom((value) => typeof value === "function", "expected a function");

const optionsSchema = z.strictObject({
  name: z.string().optional(),
  metadata: objectOrFactory.optional(),
  agent: objectOrFactory,
  runner: objectOrFactory.optional(),
  runOptions: objectOrFactory.optional(),
  run: callback.optional(),
  output: callback.optional(),
  toolReplay: z.record(z.string(), z.unknown()).optional(),
});

export function checkOptions(options: { runner?: unknown; run?: unknown; toolReplay?: object }): void {
  checkSettings(optionsSchema, options, (name) => name, "options for openaiAgentsHarness");
  if (!options.runner && !options.run) {
    throw new RespoolError(
      "bad_config",
      "openaiAgentsHarness requires runner, or run for a custom entry point. Add runner: () => new Runner().",
    );
  }
  for (const [name, rules] of Object.entries(options.toolReplay ?? {}))
    if (rules && rules !== true) checkToolRules(name, rules, "toolReplay");
}
