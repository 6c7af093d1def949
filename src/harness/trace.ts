// Attribute names are OpenTelemetry's, for generative AI.
import type { JsonObject } from "../core/json.js";
import type { ToolCall, Turn } from "../core/turn.js";
import type { Entry } from "../store/entries.js";
import type { ToolError } from "../store/format.js";
import { replayOf, type Timing, timingOf, timingOfEntry } from "./provenance.js";
import type { Timeline } from "./timeline.js";

type Span = JsonObject & Timing;

export const providerOf = ({ entry }: Turn): string =>
  (entry?.recording.kind === "http" && entry.recording.request.upstream) || "openai";

const outcome = (error: ToolError | undefined): JsonObject => ({ status: error ? "error" : "ok", error });

function modelSpan(turn: Turn, { session, conversationOf }: Timeline): Span {
  const reasoning = turn.output.flatMap((item) => (item.kind === "reasoning" && item.text) || []);
  return {
    name: `chat ${turn.model ?? "model"}`,
    kind: "model",
    ...timingOf(turn.startedAt, turn.durationMs),
    ...outcome(turn.error && { ...turn.error }),
    attributes: {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": providerOf(turn),
      "gen_ai.conversation.id": conversationOf.get(turn),
      "gen_ai.request.model": turn.params.model,
      "gen_ai.response.model": turn.model,
      "gen_ai.response.id": turn.responseId,
      "gen_ai.response.finish_reasons": turn.finishReason && [turn.finishReason],
      "gen_ai.usage.input_tokens": turn.usage?.inputTokens,
      "gen_ai.usage.output_tokens": turn.usage?.outputTokens,
      "gen_ai.usage.reasoning.output_tokens": turn.usage?.reasoningTokens,
      "respool.status": turn.status,
      "respool.reasoning": reasoning.join("\n\n") || undefined,
      "respool.replay": replayOf(turn.entry, session.name),
    },
  };
}

function toolSpan(name: string, execution: Entry | undefined, session: string, paired?: ToolCall): Span {
  const error =
    paired?.error ?? (execution?.recording.kind === "tool" ? execution.recording.error : undefined);
  return {
    name,
    kind: "tool",
    ...timingOfEntry(execution),
    ...(paired?.status !== "pending" && outcome(error)),
    attributes: {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": name,
      "gen_ai.tool.call.id": paired?.id,
      "respool.replay": replayOf(execution, session),
    },
  };
}

/** From the first start to the last finish. */
function extentOf(spans: Span[]): Timing {
  let [start, finish] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const { startedAt, finishedAt } of spans) {
    if (!startedAt || !finishedAt) continue;
    start = Math.min(start, Date.parse(startedAt));
    finish = Math.max(finish, Date.parse(finishedAt));
  }
  return start > finish ? {} : timingOf(new Date(start).toISOString(), finish - start);
}

/** One root span, and under it each model turn followed by the tools that it called. */
export function traceOf(
  timeline: Timeline,
  error: ToolError | undefined,
): Timing & { spans: Span[] } & JsonObject {
  const { session, turns, calls } = timeline;
  const { name } = session;
  const joined = new Set<Entry | undefined>([...calls.values()].map(({ execution }) => execution));
  const steps: Span[] = [
    ...turns.flatMap((turn): Span[] => [
      modelSpan(turn, timeline),
      ...turn.output.flatMap((item): Span[] => {
        const paired = calls.get(item);
        return paired ? [toolSpan(paired.name, paired.execution, name, paired)] : [];
      }),
    ]),
    // Wrapped functions that the app ran without a model asking for them by that name.
    ...session.entries.flatMap((entry): Span[] =>
      entry.recording.kind === "tool" && !joined.has(entry)
        ? [toolSpan(entry.recording.toolName, entry, name)]
        : [],
    ),
  ];
  const id = turns[0]?.responseId ?? name;
  const extent = extentOf(steps);
  const root = { id: `${id}:run`, traceId: id, name, kind: "run", ...extent, ...outcome(error) };
  const spans = steps.map((span, index) => ({
    id: `${id}:${index + 1}`,
    traceId: id,
    parentId: root.id,
    ...span,
  }));
  return { id, name, ...extent, metadata: { source: "respool" }, spans: [root, ...spans] };
}
