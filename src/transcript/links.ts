import { Candidates } from "./candidates.js";
import { contextsOf, type Echo, echoKeys, findEcho } from "./echo.js";
import { digest, isUserMessage } from "./likeness.js";
import type { Step } from "./step.js";

/** The step that another one continues. */
export type Link = Echo;

/** The same for a request and for its retry. */
const attemptKey = ({ entry, previousId, conversationId, input }: Step): string =>
  digest([entry?.tag, previousId, conversationId, ...input.map(({ print }) => print)].join());

/** The same for a turn that hands off and for the next agent's, when a filter takes the calls out of the history. */
const handoffKey = ({ entry, input }: Step): string =>
  digest(
    [
      "handoff",
      entry?.tag,
      ...input.filter(({ item }) => isUserMessage(item)).map(({ print }) => print),
    ].join(),
  );

const handsOff = ({ output }: Step): boolean =>
  output.some(({ item }) => item.kind === "call" && item.name.startsWith("transfer_to_"));

function filteredHandoff(step: Step, candidates: Candidates): Link | undefined {
  if (!step.turn || step.input.some(({ item }) => item.kind === "call")) return undefined;
  const parent = candidates.open(handoffKey(step));
  const isOtherAgent = parent && parent.turn?.instructions !== step.turn.instructions;
  return isOtherAgent ? { parent, resent: step.input.length } : undefined;
}

function keysOf(step: Step, context: string): string[] {
  const { turn, output } = step;
  if (!turn) return [];
  const own = turn.responseId ? [`response ${turn.responseId}`] : [];
  if (handsOff(step)) own.push(handoffKey(step));
  return [...own, ...(turn.error && output.length === 0 ? [attemptKey(step)] : echoKeys(step, context))];
}

/** Finds what each step continues. That may be a later step, as when only turn 1 was recorded again. */
export function linkSteps(steps: Step[]): Map<Step, Link> {
  const candidates = new Candidates();
  const contexts = new Map(steps.map((step) => [step, contextsOf(step)]));
  for (const [step, own] of contexts) candidates.offer(step, keysOf(step, own.at(-1) ?? ""));

  const lastIn = new Map<string | undefined, Step>();
  for (const step of steps) if (step.opensConversation && !step.turn) lastIn.set(step.conversationId, step);

  const linkOf = (step: Step): Link | undefined => {
    const failed = step.turn && candidates.open(attemptKey(step));
    if (failed) return { parent: failed, resent: step.input.length };
    const named = step.previousId
      ? candidates.best(`response ${step.previousId}`)
      : step.conversationId && !step.opensConversation && lastIn.get(step.conversationId);
    if (named) return { parent: named, resent: 0 };
    if (step.previousId) return undefined;
    return filteredHandoff(step, candidates) ?? findEcho(step, contexts.get(step) ?? [], candidates);
  };

  const links = new Map<Step, Link>();
  for (const step of steps) {
    const link = linkOf(step);
    if (link) links.set(step, link);
    candidates.pass(step, link?.parent);
    const isOpening = step.opensConversation && !step.turn;
    if (step.conversationId && !isOpening) lastIn.set(step.conversationId, step);
  }
  return links;
}

/** The steps with each after the one that it continues. A link that would close a circle is removed. */
export function causalOrder(steps: Step[], links: Map<Step, Link>): Step[] {
  const placed = new Set<Step>();
  for (const step of steps) {
    const waiting = new Set<Step>();
    let at: Step | undefined = step;
    for (; at && !placed.has(at) && !waiting.has(at); at = links.get(at)?.parent) waiting.add(at);
    const line = [...waiting];
    if (at && waiting.has(at)) {
      links.delete(at);
      line.length = line.indexOf(at) + 1;
    }
    for (const next of line.reverse()) placed.add(next);
  }
  return [...placed];
}
