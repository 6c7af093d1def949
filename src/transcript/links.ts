import { digest } from "../core/digest.js";
import { callerOf } from "../core/recording.js";
import { withProgress } from "../core/system/progress.js";
import { isUserMessage } from "../core/turn.js";
import { endUserOf, isHandoff } from "../dialects/items/facts.js";
import type { FingerprintedStep } from "./likeness.js";
import { type Keys, ParentIndex } from "./parent-index.js";
import { contextsOf, findParentTurn, outputKeys, type ParentTurnMatch, parentKeys } from "./parent-turn.js";

/** The step that another one continues. */
export type Link = ParentTurnMatch;

/** The same for a request and for its retry. */
const attemptKey = ({ entry, turn, previousId, conversationId, input }: FingerprintedStep): string =>
  digest(
    [
      callerOf(entry),
      endUserOf(turn?.params),
      previousId,
      conversationId,
      ...input.map(({ fingerprint }) => fingerprint),
    ].join(),
  );

/** The same for a turn that hands off and for the next agent's, when a filter takes the calls out of the history. */
const handoffKey = ({ entry, turn, input }: FingerprintedStep): string =>
  digest(
    [
      "handoff",
      callerOf(entry),
      endUserOf(turn?.params),
      ...input.filter(({ item }) => isUserMessage(item)).map(({ fingerprint }) => fingerprint),
    ].join(),
  );

const handsOff = ({ output }: FingerprintedStep): boolean =>
  output.some(({ item }) => item.kind === "call" && isHandoff(item.name));

function filteredHandoff(step: FingerprintedStep, parents: ParentIndex): Link | undefined {
  if (!step.turn || step.input.some(({ item }) => item.kind === "call")) return undefined;
  const parent = parents.open(handoffKey(step));
  const isOtherAgent = parent && parent.turn?.instructions !== step.turn.instructions;
  return isOtherAgent ? { parent, resent: step.input.length } : undefined;
}

function keysOf(step: FingerprintedStep, context: string): string[] {
  const { turn, output } = step;
  if (!turn) return [];
  const own = turn.responseId ? [`response ${turn.responseId}`] : [];
  if (handsOff(step)) own.push(handoffKey(step));
  return [...own, ...(turn.error && output.length === 0 ? [attemptKey(step)] : outputKeys(step, context))];
}

/** All by which `linkSteps` may relate a step to another. */
export function linkKeysOf(step: FingerprintedStep): Keys {
  const { previousId, missingStubId, conversationId } = step;
  const contexts = contextsOf(step);
  const shared = conversationId ? [`conversation ${conversationId}`] : [];
  const named = [previousId, missingStubId].flatMap((id) => (id ? `response ${id}` : []));
  const { seeks, fallback } = previousId ? { seeks: [] } : parentKeys(step, contexts);
  return {
    offers: [...shared, ...keysOf(step, contexts.at(-1) ?? "")],
    seeks: [...shared, ...named, attemptKey(step), handoffKey(step), ...seeks],
    fallback,
  };
}

/** Finds what each step continues. That may be a later step, as when only turn 1 was recorded again. */
export function linkSteps(steps: FingerprintedStep[]): Map<FingerprintedStep, Link> {
  const parents = new ParentIndex();
  const contexts = new Map(steps.map((step) => [step, contextsOf(step)]));
  for (const [step, own] of contexts) parents.offer(step, keysOf(step, own.at(-1) ?? ""));

  const lastIn = new Map<string | undefined, FingerprintedStep>();
  for (const step of steps) if (step.opensConversation && !step.turn) lastIn.set(step.conversationId, step);

  const linkOf = (step: FingerprintedStep): Link | undefined => {
    const failed = step.turn && parents.open(attemptKey(step));
    if (failed) return { parent: failed, resent: step.input.length };
    const named = step.previousId
      ? parents.best(`response ${step.previousId}`)
      : step.conversationId && !step.opensConversation && lastIn.get(step.conversationId);
    if (named) return { parent: named, resent: 0 };
    if (step.previousId) return undefined;
    return filteredHandoff(step, parents) ?? findParentTurn(step, contexts.get(step) ?? [], parents);
  };

  const links = new Map<FingerprintedStep, Link>();
  for (const step of withProgress("Linking turns", steps)) {
    const link = linkOf(step);
    if (link) links.set(step, link);
    parents.visit(step, link?.parent);
    const isOpening = step.opensConversation && !step.turn;
    if (step.conversationId && !isOpening) lastIn.set(step.conversationId, step);
  }
  return links;
}

/** The steps with each after the one that it continues. A link that would close a circle is removed. */
export function causalOrder(
  steps: FingerprintedStep[],
  links: Map<FingerprintedStep, Link>,
): FingerprintedStep[] {
  const placed = new Set<FingerprintedStep>();
  for (const step of steps) {
    const waiting = new Set<FingerprintedStep>();
    let at: FingerprintedStep | undefined = step;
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
