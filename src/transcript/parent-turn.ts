// Finds the turn whose output a request sends back as part of its history.

import { increment } from "../core/collections.js";
import { digest } from "../core/digest.js";
import { canonicalJson } from "../core/json/values.js";
import { callerOf } from "../core/recording.js";
import { isUserMessage } from "../core/turn.js";
import { endUserOf } from "../dialects/items/facts.js";
import {
  couldBeOutput,
  type FingerprintedItem,
  type FingerprintedStep,
  idsOf,
  isBlankAnswer,
  isDialogue,
  regroupedFingerprints,
  squeezed,
  uniqueIdsOf,
} from "./likeness.js";
import type { Keys, ParentIndex } from "./parent-index.js";

export interface ParentTurnMatch {
  parent: FingerprintedStep;
  /** How many of the request's first items are history, up to the end of the parent's output. */
  resent: number;
  /** The fingerprint of the parent's question, where the client has reworded it since. */
  restated?: string;
}

const LOOSE_PARENTS = 8;

/** For each position in the input, and for its end, a digest of the dialogue before it. */
export function contextsOf({ input }: FingerprintedStep): string[] {
  let context = "";
  const after = input.map(({ item, fingerprint }) => {
    if (isDialogue(item)) context = digest(context + fingerprint);
    return context;
  });
  return ["", ...after];
}

/**
 * What tells apart two dialogues that are alike so far, most telling first. Metadata may change from turn to turn.
 * A user may sign in on the way, so every step seeks an anonymous dialogue before it takes somebody else's.
 */
function dialogueSetups({ entry, turn, input: [first] }: FingerprintedStep): Omit<Keys, "fallback"> {
  const lead = first && !isDialogue(first.item) ? first.fingerprint : "";
  const setup = digest(`${callerOf(entry)}:${turn?.model}:${turn?.instructions}:${lead}`);
  const [user, metadata] = [endUserOf(turn?.params), turn?.params.metadata];
  const own = [
    ...(metadata ? [digest(canonicalJson([user ?? null, metadata]))] : []),
    ...(user ? [digest(user)] : []),
  ];
  const settings = JSON.stringify([turn?.api, turn?.params, turn?.tools.map(({ name }) => name)]);
  const anonymous = [digest(setup + settings), `anonymous ${setup}`, "anonymous"];
  return { offers: [...own, ...(user ? [setup] : anonymous)], seeks: [...own, ...anonymous, setup] };
}

const lastDialogue = (items: FingerprintedItem[], end = items.length): FingerprintedItem | undefined => {
  let index = end - 1;
  while (index >= 0 && !isDialogue((items[index] as FingerprintedItem).item)) index--;
  return items[index];
};

/** The keys under which a step's output can be recognised. `context` is the last of `contextsOf`. */
export function outputKeys(step: FingerprintedStep, context: string): string[] {
  const output = step.output.filter(({ item }) => couldBeOutput(item));
  const spoken = output.filter(({ item }) => isDialogue(item) || isBlankAnswer(item));
  const fingerprints = [...spoken.map(({ fingerprint }) => fingerprint), ...regroupedFingerprints(output)];
  const [setups, asked] = [dialogueSetups(step).offers, lastDialogue(step.input)?.fingerprint];
  const isWhole = !step.previousId && !step.conversationId;
  return [
    ...output.flatMap(uniqueIdsOf),
    ...fingerprints.flatMap((fingerprint) => [`said ${fingerprint}`, `said ${fingerprint} after ${asked}`]),
    ...(isWhole
      ? fingerprints.flatMap((fingerprint) => ["", ...setups].map((setup) => context + fingerprint + setup))
      : []),
    ...(isWhole ? spoken.flatMap((said) => idsOf(said).map((id) => context + said.fingerprint + id)) : []),
  ];
}

function restatement(parent: FingerprintedStep, question: FingerprintedItem | undefined): string | undefined {
  const [before, now] = [lastDialogue(parent.input)?.item, question?.item];
  if (before?.kind !== "message" || now?.kind !== "message" || before.role !== now.role) return undefined;
  const [a, b] = [squeezed(before.text), squeezed(now.text)];
  return a && b && a.includes(b) ? question?.fingerprint : undefined;
}

type Anchor = { parent: FingerprintedStep; at: number };

function lastRound(input: FingerprintedItem[]): { lastAnswer: number; lastQuestion: number } {
  const lastAnswer = input.findLastIndex(
    ({ item }) => isDialogue(item) && item.kind !== "result" && couldBeOutput(item),
  );
  const lastQuestion = input.findLastIndex(
    ({ item }, at) => at < lastAnswer && isDialogue(item) && !couldBeOutput(item),
  );
  return { lastAnswer, lastQuestion };
}

