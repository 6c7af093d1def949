import type { HarnessRun } from "vitest-evals/harness";
import { RespoolError } from "../core/errors.js";
import { asObject, type Json } from "../core/json.js";
import type { Session, Turn } from "../core/turn.js";
import { parseText } from "../dialects/responses/parts.js";
import type { ToolError } from "../store/format.js";
import { totalUsage } from "../transcript/turn-facts.js";
import { eventsOf } from "./events.js";
import { timelineOf } from "./timeline.js";
import { providerOf, traceOf } from "./trace.js";

/** The turn's answer, parsed when the request asked for JSON. */
function answerOf({ output, params }: Turn): Json | undefined {
  const messages = output.filter((item) => item.kind === "message");
  const final = messages.filter(({ raw }) => raw.phase !== "commentary");
  const texts = (final.length ? final : messages).map(({ text }) => text);
  if (texts.length === 0) return undefined;
  const format = asObject(asObject(params.text)?.format ?? params.response_format)?.type;
  const parsed =
    format === "json_schema" || format === "json_object" ? parseText(texts.at(-1) ?? "") : undefined;
  return parsed === undefined ? texts.join("") : parsed;
}

/** As `toHarnessRun`, for a run that also met errors which its traffic does not show. */
export function buildRun(whole: Session, thrown: ToolError[] = []): HarnessRun {
  const timeline = timelineOf(whole);
  const { session, turns, calls, retried } = timeline;
  const last = turns.findLast(({ api, choice }) => api !== "compact" && !choice);
  const errors = [
    ...thrown,
    ...turns.flatMap((turn) => (turn.error && !retried.has(turn) ? { ...turn.error } : [])),
  ];
  const { cachedTokens, ...tokens } = totalUsage(turns);
  const source = { provider: last && providerOf(last), model: last?.model };
  const trace = traceOf(timeline, errors[0]);
  const timeIn = (kind: string): number =>
    trace.spans.reduce((sum, span) => sum + (span.kind === kind ? (span.durationMs ?? 0) : 0), 0);
  const unresolved = [...new Set(session.conversations.flatMap((conversation) => conversation.unresolved))];
  const run = {
    output: last && answerOf(last),
    session: {
      events: eventsOf(timeline),
      ...source,
      metadata: { session: session.name, unresolved: unresolved.length ? unresolved : undefined },
    },
    usage: {
      ...source,
      ...tokens,
      toolCalls: [...calls.keys()].filter(({ origin }) => origin === "output").length,
      retries: retried.size,
      metadata: { cachedTokens, requests: turns.filter(({ choice }) => !choice).length },
    },
    timings: { totalMs: trace.durationMs, metadata: { modelMs: timeIn("model"), toolMs: timeIn("tool") } },
    traces: [trace],
    errors,
  };
  // The schema refuses `undefined` inside metadata, and the caller must not share objects with the session.
  return JSON.parse(JSON.stringify(run));
}

/** A session, as vitest-evals' judges, matchers and reporter take it. */
export function toHarnessRun(session: Session): HarnessRun {
  if (!Array.isArray(session?.conversations)) {
    throw new RespoolError(
      "bad_session",
      'toHarnessRun needs a session, as in toHarnessRun(loadSession("checkout")).',
    );
  }
  return buildRun(session);
}
