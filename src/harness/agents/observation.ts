import type { AgentInputItem, ModelResponse, RunItem } from "@openai/agents";
import type { Served } from "../../client/host.js";
import type { ToolError } from "../../store/format.js";
import { type Timing, timingOf } from "../provenance.js";

export interface Timed {
  startedAt: number;
  finishedAt?: number;
}

/** What was known when a model was called. */
export interface Turn extends Timed {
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
  inside?: ToolUse;
  /** Live while the run lasts, then a copy, since a resumed run goes on with the same state. */
  progress?: Progress;
  /** How many responses a resumed state already held. */
  earlierResponses: number;
  /** By the index of the response that each asked for. */
  turns: Turn[];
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
  served?: Served;
}

/** All that the SDK did during one harness run. */
export interface Observation {
  runs: AgentRun[];
  uses: ToolUse[];
  /** The names of the function tools that each agent offered its model. */
  offered: Map<object, Set<string>>;
}

/** The model has answered by the time that anything else happens in its run. */
export function endTurn(run: AgentRun | undefined): void {
  const turn = run?.turns.at(-1);
  if (turn) turn.finishedAt ??= Date.now();
}

/** Each response of a run, with its turn. */
export const turnsOf = ({ progress, earlierResponses, turns }: AgentRun) =>
  (progress?.rawResponses ?? [])
    .map((response, index) => ({ response, turn: turns[index] }))
    .slice(earlierResponses);

export const timingFor = ({ startedAt, finishedAt }: Timed): Timing =>
  timingOf(new Date(startedAt).toISOString(), finishedAt && finishedAt - startedAt);