/** Whatever `findParentTurn` may look at offers one of these. Once the last answer is found as it stands, it looks no further. */
export function parentKeys({ input }: FingerprintedStep, contexts: string[]): Omit<Keys, "offers"> {
  const { lastAnswer, lastQuestion } = lastRound(input);
  const keys = input.map((sent, at) => {
    const isLoose = at > lastQuestion && at <= lastAnswer;
    const own = [
      contexts[at] + sent.fingerprint,
      ...idsOf(sent),
      ...(isLoose ? [`said ${sent.fingerprint}`] : []),
    ];
    return couldBeOutput(sent.item) ? own : [];
  });
  const [exact] = keys[lastAnswer] ?? [];
  const later = keys.slice(lastAnswer + 1).flat();
  if (!exact) return { seeks: later };
  return {
    seeks: [exact, ...later],
    fallback: { unless: exact, seeks: keys.slice(0, lastAnswer + 1).flat() },
  };
}

export function findParentTurn(
  step: FingerprintedStep,
  contexts: string[],
  parents: ParentIndex,
): ParentTurnMatch | undefined {
  const { input } = step;
  const setups = dialogueSetups(step).seeks;
  const first = (keys: string[]): FingerprintedStep | undefined =>
    keys.map((key) => parents.best(key)).find((found) => found && found.entry !== step.entry);
  const search = (
    above: number,
    match: (sent: FingerprintedItem, at: number) => FingerprintedStep | undefined,
  ): Anchor | undefined => {
    for (let at = input.length - 1; at > above; at--) {
      const sent = input[at] as FingerprintedItem;
      const parent = couldBeOutput(sent.item) ? match(sent, at) : undefined;
      if (parent) return { parent, at };
    }
    return undefined;
  };

  // The same dialogue, then the same answer.
  const exact = search(-1, (sent, at) => {
    const key = contexts[at] + sent.fingerprint;
    return first([...idsOf(sent).map((id) => key + id), ...setups.map((setup) => key + setup), key]);
  });
  // An id that the model issued, whatever the client did to the history around it.
  const byId = search(exact?.at ?? -1, (sent) =>
    first(idsOf(sent).filter((id) => !(exact && parents.offers(exact.parent, id)))),
  );
  const sure = byId ?? exact;
  // The last answer, after a history that was trimmed or whose last question lost what was added to it.
  const { lastAnswer, lastQuestion } = lastRound(input);
  const loose =
    sure && sure.at > lastQuestion
      ? undefined
      : search(Math.max(lastQuestion, lastAnswer - LOOSE_PARENTS * 8), (sent, at) => {
          if (at > lastAnswer) return undefined;
          const question = lastDialogue(input, at);
          return [`said ${sent.fingerprint} after ${question?.fingerprint}`, `said ${sent.fingerprint}`]
            .flatMap((key) => parents.recent(key, LOOSE_PARENTS))
            .find((parent) => parent.entry !== step.entry && fits(parent, input.slice(0, at), question));
        });

  const anchor = loose ?? sure;
  if (!anchor) return undefined;
  const { parent, at } = anchor;
  const asked = input.findLast(({ item }, index) => index < at && isUserMessage(item));
  return { parent, resent: endOfOutput(input, anchor), restated: restatement(parent, asked) };
}

/** Whether the parent was given everything that this history holds. */
function fits(
  parent: FingerprintedStep,
  history: FingerprintedItem[],
  question: FingerprintedItem | undefined,
): boolean {
  const restated = restatement(parent, question);
  const given = new Set(parent.input.map(({ fingerprint }) => fingerprint));
  // Of a turn that leant on the server's state, only the question is in its request.
  const compared =
    parent.previousId || parent.conversationId ? history.filter((sent) => sent === question) : history;
  return compared.every(
    ({ item, fingerprint }) => !isDialogue(item) || given.has(fingerprint) || fingerprint === restated,
  );
}

/** Some clients put each result straight after its call, so the output need not come in one piece. */
function endOfOutput(input: FingerprintedItem[], { parent, at }: Anchor): number {
  const left = new Map<string, number>();
  for (const fingerprint of [
    ...parent.output.map(({ fingerprint }) => fingerprint),
    ...regroupedFingerprints(parent.output),
  ])
    increment(left, fingerprint);
  const ids = new Set(parent.output.flatMap(idsOf));
  let end = at + 1;
  let answered = false;
  for (let index = at; index < input.length; index++) {
    const sent = input[index] as FingerprintedItem;
    if (isUserMessage(sent.item)) break;
    const count = left.get(sent.fingerprint) ?? 0;
    // After a result, a like item may as well be from a turn that was not captured, so only calls and ids count.
    const isOwn: boolean =
      idsOf(sent).some((id) => ids.has(id)) || (count > 0 && (!answered || sent.item.kind === "call"));
    if (isOwn) end = index + 1;
    left.set(sent.fingerprint, count - 1);
    answered ||= sent.item.kind === "result" && !isOwn;
  }
  return end;
}
