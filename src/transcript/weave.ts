import type { Entry } from "../core/recording.js";
import { withProgress } from "../core/system/progress.js";
import {
  type CallItem,
  type Conversation,
  type ResultItem,
  type ToolEntry,
  userMessagesIn,
} from "../core/turn.js";
import type { FingerprintedStep } from "./likeness.js";
import { causalOrder, linkSteps } from "./links.js";
import { type Addition, Thread } from "./thread.js";
import { toolCall } from "./tool-calls.js";

type Forks = Map<Thread, { from: Thread; length: number } | undefined>;

function threadsOf(steps: FingerprintedStep[]): { threads: Forks; order: FingerprintedStep[] } {
  const links = linkSteps(steps);
  const order = causalOrder(steps, links);
  const threads: Forks = new Map();
  const ends = new Map<FingerprintedStep | undefined, { from: Thread; length: number }>();
  for (const step of withProgress("Rebuilding conversations", order)) {
    const link = links.get(step);
    const end = ends.get(link?.parent);
    const thread = !end
      ? new Thread()
      : end.from.additions.length === end.length
        ? end.from
        : end.from.fork(end.length);
    if (!threads.has(thread)) threads.set(thread, end);
    thread.add(step, link);
    ends.set(step, { from: thread, length: thread.additions.length });
  }
  return { threads, order };
}

function resultsOf(additions: Addition[]): Map<CallItem, ResultItem | undefined> {
  const results = new Map<CallItem, ResultItem | undefined>();
  for (const { item, answers } of additions.flatMap(({ items }) => items)) {
    if (item.kind === "call") results.set(item, undefined);
    else if (answers && item.kind === "result") results.set(answers, item);
  }
  return results;
}

const turnsOf = (additions: Addition[]) => additions.flatMap(({ turn }) => turn ?? []);
const itemsOf = (additions: Addition[]) => additions.flatMap(({ items }) => items.map(({ item }) => item));

/** What a conversation needs to know of the rest of its session. */
export interface Surroundings {
  uniqueId(name: string): string;
  executionOf(call: CallItem): ToolEntry | undefined;
}

/** A step's entry, and the conversation that begins or branches off at that step, if one does. */
export interface WovenStep {
  entry?: Entry;
  /** The conversation's tool calls, less those from before it branched off. */
  calls: [CallItem, ResultItem | undefined][];
  toConversation?(surroundings: Surroundings): Conversation;
}

/** Links the steps into conversations, and returns the steps with causes before effects. */
export function weave(steps: FingerprintedStep[]): WovenStep[] {
  const { threads, order } = threadsOf(steps);
  const results = resultsOf([...threads].flatMap(([{ additions }, fork]) => additions.slice(fork?.length)));
  const ids = new Map<Thread | undefined, string>();
  const begun = new Map<FingerprintedStep | undefined, Omit<WovenStep, "entry">>();
  for (const [thread, fork] of threads) {
    const { additions } = thread;
    const [items, turns] = [itemsOf(additions), turnsOf(additions)];
    if (items.length + turns.length === 0) continue;
    const [shared, own] = [additions.slice(0, fork?.length ?? 0), additions.slice(fork?.length)];
    const toConversation = ({ uniqueId, executionOf }: Surroundings): Conversation => {
      const conversationId = additions.findLast(({ step }) => step.conversationId)?.step.conversationId;
      const id = uniqueId(
        turns.findLast(({ responseId }) => responseId)?.responseId ?? conversationId ?? "conversation",
      );
      ids.set(thread, id);
      const from = ids.get(fork?.from);
      return {
        id,
        conversationId,
        tag: additions.at(-1)?.step.entry?.tag,
        items,
        userMessages: userMessagesIn(items),
        turns,
        toolCalls: [...resultsOf(additions)].map(([call, result]) =>
          toolCall(call, result, executionOf(call)),
        ),
        unresolved: additions.flatMap(({ unresolved }) => unresolved),
        branch: from ? { from, turns: turnsOf(shared).length, items: itemsOf(shared).length } : undefined,
      };
    };
    const calls = itemsOf(own).filter((item) => item.kind === "call");
    begun.set(own[0]?.step, { calls: calls.map((call) => [call, results.get(call)]), toConversation });
  }
  return order.map((step) => ({ entry: step.entry, calls: [], ...begun.get(step) }));
}
