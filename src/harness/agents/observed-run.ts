import { randomUUID } from "node:crypto";
import type { ModelResponse } from "@openai/agents";
import {
  type HarnessRun,
  type JsonValue,
  normalizeMetadata,
  normalizeSpanError,
  type TranscriptEvent,
  type UsageSummary,
} from "vitest-evals/harness";
import { currentRun } from "../../client/current-run.js";
import { callProxy } from "../../client/proxy.js";
import { asObject, asString } from "../../core/json/values.js";
import { buildRun, modelSpan, type Span, spanStatus, toolSpan, usageAttributes } from "../build-run.js";
import { type AgentRun, type ModelCall, type Observation, responsesOf, timingFor } from "./observation.js";
import type { ResultFacts } from "./result-facts.js";
import { runEvents } from "./run-events.js";

/** By the id of each accepted reply, where the set-up has changed since the provider gave it. */
type AcceptedAnswers = ReadonlyMap<string | undefined, string[]>;

/** The SDK's results do not show the mark, so this asks the proxy that served them. */
export async function acceptedAnswers({ runs }: Observation): Promise<AcceptedAnswers> {
  const ids = runs.flatMap(responsesOf).flatMap(({ response }) => response.responseId ?? []);
  const run = ids.length > 0 ? await currentRun() : undefined;
  if (!run) return new Map();
  return new Map(Object.entries(await callProxy<Record<string, string[]>>(run.url, "accepted", { ids })));
}

export interface Outcome {
  name: string;
  input: unknown;
  startedAt: number;
  output?: JsonValue;
  /** Why the result gave no output. */
  outputOmitted?: string;
  errors: HarnessRun["errors"];
  accepted?: AcceptedAnswers;
  /** What a result says of itself, where no hook saw it come about. */
  stated?: { usage: UsageSummary; facts: ResultFacts };
}

function usageOf(
  { usage, responseId = "", providerData }: ModelResponse,
  modelCall?: ModelCall,
): UsageSummary {
  return {
    provider: /^(resp_|chatcmpl-?)/.test(responseId) ? "openai" : undefined,
    model: asString(providerData?.model) ?? modelCall?.model,
    inputTokens: usage?.inputTokens,
    outputTokens: usage?.outputTokens,
    reasoningTokens: [usage?.outputTokensDetails ?? []]
      .flat()
      .reduce((sum, part) => sum + (part.reasoning_tokens ?? 0), 0),
    totalTokens: usage?.totalTokens,
  };
}

function totalUsage({ runs }: Observation): UsageSummary {
  const usages = runs.flatMap((run) =>
    responsesOf(run).map(({ response, modelCall }) => ({ run, ...usageOf(response, modelCall) })),
  );
  if (usages.length === 0) return {};
  const isKnown = usages.some(({ totalTokens }) => totalTokens);
  const sum = (field: keyof UsageSummary & `${string}Tokens`): number | undefined =>
    isKnown ? usages.reduce((total, usage) => total + (usage[field] ?? 0), 0) : undefined;
  const { provider, model } = usages.findLast(({ run }) => !run.parent) ?? {};
  return {
    provider,
    model,
    inputTokens: sum("inputTokens"),
    outputTokens: sum("outputTokens"),
    reasoningTokens: sum("reasoningTokens"),
    totalTokens: sum("totalTokens"),
    metadata: { requests: usages.length },
  };
}

const statusOf = (error: unknown) => spanStatus(normalizeSpanError(error));

function modelSpans(run: AgentRun, accepted: AcceptedAnswers): Span[] {
  const spanOf = (modelCall?: ModelCall, response?: ModelResponse, error?: unknown): Span =>
    modelSpan({
      ...(modelCall && timingFor(modelCall)),
      usage: response ? usageOf(response, modelCall) : {},
      requestedModel: modelCall ? modelCall.model : asString(response?.providerData?.model),
      responseId: response?.responseId,
      accepted: accepted.get(response?.responseId),
      error: normalizeSpanError(error),
      attributes: { "gen_ai.agent.name": modelCall?.agent },
    });
  const answered = responsesOf(run).map(({ modelCall, response }) => spanOf(modelCall, response));
  const unanswered = run.modelCalls[run.earlierResponses + answered.length];
  return unanswered && run.error !== undefined
    ? [...answered, spanOf(unanswered, undefined, run.error)]
    : answered;
}

/** The spans below the root: each `Runner.run`, its model calls, and the tool calls and handoffs of `events`. */
function spansOf(
  { runs, uses }: Observation,
  events: TranscriptEvent[],
  rootId: string,
  accepted: AcceptedAnswers,
): Span[] {
  const runIds = new Map(runs.map((run, index) => [run, `${rootId}:agent:${index + 1}`]));
  const idOf = (run?: AgentRun): string => (run && runIds.get(run)) ?? rootId;
  const toolId = (callId: string): string => `${rootId}:tool:${callId}`;
  const spans = runs.flatMap((run): Span[] => [
    {
      id: idOf(run),
      parentId: run.inside ? toolId(run.inside.callId) : idOf(run.parent),
      name: `invoke_agent ${run.agent}`,
      kind: "agent",
      ...timingFor(run),
      ...statusOf(run.error),
      attributes: { "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": run.agent },
    },
    ...modelSpans(run, accepted).map((span, index) => ({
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
    const result = results.get(call.id);
    spans.push({
      ...toolSpan(call, call.metadata?.replay, result && statusOf(result.error)),
      id: toolId(call.id),
      parentId: idOf(callers.get(call.id)),
      kind: call.metadata?.handoff ? "handoff" : "tool",
    });
  }
  return spans;
}

/** The HarnessRun of all that was observed. */
export function observedRun(observation: Observation, outcome: Outcome): HarnessRun {
  const { name, input, startedAt, output, outputOmitted, errors, stated, accepted = new Map() } = outcome;
  const timing = timingFor({ startedAt, finishedAt: Date.now() });
  const events = runEvents(observation, input);
  // Judges read the last assistant message, and there is none when a tool or the app's own code gave the output.
  if (output !== undefined && !events.some((event) => event.type === "message" && event.role === "assistant"))
    events.push({ type: "message", role: "assistant", content: output });

  const traceId = randomUUID();
  const spans = spansOf(observation, events, traceId, accepted);
  const toolCalls = spans.filter(({ kind }) => kind === "tool" || kind === "handoff").length;
  const usage = { ...totalUsage(observation), ...stated?.usage, toolCalls };
  const facts = stated?.facts ?? observation.runs.findLast((run) => !run.parent)?.facts;
  const metadata = normalizeMetadata({ ...facts, outputOmitted });
  const attributes = {
    ...usageAttributes(usage),
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.workflow.name": name,
    "gen_ai.agent.name": asObject(facts?.lastAgent)?.name,
  };
  const root = { id: traceId, name, ...timing, ...statusOf(errors[0]), attributes };
  return buildRun({ output, events, metadata, usage, traceId, root, spans, errors });
}
