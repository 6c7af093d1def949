import { groupBy } from "../core/collections.js";
import { routeLabel } from "../core/http/exchange.js";
import { excerpt } from "../core/printable.js";
import type { Entry } from "../core/recording.js";
import type { Conversation, Session, ToolCall, Turn } from "../core/turn.js";
import { failureOf } from "../dialects/mcp/execution.js";

/** One row of the waterfall chart. */
export interface Bar {
  /** `wait` is the pause in which the app ran tools that respool does not wrap. */
  kind: "model" | "tool" | "wait" | "other";
  label: string;
  detail?: string;
  file?: string;
  /** The status of a call that failed, or else `error`. */
  failure?: string;
  startMs: number;
  durationMs: number;
  firstEventMs?: number;
  /** The idle time before it that the chart leaves out. */
  skippedMs?: number;
}

// A longer pause is more likely the gap between two recording runs than a tool at work.
const MAX_WAIT_MS = 5 * 60_000;
const MAX_IDLE_MS = 2000;

const byStart = (a: Bar, b: Bar): number => a.startMs - b.startMs;

/** A turn lasts until its last poll, where it has any. */
function entryBar({ file, recording }: Entry, turn: Turn | undefined): Bar {
  const { summary } = recording;
  const durationMs = Math.max(0, turn?.durationMs ?? recording.durationMs);
  const timing = { file, startMs: Date.parse(recording.recordedAt), durationMs };
  if (recording.kind === "tool")
    return {
      ...timing,
      kind: "tool",
      label: recording.toolName,
      detail: summary.answered,
      failure: failureOf(recording) && "error",
    };
  const answer = turn?.output.flatMap((item) => (item.kind === "message" ? item.text : [])).join(" ");
  const called = turn?.output.flatMap((item) => (item.kind === "call" ? item.name : [])) ?? [];
  const { status, times } = recording.response;
  return {
    ...timing,
    failure: status >= 400 ? String(status) : turn?.error && "error",
    kind: turn ? "model" : "other",
    label: turn?.model ?? routeLabel(recording.request),
    detail:
      called.length > 0
        ? `calls ${called.join(", ")}`
        : excerpt(answer || (turn?.error?.message ?? ""), 160) || summary.answered,
    firstEventMs: times?.[0],
  };
}

/** The longest stretch from `startMs` to `endMs` that no tool's execution fills. */
function longestGap(startMs: number, endMs: number, calls: ToolCall[]): Pick<Bar, "startMs" | "durationMs"> {
  const busy = calls.flatMap(({ execution }) => (execution ? entryBar(execution, undefined) : []));
  let longest = { startMs, durationMs: 0 };
  let freeFrom = startMs;
  for (const next of [...busy.sort(byStart), { startMs: endMs, durationMs: 0 }]) {
    const durationMs = Math.min(next.startMs, endMs) - freeFrom;
    if (durationMs > longest.durationMs) longest = { startMs: freeFrom, durationMs };
    freeFrom = Math.max(freeFrom, next.startMs + next.durationMs);
  }
  return longest;
}

/** A tool that is not wrapped leaves no timing but what wrapped ones leave of the pause between two turns. */
function waitBars({ turns, toolCalls, branch }: Conversation): Bar[] {
  const made = toolCalls.filter(({ call }) => call.origin === "output");
  return [...groupBy(made, ({ result }) => result?.turn ?? 0)].flatMap(([turn, calls]) => {
    const names = new Set(calls.flatMap(({ name, execution }) => (execution ? [] : name)));
    const [asking, answered] = [turns[turn - 1], turns[turn]];
    const startMs = Date.parse(asking?.startedAt ?? "") + (asking?.durationMs ?? 0);
    const endMs = Date.parse(answered?.startedAt ?? "");
    // After a call of unknown length, nothing says when the pause began.
    const isPause = Boolean(asking?.durationMs) && endMs >= startMs && endMs - startMs <= MAX_WAIT_MS;
    if (!isPause || names.size === 0 || turn < (branch?.turns ?? 0)) return [];
    const label = [...names].join(", ");
    return { kind: "wait", label, file: answered?.entry?.file, ...longestGap(startMs, endMs, calls) };
  });
}

/** Every exchange by its start, on a clock that begins at 0 and stops while nothing happens. */
export function barsOf(session: Session): Bar[] {
  const { entries, conversations } = session;
  const turnOf = new Map(
    conversations.flatMap(({ turns }) =>
      turns.flatMap((turn) => (turn.choice ? [] : [[turn.entry?.file, turn] as const])),
    ),
  );
  const bars = [
    ...entries.map((entry) => entryBar(entry, turnOf.get(entry.file))),
    ...conversations.flatMap(waitBars),
  ].sort(byStart);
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

/** For how long at least one of the bars ran. They are in order of their start. */
function clockTime(bars: Bar[]): number {
  let total = 0;
  let countedUntil = 0;
  for (const { startMs, durationMs } of bars) {
    total += Math.max(0, startMs + durationMs - Math.max(startMs, countedUntil));
    countedUntil = Math.max(countedUntil, startMs + durationMs);
  }
  return total;
}

/** Time on the clock. A moment in which several things ran counts once, for the first of their kinds. */
export function totalsOf(bars: Bar[]): Record<Bar["kind"], number> {
  const totals = { model: 0, tool: 0, other: 0, wait: 0 };
  const kinds: string[] = [];
  let counted = 0;
  for (const kind of Object.keys(totals) as Bar["kind"][]) {
    kinds.push(kind);
    totals[kind] = clockTime(bars.filter((bar) => kinds.includes(bar.kind))) - counted;
    counted += totals[kind];
  }
  return totals;
}
