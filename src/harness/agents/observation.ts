import type { AgentInputItem, ModelResponse, RunItem } from "@openai/agents";
import type { ServedRecording } from "../../client/host.js";
import type { ToolError } from "../../core/recording.js";
import { type Timing, timingOf } from "../build-run.js";
import type { ResultFacts } from "./result-facts.js";

export interface Timed {
  startedAt: number;
  finishedAt?: number;
}

/** One call to a model, with what was known when it began. */
export interface ModelCall extends Timed {
  agent: string;
  model?: string;
  instructions?: string;
}

/** The parts of the SDK's result that a HarnessRun is made from. */
export interface Progress {
  input: string | AgentInputItem[];
  newItems: RunItem[];
  rawResponses: ModelResponse[];
}

/** One call of `Runner.run`. */
export interface AgentRun extends Timed {
  agent: string;
  /** The runner's model, for agents that name none. */
  model?: unknown;
  /** The run whose tool or guardrail started this one. */
  parent?: AgentRun;
  /** The tool that started it, when a tool did. */
  inside?: ToolUse;
  /** Live while the run lasts, then a copy, since a resumed run goes on with the same state. */
  progress?: Progress;
  /** What its result tells, once it has ended. */
  facts?: ResultFacts;
  /** How many responses a resumed state already held. */
  earlierResponses: number;
  /** By the index of the response that each asked for. */
  modelCalls: ModelCall[];
  error?: unknown;
}

/** One call of a function tool. */
export interface ToolUse extends Timed {
  name: string;
  callId: string;
  arguments: unknown;
  run?: AgentRun;
  output?: unknown;
  error?: ToolError;
  served?: ServedRecording;
}

/** All that the SDK did during one harness run. */
export interface Observation {
  runs: AgentRun[];
  uses: ToolUse[];
  /** The names of the function tools that each agent offered its model. */
  offered: Map<object, Set<string>>;
}

/** The model has answered by the time that anything else happens in its run. */
export function endModelCall(run: AgentRun | undefined): void {
  const call = run?.modelCalls.at(-1);
  if (call) call.finishedAt ??= Date.now();
}

/** Each response of a run, with the call that asked for it. */
export const responsesOf = ({ progress, earlierResponses, modelCalls }: AgentRun) =>
  (progress?.rawResponses ?? [])
    .map((response, index) => ({ response, modelCall: modelCalls[index] }))
    .slice(earlierResponses);

export const timingFor = ({ startedAt, finishedAt }: Timed): Timing =>
  timingOf(new Date(startedAt).toISOString(), finishedAt && finishedAt - startedAt);
