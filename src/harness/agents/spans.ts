import type { ModelResponse } from "@openai/agents";
import {
  createGenAiUsageAttributes,
  type NormalizedSpan,
  normalizeSpanAttributes,
  normalizeSpanError,
  type TranscriptEvent,
  type UsageSummary,
} from "vitest-evals/harness";
import { asString } from "../../core/json.js";
import { type AgentRun, type Observation, type Turn, timingFor, turnsOf } from "./observation.js";

export function usageOf({ usage, responseId = "", providerData }: ModelResponse, turn?: Turn): UsageSummary {
  return {
    provider: /^(resp_|chatcmpl-?)/.test(responseId) ? "openai" : undefined,
    model: asString(providerData?.model) ?? turn?.model,
    inputTokens: usage?.inputTokens,
    outputTokens: usage?.outputTokens,
    reasoningTokens: [usage?.outputTokensDetails ?? []]
      .flat()
      .reduce((sum, part) => sum + (part.reasoning_tokens ?? 0), 0),
    totalTokens: usage?.totalTokens,
  };
}

export const outcomeOf = (error: unknown): Pick<NormalizedSpan, "status" | "error"> =>
  error === undefined ? { status: "ok" } : { status: "error", error: normalizeSpanError(error) };

function modelSpan(turn?: Turn, response?: ModelResponse, error?: unknown): NormalizedSpan {
  const usage = response ? usageOf(response, turn) : {};
  return {
    name: `chat ${usage.model ?? turn?.model ?? "model"}`,
    kind: "model",
    ...(turn && timingFor(turn)),
    ...outcomeOf(error),
    attributes: normalizeSpanAttributes({
      ...createGenAiUsageAttributes(usage),
      "gen_ai.operation.name": "chat",
      "gen_ai.request.model": turn?.model,
      "gen_ai.response.id": response?.responseId,
      "gen_ai.agent.name": turn?.agent,
    }),
  };
}

function modelSpans(run: AgentRun): NormalizedSpan[] {
  const answered = turnsOf(run).map(({ turn, response }) => modelSpan(turn, response));
  const unanswered = run.turns[run.earlierResponses + answered.length];
  return unanswered && run.error !== undefined
    ? [...answered, modelSpan(unanswered, undefined, run.error)]
    : answered;
}

/** The spans below the root: each `Runner.run`, its model calls, and the tool calls and handoffs of `events`. */
export function childSpans(
  { runs, uses }: Observation,
  events: TranscriptEvent[],
  rootId: string,
): NormalizedSpan[] {
  const runIds = new Map(runs.map((run, index) => [run, `${rootId}:agent:${index + 1}`]));
  const idOf = (run?: AgentRun): string => (run && runIds.get(run)) ?? rootId;
  const toolId = (callId: string): string => `${rootId}:tool:${callId}`;
  const spans = runs.flatMap((run): NormalizedSpan[] => [
    {
      id: idOf(run),
      parentId: run.inside ? toolId(run.inside.callId) : idOf(run.parent),
      name: `invoke_agent ${run.agent}`,
      kind: "agent",
      ...timingFor(run),
      ...outcomeOf(run.error),
      attributes: { "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": run.agent },
    },
    ...modelSpans(run).map((span, index) => ({
      ...span,
      id: `${idOf(run)}:model:${index + 1}`,
      parentId: idOf(run),
    })),
  ]);

  const callers = new Map(uses.map((use) => [use.callId, use.run]));
  const results = new Map(
    events.flatMap((event) => (event.type === "tool_result" ? [[event.toolCallId, event]] : [])),
  );
  for (const call of events) {
    // The other calls are part of the history that the run was given.
    if (call.type !== "tool_call" || !(call.metadata?.agent || callers.has(call.id))) continue;
    const { id, name, startedAt, finishedAt, durationMs, metadata } = call;
    const result = results.get(id);
    spans.push({
      id: toolId(id),
      parentId: idOf(callers.get(id)),
      name,
      kind: metadata?.handoff ? "handoff" : "tool",
      startedAt,
      finishedAt,
      durationMs,
      ...(result && outcomeOf(result.error)),
      attributes: {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.id": id,
        "respool.replay": metadata?.replay,
      },
    });
  }
  return spans;
}
