import type { Conversation, Session } from "../core/turn.js";
import type { Entry } from "../store/entries.js";
import type { Span } from "./wire.js";

// A longer pause is taken for the time between two recording runs, and not for a tool at work.
const MAX_WAIT_MS = 5 * 60_000;
const MAX_IDLE_MS = 2000;

function entrySpan({ file, recording }: Entry, isTurn: boolean): Span {
  const { durationMs, summary } = recording;
  const timing = { file, startMs: Date.parse(recording.recordedAt), durationMs: Math.max(0, durationMs) };
  if (recording.kind === "tool")
    return { ...timing, kind: "tool", label: recording.toolName, detail: summary.answered };
  const what = `${recording.request.method} ${recording.request.path}`;
  return {
    ...timing,
    kind: isTurn ? "model" : "other",
    label: (isTurn && summary.model) || what,
    detail: summary.called ? `calls ${summary.called.join(", ")}` : summary.answered,
    firstEventMs: recording.response.times?.[0],
  };
}

/** A tool that is not wrapped leaves no timing but the pause between its call and its result. */
function waitSpans({ turns, toolCalls, branch }: Conversation): Span[] {
  const namesByTurn = new Map<number, Set<string>>();
  for (const { name, call, result, execution } of toolCalls) {
    const turn = result?.turn;
    if (execution || call.origin !== "output" || !turn || turn < (branch?.turns ?? 0)) continue;
    namesByTurn.set(turn, (namesByTurn.get(turn) ?? new Set<string>()).add(name));
  }
  return [...namesByTurn].flatMap(([turn, names]) => {
    const [asking, answered] = [turns[turn - 1], turns[turn]];
    const startMs = Date.parse(asking?.startedAt ?? "") + (asking?.durationMs ?? 0);
    const durationMs = Date.parse(answered?.startedAt ?? "") - startMs;
    if (!(durationMs >= 0 && durationMs <= MAX_WAIT_MS)) return [];
    return { kind: "wait", label: [...names].join(", "), file: answered?.entry?.file, startMs, durationMs };
  });
}

/** Every exchange by its start, on a clock that begins at 0 and stops while nothing happens. */
export function spansOf({ entries, conversations }: Session): Span[] {
  const asked = new Set(conversations.flatMap(({ turns }) => turns.map(({ entry }) => entry?.file)));
  const spans = [
    ...entries.map((entry) => entrySpan(entry, asked.has(entry.file))),
    ...conversations.flatMap(waitSpans),
  ].sort((a, b) => a.startMs - b.startMs);
  let origin = spans[0]?.startMs ?? 0;
  let busyUntil = origin;
  return spans.map((span) => {
    const idleMs = span.startMs - busyUntil;
    const skippedMs = idleMs > MAX_IDLE_MS ? idleMs : undefined;
    origin += skippedMs ?? 0;
    busyUntil = Math.max(busyUntil, span.startMs + span.durationMs);
    return { ...span, startMs: span.startMs - origin, skippedMs };
  });
}
