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
import { findBackend } from "../../tools/find-backend.js";
import { withHost } from "../../tools/host.js";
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
import { replayOrRun } from "./replay-invocation.js";
import { isNativeResult, type Options, outputOf, prepareRun, resolve, runAgent } from "./run-agent.js";
import { frames, installHooks } from "./sdk-hooks.js";
import { checkToolNames } from "./tool-names.js";
import { toolWatcher } from "./watch-tool.js";

/** One call of a harness's `run`. */
class Evaluation {
  readonly #observation: Observation = { runs: [], uses: [], offered: new Map() };
  readonly #localTools = new LocalTools();
  readonly #endings: Promise<unknown>[] = [];
  /** Misses and the like, which fail the run even when the SDK made text for the model of them. */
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
    const policies = options.toolReplay ?? {};
    const names = Object.keys(policies).filter((name) => policies[name]);
    const backend =
      names.length > 0 ? ((await findBackend()) ?? (await this.#localTools.backend())) : undefined;
    const metadata = (await resolve(options.metadata, { input })) ?? {};
    const { signal, setArtifact } = this.context;
    const replaying = backend && {
      backend,
      policies,
      context: { input, metadata, signal, setArtifact },
      endings: this.#endings,
    };
    const watch = toolWatcher(observation, (call) =>
      replaying ? replayOrRun(call, replaying) : call.execute(),
    );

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
          turns: [],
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
    const { artifacts = {} } = this.context;
    return Object.keys(artifacts).length > 0
      ? { ...run, artifacts: { ...artifacts, ...run.artifacts } }
      : run;
  }
}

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
    run: (input, context) =>
      new Evaluation(name, options as unknown as Options, input, context).run() as Promise<
        HarnessRun<Output>
      >,
  };
}
