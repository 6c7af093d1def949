import type { Harness, HarnessContext, HarnessRun, JsonValue } from "vitest-evals/harness";
import { Evaluation } from "./evaluation.js";
import {
  checkOptions,
  type InferredOutput,
  type Metadata,
  type NativeResult,
  type OpenAiAgentsHarnessOptions,
  type OpenAiAgentsRuntimeContext,
} from "./options.js";
import type { Options } from "./run-agent.js";

/** Runs an Agents SDK app as a vitest-evals harness, replaying the tools that `toolReplay` names. */
export function openaiAgentsHarness<
  Agent extends object,
  Input = string,
  AgentRunner = undefined,
  Result = NativeResult<Agent>,
  Context = OpenAiAgentsRuntimeContext,
  Output extends JsonValue | undefined = InferredOutput<Result>,
  Meta extends object = Metadata,
>(
  options: OpenAiAgentsHarnessOptions<Agent, Input, AgentRunner, Result, Context, Output, Meta>,
): Harness<Input, Output> {
  checkOptions(options);
  const name = options.name ?? "openai-agents";
  return {
    name,
    async run(input, context) {
      const {
        artifacts = {},
        setArtifact = (key, value) => Object.assign(artifacts, { [key]: value }),
      }: Partial<HarnessContext> = context ?? {};
      const evaluation = new Evaluation(name, options as unknown as Options, input, {
        ...context,
        artifacts,
        setArtifact,
      });
      return (await evaluation.run()) as HarnessRun<Output>;
    },
  };
}
