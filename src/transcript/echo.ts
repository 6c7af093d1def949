// Finds the turn whose output a request sends back as part of its history.
import type { Candidates } from "./candidates.js";
import {
  couldBeOutput,
  digest,
  idsOf,
  isBlankAnswer,
  isDialogue,
  isUserMessage,
  type Printed,
  recutPrints,
  squeezed,
} from "./likeness.js";
import type { Step } from "./step.js";

export interface Echo {
  parent: Step;
  /** How many of the request's first items are history, up to the end of the parent's output. */
  resent: number;
  /** The fingerprint of the parent's question, where the client has reworded it since. */
  restated?: string;
}

const LOOSE_CANDIDATES = 8;

/** For each position in the input, and for its end, a digest of the dialogue before it. */
export function contextsOf({ input }: Step): string[] {
  let context = "";
  const after = input.map(({ item, print }) => {
    if (isDialogue(item)) context = digest(context + print);
    return context;
  });
  return ["", ...after];
}

/** What tells apart two dialogues that are alike so far. */
function setupOf({ entry, turn, input: [first] }: Step): string {
  const lead = first && !isDialogue(first.item) ? first.print : "";
  return digest(`${entry?.tag}:${turn?.model}:${turn?.instructions}:${lead}`);
}

const lastDialogue = (items: Printed[], end = items.length): Printed | undefined => {
  let index = end - 1;
  while (index >= 0 && !isDialogue((items[index] as Printed).item)) index--;
  return items[index];
};

/** The keys under which a step's output can be recognised. `context` is the last of `contextsOf`. */
export function echoKeys(step: Step, context: string): string[] {
  const output = step.output.filter(({ item }) => couldBeOutput(item));
  const spoken = output.filter(({ item }) => isDialogue(item) || isBlankAnswer(item));
  const prints = [...spoken.map(({ print }) => print), ...recutPrints(output)];
  const [setup, asked] = [setupOf(step), lastDialogue(step.input)?.print];
  const isWhole = !step.previousId && !step.conversationId;
  return [
    ...output.flatMap(idsOf),
    ...prints.flatMap((print) => [`said ${print}`, `said ${print} after ${asked}`]),
    ...(isWhole ? prints.flatMap((print) => [context + print, context + print + setup]) : []),
    ...(isWhole ? spoken.flatMap((said) => idsOf(said).map((id) => context + said.print + id)) : []),
  ];
}

function restatement(parent: Step, question: Printed | undefined): string | undefined {
  const [before, now] = [lastDialogue(parent.input)?.item, question?.item];
  if (before?.kind !== "message" || now?.kind !== "message" || before.role !== now.role) return undefined;
  const [a, b] = [squeezed(before.text), squeezed(now.text)];
  return a && b && a.includes(b) ? question?.print : undefined;
}

type Anchor = { parent: Step; at: number };

export function findEcho(step: Step, contexts: string[], candidates: Candidates): Echo | undefined {
  const { input } = step;
  const setup = setupOf(step);
  const first = (keys: string[]): Step | undefined =>
    keys.map((key) => candidates.best(key)).find((found) => found && found.entry !== step.entry);
  const search = (
    above: number,
    match: (sent: Printed, at: number) => Step | undefined,
  ): Anchor | undefined => {
    for (let at = input.length - 1; at > above; at--) {
      const sent = input[at] as Printed;
      const parent = couldBeOutput(sent.item) ? match(sent, at) : undefined;
      if (parent) return { parent, at };
    }
    return undefined;
  };

  // The same dialogue, then the same answer.
  const exact = search(-1, (sent, at) => {
    const key = contexts[at] + sent.print;
    return first([...idsOf(sent).map((id) => key + id), key + setup, key]);
  });
  // An id that the model issued, whatever the client did to the history around it.
  const byId = search(exact?.at ?? -1, (sent) =>
    first(idsOf(sent).filter((id) => !(exact && candidates.offers(exact.parent, id)))),
  );
  const sure = byId ?? exact;
  // The last answer, after a history that was trimmed or whose last question lost what was added to it.
  const lastAnswer = input.findLastIndex(
    ({ item }) => isDialogue(item) && item.kind !== "result" && couldBeOutput(item),
  );
  const lastQuestion = input.findLastIndex(
    ({ item }, at) => at < lastAnswer && isDialogue(item) && !couldBeOutput(item),
  );
  const loose =
    sure && sure.at > lastQuestion
      ? undefined
      : search(Math.max(lastQuestion, lastAnswer - LOOSE_CANDIDATES * 8), (sent, at) => {
          if (at > lastAnswer) return undefined;
          const question = lastDialogue(input, at);
          return [`said ${sent.print} after ${question?.print}`, `said ${sent.print}`]
            .flatMap((key) => candidates.recent(key, LOOSE_CANDIDATES))
            .find((parent) => parent.entry !== step.entry && fits(parent, input.slice(0, at), question));
        });

  const anchor = loose ?? sure;
  if (!anchor) return undefined;
  const { parent, at } = anchor;
  const asked = input.findLast(({ item }, index) => index < at && isUserMessage(item));
  return { parent, resent: endOfOutput(input, anchor), restated: restatement(parent, asked) };
}

/** Whether the parent was given everything that this history holds. */
function fits(parent: Step, history: Printed[], question: Printed | undefined): boolean {
  const restated = restatement(parent, question);
  const given = new Set(parent.input.map(({ print }) => print));
  // Of a turn that leant on the server's state, only the question is in its request.
  const compared =
    parent.previousId || parent.conversationId ? history.filter((sent) => sent === question) : history;
  return compared.every(({ item, print }) => !isDialogue(item) || given.has(print) || print === restated);
}

/** Some clients put each result straight after its call, so the output need not come in one piece. */
function endOfOutput(input: Printed[], { parent, at }: Anchor): number {
  const left = new Map<string, number>();
  for (const print of [...parent.output.map(({ print }) => print), ...recutPrints(parent.output)])
    left.set(print, (left.get(print) ?? 0) + 1);
  const ids = new Set(parent.output.flatMap(idsOf));
  let end = at + 1;
  let answered = false;
  for (let index = at; index < input.length; index++) {
    const sent = input[index] as Printed;
    if (isUserMessage(sent.item)) break;
    const count = left.get(sent.print) ?? 0;
    // After a result, a like item may as well be from a turn that was not captured, so only calls and ids count.
    const isOwn =
      idsOf(sent).some((id) => ids.has(id)) || (count > 0 && (!answered || sent.item.kind === "call"));
    if (isOwn) end = index + 1;
    left.set(sent.print, count - 1);
    answered ||= sent.item.kind === "result";
  }
  return end;
}
