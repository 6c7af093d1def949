import { routeLabel } from "../core/exchange.js";
import type { Entry } from "../core/recording.js";
import type { Conversation, Session } from "../core/turn.js";
import type { Bar } from "./wire.js";

// A longer pause is more likely the gap between two recording runs than a tool at work.
const MAX_WAIT_MS = 5 * 60_000;
const MAX_IDLE_MS = 2000;

function entryBar({ file, recording }: Entry, isTurn: boolean): Bar {
  const { durationMs, summary } = recording;
  const timing = { file, startMs: Date.parse(recording.recordedAt), durationMs: Math.max(0, durationMs) };
  if (recording.kind === "tool")
    return { ...timing, kind: "tool", label: recording.toolName, detail: summary.answered };
  const route = routeLabel(recording.request);
  return {
    ...timing,
    kind: isTurn ? "model" : "other",
    label: (isTurn && summary.model) || route,
    detail: summary.called ? `calls ${summary.called.join(", ")}` : summary.answered,
    firstEventMs: recording.response.times?.[0],
  };
}

/** A tool that is not wrapped leaves no timing but the pause between its call and its result. */
function waitBars({ turns, toolCalls, branch }: Conversation): Bar[] {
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
export function barsOf({ entries, conversations }: Session): Bar[] {
  const turnFiles = new Set(conversations.flatMap(({ turns }) => turns.map(({ entry }) => entry?.file)));
  const bars = [
    ...entries.map((entry) => entryBar(entry, turnFiles.has(entry.file))),
    ...conversations.flatMap(waitBars),
  ].sort((a, b) => a.startMs - b.startMs);
  let origin = bars[0]?.startMs ?? 0;
  let busyUntil = origin;
  return bars.map((bar) => {
    const idleMs = bar.startMs - busyUntil;
    const skippedMs = idleMs > MAX_IDLE_MS ? idleMs : undefined;
    origin += skippedMs ?? 0;
    busyUntil = Math.max(busyUntil, bar.startMs + bar.durationMs);
    return { ...bar, startMs: bar.startMs - origin, skippedMs };
  });
}
