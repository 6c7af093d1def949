import { randomUUID } from "node:crypto";
import {
  createGenAiUsageAttributes,
  type HarnessRun,
  type JsonValue,
  normalizeMetadata,
  normalizeSpanAttributes,
  type UsageSummary,
} from "vitest-evals/harness";
import { type Observation, timingFor, turnsOf } from "./observation.js";
import { childSpans, outcomeOf, usageOf } from "./spans.js";
import { Timeline } from "./timeline.js";

export interface Outcome {
  name: string;
  input: unknown;
  startedAt: number;
  output?: JsonValue;
  /** Why the result gave no output. */
  outputOmitted?: string;
  errors: HarnessRun["errors"];
}

function totalUsage({ runs }: Observation): UsageSummary {
  const turns = runs.flatMap((run) =>
    turnsOf(run).map(({ response, turn }) => ({ run, ...usageOf(response, turn) })),
  );
  if (turns.length === 0) return {};
  const sum = (field: keyof UsageSummary & `${string}Tokens`): number =>
    turns.reduce((total, turn) => total + (turn[field] ?? 0), 0);
  const { provider, model } = turns.findLast(({ run }) => !run.parent) ?? {};
  return {
    provider,
    model,
    inputTokens: sum("inputTokens"),
    outputTokens: sum("outputTokens"),
    reasoningTokens: sum("reasoningTokens"),
    totalTokens: sum("totalTokens"),
    metadata: { requests: turns.length },
  };
}

/** The HarnessRun of all that was observed, as plain JSON. */
export function observedRun(observation: Observation, outcome: Outcome): HarnessRun {
  const { name, input, startedAt, output, outputOmitted, errors } = outcome;
  const finishedAt = Date.now();
  const { events } = new Timeline(observation, input);
  // Judges read the last assistant message, which a tool's result or the app's own code may have stood in for.
  if (output !== undefined && !events.some((event) => event.type === "message" && event.role === "assistant"))
    events.push({ type: "message", role: "assistant", content: output });

  const traceId = randomUUID();
  const children = childSpans(observation, events, traceId);
  const toolCalls = children.filter(({ kind }) => kind === "tool" || kind === "handoff").length;
  const usage = { ...totalUsage(observation), toolCalls };
  const lastRun = observation.runs.findLast((run) => !run.parent);
  const metadata = normalizeMetadata({
    lastAgent: lastRun?.turns.at(-1)?.agent,
    lastResponseId: lastRun?.progress?.rawResponses.at(-1)?.responseId,
    outputOmitted,
  });
  const timing = timingFor({ startedAt, finishedAt });
  const attributes = normalizeSpanAttributes({
    ...createGenAiUsageAttributes(usage),
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.workflow.name": name,
  });
  const root = { id: traceId, name, kind: "run" as const, ...timing, ...outcomeOf(errors[0]), attributes };
  const timeIn = (kind: string): number =>
    children.reduce((sum, span) => sum + (span.kind === kind ? (span.durationMs ?? 0) : 0), 0);
  const run: HarnessRun = {
    output,
    session: { events, provider: usage.provider, model: usage.model, metadata },
    usage,
    timings: {
      totalMs: finishedAt - startedAt,
      metadata: { modelMs: timeIn("model"), toolMs: timeIn("tool") },
    },
    traces: [
      {
        id: traceId,
        name,
        ...timing,
        metadata: { source: "respool" },
        spans: [root, ...children].map((span) => ({ ...span, traceId })),
      },
    ],
    errors,
  };
  return JSON.parse(JSON.stringify(run));
}
