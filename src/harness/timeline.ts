import type { JsonObject } from "../core/json/values.js";
import { type Entry, isJudges } from "../core/recording.js";
import type { Item, Session, ToolCall, Turn } from "../core/turn.js";
import { sessionFolder } from "../store/names.js";
import { sessionOf } from "../transcript/session.js";
import { replayMetadata, type Timing, timingOf } from "./build-run.js";

/** A session's conversations as one sequence, which is all that a HarnessRun can hold. */
export interface Timeline {
  /** Without a judge's calls. */
  session: Session;
  /** Each once, in the order in which they happened. */
  turns: Turn[];
  /** Items stored in a conversation that no turn saw. */
  unsentItems: Item[];
  /** By their call's item. `id` is unique here, because vitest-evals pairs by id alone. */
  calls: Map<Item, ToolCall>;
  /** The failed turns that were tried again. */
  retried: Set<Turn>;
  conversationOf: Map<Turn, string>;
}

export function timelineOf(whole: Session): Timeline {
  const own = whole.entries.filter((entry) => !isJudges(entry));
  const session = own.length === whole.entries.length ? whole : sessionOf(whole.name, own, whole.obsolete);
  const conversationOf = new Map<Turn, string>();
  const calls = new Map<Item, ToolCall>();
  const retried = new Set<Turn>();
  for (const { id, turns, toolCalls } of session.conversations) {
    for (const [index, turn] of turns.entries()) {
      if (!conversationOf.has(turn)) conversationOf.set(turn, id);
      if (turn.error && turns[index + 1]?.input.length === 0) retried.add(turn);
    }
    // Where branches answer one call differently, the first answer stands.
    for (const paired of toolCalls) if (!calls.get(paired.call)?.result) calls.set(paired.call, paired);
  }
  const uses = new Map<string, number>();
  for (const [item, paired] of calls) {
    const id = paired.id || "call";
    const use = (uses.get(id) ?? 0) + 1;
    uses.set(id, use);
    calls.set(item, { ...paired, id: use === 1 ? id : `${id}~${use}` });
  }
  const position = new Map(session.entries.map((entry, index) => [entry, index]));
  const rank = ({ entry }: Turn): number => (entry && position.get(entry)) ?? 0;
  return {
    session,
    turns: [...conversationOf.keys()].sort((a, b) => rank(a) - rank(b)),
    unsentItems: session.conversations.flatMap(({ items }) => items.filter(({ turn }) => turn === undefined)),
    calls,
    retried,
    conversationOf,
  };
}

export const timingOfEntry = (entry: Entry | undefined): Timing =>
  timingOf(entry?.recording.recordedAt, entry?.recording.durationMs);

/** The path starts inside the recordings folder. */
export function replayOf(entry: Entry | undefined, session: string): JsonObject | undefined {
  if (!entry?.file) return undefined;
  const status = ["replayed", "accepted", "derived"].includes(entry.outcome ?? "") ? "replayed" : "recorded";
  return replayMetadata({ status, file: `${sessionFolder(session)}/${entry.file}` });
}
