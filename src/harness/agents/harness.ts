import {
  attachHarnessRunToError,
  type Harness,
  type HarnessContext,
  type HarnessRun,
  isHarnessRun,
  isNormalizedSession,
  type JsonValue,
  resolveHarnessRunErrors,
  serializeError,
} from "vitest-evals/harness";
import { watchModelReplies } from "../../client/current-run.js";
import { findBackend } from "../../client/find-backend.js";
import { withHost } from "../../client/host.js";
import { asObject } from "../../core/json/values.js";
import { completed, contextOf } from "../common.js";
import { LocalTools } from "./local-tools.js";
import type { Observation } from "./observation.js";
import { acceptedAnswers, type Outcome, observedRun } from "./observed-run.js";
import {
  checkOptions,
  type InferredOutput,
  type Metadata,
  type OpenAiAgentsHarnessOptions,
  type OpenAiAgentsRuntimeContext,
  type RunnerResult,
} from "./options.js";
import { type Replaying, replayOrRun } from "./replay-invocation.js";
import { resultFacts } from "./result-facts.js";
import { agentOf, type Options, outputOf, prepareRun, resolve, runAgent } from "./run-agent.js";
import { type Frame, frames, installHooks } from "./sdk-hooks.js";
import { stubRun, usageOfStub } from "./stub-result.js";
import { checkToolErrorsAreSeen } from "./swallowed-error.js";
import { checkToolNames } from "./tool-names.js";
import { toolWatcher } from "./watch-tool.js";
import { WatchedAgent } from "./watched-agent.js";

/** Runs an Agents SDK app as a vitest-evals harness, replaying the tools that `toolReplay` names. */
export function openaiAgentsHarness<
  Agent extends object,
  Input = string,
  AgentRunner = undefined,
  Result = RunnerResult<Agent, AgentRunner>,
  Context = OpenAiAgentsRuntimeContext,
  Output extends JsonValue | undefined = InferredOutput<Result>,
  Meta extends object = Metadata,
>(
  options: OpenAiAgentsHarnessOptions<Agent, Input, AgentRunner, Result, Context, Output, Meta>,
): Harness<Input, Output> {
  checkOptions(options);
  const name = options.name ?? "openai-agents";
  const run = (input: Input, context: HarnessContext) =>
    runHarness(name, options as unknown as Options, input, { ...context, ...contextOf(context) });
  return { name, run } as Harness<Input, Output>;
}

async function runHarness(
  name: string,
  options: Options,
  input: unknown,
  context: HarnessContext,
): Promise<HarnessRun> {
  const observation: Observation = { runs: [], uses: [], offered: new Map() };
  const localTools = new LocalTools();
  const endings: Promise<unknown>[] = [];
  // Misses and the like, which fail the run even when the SDK turned them into text for the model.
  const failures: unknown[] = [];
  const startedAt = Date.now();
  const report = (ending: Omit<Outcome, "name" | "input" | "startedAt">): HarnessRun =>
    observedRun(observation, { name, input, startedAt, ...ending });
  const withArtifacts = (run: HarnessRun): HarnessRun =>
    completed(run, run.output, { artifacts: { ...context.artifacts, ...run.artifacts } });

  async function execute(): Promise<HarnessRun> {
    installHooks();
    await checkToolErrorsAreSeen();
    const policies = options.toolReplay ?? {};
    const names = Object.keys(policies).filter((name) => policies[name]);
    watchModelReplies();
    // Loaded now, so that a bad setting is found before a model is called, and loading counts against no tool's timeout.
    if (names.length > 0 && !process.env.RESPOOL_URL) await localTools.backend();
    const metadata = (await resolve(options.metadata, { input })) ?? {};
    const { signal, setArtifact } = context;
    const replaying: Replaying = {
      backend: async () => (await findBackend()) ?? localTools.backend(),
      policies,
      context: { input, metadata, signal, setArtifact },
      endings,
    };
    const watch = toolWatcher(observation, (call) => replayOrRun(call, replaying));

    const frame: Frame = { observation, watch };
    return frames.run(frame, async () => {
      const given = { input, context: { ...context, metadata } };
      const agent = await agentOf(options, given);
      frame.agent = new WatchedAgent(agent, watch);
      const args = await prepareRun(options, given, frame.agent.copy);
      checkToolNames(names, args.agent);
      const result = await runAgent(options, args);
      await Promise.all(endings);
      if (failures.length > 0) throw failures[0];
      checkToolNames(names, args.agent, observation.offered);
      if (isHarnessRun(result) && !options.output) return result;
      // No hook has seen a runner that is not the SDK's.
      const isStub = observation.runs.length === 0;
      if (isStub) observation.runs.push(...stubRun(result, agent, startedAt));
      const output = await outputOf(options, { ...args, agent: frame.agent.forSdk(args.agent) }, result);
      if (isHarnessRun(result)) return { ...result, output: output.output };
      const run = report({
        ...output,
        stated: isStub ? { usage: usageOfStub(result), facts: resultFacts(result) } : undefined,
        errors: resolveHarnessRunErrors(result),
        accepted: await acceptedAnswers(observation),
      });
      const { session } = asObject(result) ?? {};
      return isNormalizedSession(session) ? { ...run, session } : run;
    });
  }

  const host = {
    localBackend: () => localTools.backend(),
    onFailure: (error: unknown) => failures.push(error),
  };
  let passed = false;
  try {
    const result = withArtifacts(await withHost(host, execute));
    passed = true;
    return result;
  } catch (thrown) {
    const error = failures[0] ?? thrown;
    // The run's own error matters more than a proxy that cannot be asked.
    const accepted = await acceptedAnswers(observation).catch(() => undefined);
    throw attachHarnessRunToError(
      error,
      withArtifacts(report({ errors: [serializeError(error)], accepted })),
    );
  } finally {
    await Promise.all(endings);
    await localTools.close(passed);
  }
}
