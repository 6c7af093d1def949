import { withProgress } from "../core/progress.js";
import type { Entry } from "../core/recording.js";
import type { CallItem, Conversation, ResultItem } from "../core/turn.js";
import type { FingerprintedStep } from "./likeness.js";
import { causalOrder, linkSteps } from "./links.js";
import { type Addition, Thread } from "./thread.js";
import { joinExecutions, toolCall } from "./tool-calls.js";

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

/** Rebuilds the conversations. `order` has the steps with causes before effects. */
export function weave(
  steps: FingerprintedStep[],
  entries: Entry[],
): { conversations: Conversation[]; order: FingerprintedStep[] } {
  const { threads, order } = threadsOf(steps);
  const executions = joinExecutions(
    resultsOf([...new Set([...threads.keys()].flatMap(({ additions }) => additions))]),
    entries,
  );
  const built = new Map<Thread, Conversation>();
  const uses = new Map<string, number>();
  for (const [thread, fork] of threads) {
    const { additions } = thread;
    const [items, turns] = [itemsOf(additions), turnsOf(additions)];
    if (items.length + turns.length === 0) continue;
    const conversationId = additions.findLast(({ step }) => step.conversationId)?.step.conversationId;
    const name =
      turns.findLast(({ responseId }) => responseId)?.responseId ?? conversationId ?? "conversation";
    const use = (uses.get(name) ?? 0) + 1;
    uses.set(name, use);
    const [from, shared] = [fork && built.get(fork.from)?.id, additions.slice(0, fork?.length ?? 0)];
    built.set(thread, {
      id: use === 1 ? name : `${name}~${use}`,
      conversationId,
      tag: additions.at(-1)?.step.entry?.tag,
      items,
      turns,
      toolCalls: [...resultsOf(additions)].map(([call, result]) =>
        toolCall(call, result, executions.get(call)),
      ),
      unresolved: additions.flatMap(({ unresolved }) => unresolved),
      branch: from ? { from, turns: turnsOf(shared).length, items: itemsOf(shared).length } : undefined,
    });
  }
  return { conversations: [...built.values()], order };
}
