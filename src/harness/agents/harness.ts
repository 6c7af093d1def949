import {
  attachHarnessRunToError,
  type Harness,
  type HarnessContext,
  type HarnessRun,
  isHarnessRun,
  type JsonValue,
  resolveHarnessRunErrors,
  serializeError,
} from "vitest-evals/harness";
import { findBackend } from "../../client/find-backend.js";
import { withHost } from "../../client/host.js";
import { watchModelReplies } from "../../client/proxy.js";
import { completed, contextOf } from "../common.js";
import { LocalTools } from "./local-tools.js";
import type { Observation } from "./observation.js";
import { type Outcome, observedRun } from "./observed-run.js";
import {
  checkOptions,
  type InferredOutput,
  type Metadata,
  type NativeResult,
  type OpenAiAgentsHarnessOptions,
  type OpenAiAgentsRuntimeContext,
} from "./options.js";
import { type Replaying, replayOrRun } from "./replay-invocation.js";
import { isNativeResult, type Options, outputOf, prepareRun, resolve, runAgent } from "./run-agent.js";
import { frames, installHooks } from "./sdk-hooks.js";
import { checkToolErrorsAreSeen } from "./swallowed-error.js";
import { checkToolNames } from "./tool-names.js";
import { toolWatcher } from "./watch-tool.js";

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
      const call = new HarnessCall(name, options as unknown as Options, input, {
        ...context,
        ...contextOf(context),
      });
      return (await call.run()) as HarnessRun<Output>;
    },
  };
}

/** One call of a harness's `run`. */
class HarnessCall {
  readonly #observation: Observation = { runs: [], uses: [], offered: new Map() };
  readonly #localTools = new LocalTools();
  readonly #endings: Promise<unknown>[] = [];
  /** Misses and the like, which fail the run even when the SDK turned them into text for the model. */
  readonly #failures: unknown[] = [];
  readonly #startedAt = Date.now();

  constructor(
    private readonly name: string,
    private readonly options: Options,
    private readonly input: unknown,
    private readonly context: HarnessContext,
  ) {}

  async run(): Promise<HarnessRun> {
    const host = {
      localBackend: () => this.#localTools.backend(),
      onFailure: (error: unknown) => this.#failures.push(error),
    };
    try {
      return this.#withArtifacts(await withHost(host, () => this.#execute()));
    } catch (thrown) {
      const error = this.#failures[0] ?? thrown;
      throw attachHarnessRunToError(
        error,
        this.#withArtifacts(this.#report({ errors: [serializeError(error)] })),
      );
    } finally {
      await Promise.all(this.#endings);
      await this.#localTools.close();
    }
  }

  async #execute(): Promise<HarnessRun> {
    const { options, input } = this;
    const observation = this.#observation;
    installHooks();
    await checkToolErrorsAreSeen();
    const policies = options.toolReplay ?? {};
    const names = Object.keys(policies).filter((name) => policies[name]);
    watchModelReplies();
    // Loaded now, so that a bad setting is found before a model is called, and loading counts against no tool's timeout.
    if (names.length > 0 && !process.env.RESPOOL_URL) await this.#localTools.backend();
    const metadata = (await resolve(options.metadata, { input })) ?? {};
    const { signal, setArtifact } = this.context;
    const replaying: Replaying = {
      backend: async () => (await findBackend()) ?? this.#localTools.backend(),
      policies,
      context: { input, metadata, signal, setArtifact },
      endings: this.#endings,
    };
    const watch = toolWatcher(observation, (call) => replayOrRun(call, replaying));

    return frames.run({ observation, watch }, async () => {
      const args = await prepareRun(options, { input, context: { ...this.context, metadata } }, watch);
      checkToolNames(names, args.agent);
      const result = await runAgent(options, args);
      await Promise.all(this.#endings);
      if (this.#failures.length > 0) throw this.#failures[0];
      checkToolNames(names, args.agent, observation.offered);
      // From a runner that is not the SDK's, so no hook saw it.
      if (observation.runs.length === 0 && isNativeResult(result)) {
        observation.runs.push({
          agent: args.agent.name,
          progress: result,
          earlierResponses: 0,
          modelCalls: [],
          startedAt: this.#startedAt,
        });
      }
      if (isHarnessRun(result) && !options.output) return result;
      const output = await outputOf(options, args, result);
      if (isHarnessRun(result)) return { ...result, output: output.output };
      return this.#report({ ...output, errors: resolveHarnessRunErrors(result) });
    });
  }

  #report(ending: Pick<Outcome, "output" | "outputOmitted" | "errors">): HarnessRun {
    return observedRun(this.#observation, {
      name: this.name,
      input: this.input,
      startedAt: this.#startedAt,
      ...ending,
    });
  }

  #withArtifacts(run: HarnessRun): HarnessRun {
    return completed(run, run.output, { artifacts: { ...this.context.artifacts, ...run.artifacts } });
  }
}
