// Rebuilds a session's conversations from its entries.

import { RespoolError } from "../core/errors.js";
import type { Entry } from "../core/recording.js";
import type { Item, ToolCall } from "../core/turn.js";
import {
  type CallItem,
  type Conversation,
  NO_USAGE,
  type Session,
  type ToolEntry,
  type Turn,
  type Usage,
} from "../core/turn.js";
import { readTurn } from "../dialects/index.js";
import { ranTool } from "../dialects/mcp/execution.js";
import { readEntries } from "../store/entries.js";
import { existingSession } from "../store/find-session.js";
import { Store } from "../store/store.js";
import { readSteps } from "./read-steps.js";
import { callLikeness, executionLikeness, joinExecutions } from "./tool-calls.js";
import { type Surroundings, type WovenStep, weave } from "./weave.js";

/** Puts the entries that are turns into `causal` order, in the positions that turns had. The others stay put. */
export function reorder(entries: Entry[], causal: ReadonlySet<Entry | undefined>): Entry[] {
  const next = causal.values();
  return entries.map((entry) => (causal.has(entry) && next.next().value) || entry);
}

/** Builds each conversation when it is asked for. `executionAt` gets a tool call's index among those of all steps. */
export function* conversationsFrom(
  steps: Iterable<WovenStep>,
  executionAt: (index: number) => Entry | undefined,
): Generator<Conversation> {
  const uses = new Map<string, number>();
  const executions = new WeakMap<CallItem, Entry | undefined>();
  const surroundings: Surroundings = {
    uniqueId(name) {
      const use = (uses.get(name) ?? 0) + 1;
      uses.set(name, use);
      return use === 1 ? name : `${name}~${use}`;
    },
    executionOf: (call) => executions.get(call) as ToolEntry | undefined,
  };
  let index = 0;
  for (const { calls, toConversation } of steps) {
    for (const [call] of calls) executions.set(call, executionAt(index++));
    if (toConversation) yield toConversation(surroundings);
  }
}

/** The session that these entries make, such as those of a run's capture. */
export function sessionOf(name: string, entries: Entry[], obsolete: string[] = []): Session {
  const steps = weave(readSteps(entries));
  const executions = entries.map((entry) => ({ entry, execution: executionLikeness(entry.recording) }));
  const calls = executions.some(({ execution }) => execution) ? steps.flatMap((step) => step.calls) : [];
  const joined = joinExecutions(
    calls.map((call) => callLikeness(...call)),
    executions,
  );
  return {
    name,
    entries: reorder(entries, new Set(steps.map(({ entry }) => entry))),
    obsolete,
    conversations: [...conversationsFrom(steps, (index) => joined[index]?.entry)],
  };
}

/** The turns' usage, added up. A turn that branches share counts once. */
export function totalUsage(turns: Iterable<Turn>): Usage {
  const total: Usage = { ...NO_USAGE };
  for (const { usage } of new Set(turns)) {
    for (const field of Object.keys(total) as (keyof Usage)[])
      total[field] = (total[field] ?? 0) + (usage?.[field] ?? 0);
  }
  return total;
}

/** Refuses what is no session, such as a session's name. `caller` is the function that was given it. */
export function checkSession(session: Session, caller: string): void {
  if (Array.isArray(session?.conversations)) return;
  throw new RespoolError(
    "bad_session",
    `${caller} needs a session, as in ${caller}(loadSession("checkout")).`,
  );
}

export interface LoadOptions {
  /** The recordings folder. Default: `RESPOOL_DIR`, or else `recordings`. */
  dir?: string;
}

/** Reads a stored session and rebuilds its conversations. */
export function loadSession(name: string, { dir }: LoadOptions = {}): Session {
  if (typeof name !== "string")
    throw new RespoolError(
      "bad_session",
      'loadSession needs a session\'s name, as in loadSession("checkout").',
    );
  const store = existingSession(new Store(dir ?? (process.env.RESPOOL_DIR || "recordings")), name);
  const { current, obsolete } = readEntries(store, store.allFiles());
  return sessionOf(store.name, current, obsolete);
}

/** One turn as it is shown. The last section of a conversation has no turn, and holds the items that none saw. */
interface Section {
  index: number;
  turn?: Turn;
  shown: { item: Item; toolCall?: ToolCall }[];
}

/** A conversation turn by turn, less what a branch shares with an earlier one. */
export function sectionsOf({ items, turns, toolCalls, branch }: Conversation): Section[] {
  const first = branch?.turns ?? 0;
  const own = new Set(items.slice(branch?.items));
  const calls = new Map<Item, ToolCall>(toolCalls.map((toolCall) => [toolCall.call, toolCall]));
  // A result stands by its call, in whatever order the tools finished.
  for (const { call, result } of toolCalls) if (result && own.has(call)) own.delete(result);
  const sections = [...turns, undefined].map((turn, index): Section => ({ index, turn, shown: [] }));
  for (const item of own)
    sections[Math.max(item.turn ?? turns.length, first)]?.shown.push({ item, toolCall: calls.get(item) });
  return sections.slice(first);
}

/** The recordings of a conversation's turns and of its tools' executions. */
export const entriesOf = ({ turns, toolCalls }: Conversation): (Entry | undefined)[] => [
  ...turns.map(({ entry }) => entry),
  ...toolCalls.map(({ execution }) => execution),
];

/**
 * The entries that are neither a turn nor the execution of a tool call. Polls are left out, since what they saw on the
 * way is a matter of timing.
 */
export function otherEntries({ conversations, entries }: Session): Entry[] {
  const inConversations = new Set(conversations.flatMap(entriesOf));
  return entries.filter((entry) => {
    if (inConversations.has(entry)) return false;
    const { recording } = entry;
    if (recording.kind === "tool") return ranTool(recording);
    return recording.request.method !== "GET" || !readTurn(recording).turn.responseId;
  });
}
