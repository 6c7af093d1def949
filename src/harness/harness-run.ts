import type { HarnessRun } from "vitest-evals/harness";
import { parseText } from "../core/json/text.js";
import { asString, type Json } from "../core/json/values.js";
import { type Entry, httpRecordingOf, type ToolError } from "../core/recording.js";
import { acceptedChanges, type Session, type ToolCall, type Turn, type Usage } from "../core/turn.js";
import { readTurn } from "../dialects/index.js";
import { isCommentary } from "../dialects/items/facts.js";
import { failureOf, ranTool } from "../dialects/mcp/execution.js";
import { checkSession, totalUsage } from "../transcript/session.js";
import { buildRun, modelSpan, type Span, spanStatus, type Timing, timingOf, toolSpan } from "./build-run.js";
import { eventsOf } from "./events.js";
import { replayOf, type Timeline, timelineOf, timingOfEntry } from "./timeline.js";

/** The turn's answer, parsed when the request asked for JSON. */
function answerOf({ output, entry }: Turn): Json | undefined {
  const messages = output.filter((item) => item.kind === "message");
  const final = messages.filter((message) => !isCommentary(message));
  const texts = (final.length ? final : messages).map(({ text }) => text);
  if (texts.length === 0) return undefined;
  const wantsJson = entry?.recording.kind === "http" && readTurn(entry.recording).setup.wantsJson;
  const parsed = wantsJson ? parseText(texts.at(-1) ?? "") : undefined;
  return parsed === undefined ? texts.join("") : parsed;
}

const saidNothing = ({ status, output }: Turn): boolean =>
  status === "incomplete" &&
  !output.some((item) => item.kind === "call" || (item.kind === "message" && item.text));

const providerOf = ({ entry }: Turn): string => httpRecordingOf(entry)?.request.upstream || "openai";

function turnSpan(turn: Turn, { session, conversationOf }: Timeline): Span {
  const reasoning = turn.output.flatMap((item) => (item.kind === "reasoning" && item.text) || []);
  return modelSpan({
    ...timingOf(turn.startedAt, turn.durationMs),
    usage: { ...turn.usage, provider: providerOf(turn), model: turn.model },
    requestedModel: asString(turn.params.model),
    responseId: turn.responseId,
    accepted: acceptedChanges(turn),
    error: turn.error,
    attributes: {
      "gen_ai.conversation.id": conversationOf.get(turn),
      "gen_ai.response.finish_reasons": turn.finishReason && [turn.finishReason],
      "respool.status": turn.status,
      "respool.reasoning": reasoning.join("\n\n") || undefined,
      "respool.replay": replayOf(turn.entry, session.name),
    },
  });
}

/** Each model turn, followed by the tools that it called. */
function spansOf(timeline: Timeline): Span[] {
  const { session, turns, calls } = timeline;
  const executionSpan = (name: string, execution: Entry | undefined, call?: ToolCall): Span => {
    const error =
      call?.error ?? (execution?.recording.kind === "tool" ? failureOf(execution.recording) : undefined);
    const status = call?.status === "pending" ? undefined : spanStatus(error);
    return toolSpan(
      { name, id: call?.id, ...timingOfEntry(execution) },
      replayOf(execution, session.name),
      status,
    );
  };
  const askedFor = new Set<Entry | undefined>([...calls.values()].map(({ execution }) => execution));
  return [
    ...turns.flatMap((turn) => [
      turnSpan(turn, timeline),
      ...turn.output
        .flatMap((item) => calls.get(item) ?? [])
        .map((call) => executionSpan(call.name, call.execution, call)),
    ]),
    // Wrapped functions that the app ran without a model asking for them by that name.
    ...session.entries.flatMap((entry) =>
      entry.recording.kind === "tool" && ranTool(entry.recording) && !askedFor.has(entry)
        ? executionSpan(entry.recording.toolName, entry)
        : [],
    ),
  ];
}

/** From the first start to the last finish. */
function overallTiming(spans: Span[]): Timing {
  let [start, finish] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const { startedAt, finishedAt } of spans) {
    if (!startedAt || !finishedAt) continue;
    start = Math.min(start, Date.parse(startedAt));
    finish = Math.max(finish, Date.parse(finishedAt));
  }
  return start > finish ? {} : timingOf(new Date(start).toISOString(), finish - start);
}

/** As `toHarnessRun`, for a run that also met errors which its traffic does not show. */
export function sessionRun(whole: Session, thrown: ToolError[] = []): HarnessRun {
  const timeline = timelineOf(whole);
  const { session, turns, calls, retried } = timeline;
  const last = turns.findLast(({ api, choice }) => api !== "compact" && !choice);
  const errors = [
    ...thrown,
    ...turns.flatMap((turn) => (turn.error && !retried.has(turn) ? { ...turn.error } : [])),
    ...(last && saidNothing(last)
      ? [
          {
            type: "incomplete",
            message: `The model stopped (${last.finishReason}) before it had said anything.`,
          },
        ]
      : []),
  ];
  const { cachedTokens, ...tokens }: Partial<Usage> = turns.some(({ usage }) => usage?.totalTokens)
    ? totalUsage(turns)
    : {};
  const spans = spansOf(timeline);
  const traceId = turns[0]?.responseId ?? session.name;
  const unresolved = [...new Set(session.conversations.flatMap((conversation) => conversation.unresolved))];
  return buildRun({
    output: last && answerOf(last),
    events: eventsOf(timeline),
    metadata: {
      session: session.name,
      unresolved: unresolved.length ? unresolved : undefined,
    },
    usage: {
      provider: last && providerOf(last),
      model: last?.model,
      ...tokens,
      toolCalls: [...calls.keys()].filter(({ origin }) => origin === "output").length,
      retries: retried.size,
      metadata: { cachedTokens, requests: turns.filter(({ choice }) => !choice).length },
    },
    traceId,
    root: { id: `${traceId}:run`, name: session.name, ...overallTiming(spans), ...spanStatus(errors[0]) },
    spans,
    errors,
  });
}

/** A session, as vitest-evals' judges, matchers and reporter take it. */
export function toHarnessRun(session: Session): HarnessRun {
  checkSession(session, "toHarnessRun");
  return sessionRun(session);
}
