// Says which conversation, or which session, of the working tree is which of the ref. It takes linear time.
import { groupBy } from "../../core/collections.js";
import { canonicalJson, isSameJson, type JsonObject } from "../../core/json/values.js";
import { changedShare } from "../../matching/likeness.js";
import type { Behaviour, Dialogue, PlainTurn } from "./behaviour.js";

/** Pairs off two lists in several passes, from the surest sign of sameness to the weakest. */
class Pairing<T> {
  /** For each member of the later list that has a partner, that partner. */
  readonly partners = new Map<T, T>();
  readonly removed: Set<T>;
  readonly added: Set<T>;

  constructor(before: T[], after: T[]) {
    this.removed = new Set(before);
    this.added = new Set(after);
  }

  join(before: T, after: T): void {
    this.partners.set(after, before);
    this.removed.delete(before);
    this.added.delete(after);
  }

  /** The unpaired members of both sides that have the same key. An empty key matches nothing. */
  *groups(keyOf: (member: T) => string | undefined): Generator<[before: T[], after: T[]]> {
    if (this.removed.size === 0 || this.added.size === 0) return;
    const earlier = groupBy([...this.removed], keyOf);
    for (const [key, after] of groupBy([...this.added], keyOf)) {
      const before = key && earlier.get(key);
      if (before) yield [before, after];
    }
  }

  /** Members with the same key pair off in their order. */
  byKey(keyOf: (member: T) => string | undefined): void {
    for (const [before, after] of this.groups(keyOf)) {
      for (const [index, member] of after.entries()) {
        const partner = before[index];
        if (partner) this.join(partner, member);
      }
    }
  }
}

/** A word that more texts have says little, and following it up would take quadratic time. */
const MAX_TEXTS_OF_WORD = 20;

/** Lists the pairs whose texts share rare words, the most alike first. */
function likelyPairs<T>(before: T[], after: T[], textOf: (member: T) => string): [T, T][] {
  const wordsOf = (member: T): string[] => [...new Set(textOf(member).match(/[\p{L}\p{N}]+/gu))];
  const uses = before.flatMap((member) => wordsOf(member).map((word) => ({ word, member })));
  const usesOf = groupBy(uses, ({ word }) => word);
  const scored = after.flatMap((later) => {
    const scores = new Map<T, number>();
    for (const word of wordsOf(later)) {
      const found = usesOf.get(word) ?? [];
      if (found.length > MAX_TEXTS_OF_WORD) continue;
      for (const { member } of found) scores.set(member, (scores.get(member) ?? 0) + 1 / found.length);
    }
    return [...scores].map(([earlier, score]) => ({ earlier, later, score }));
  });
  return scored.sort((a, b) => b.score - a.score).map(({ earlier, later }) => [earlier, later]);
}

const turnsOf = ({ rounds }: Dialogue): PlainTurn[] => rounds.flatMap(({ turns }) => turns);
const answersOf = (dialogue: Dialogue | undefined): string | undefined =>
  dialogue &&
  turnsOf(dialogue)
    .map(({ answerId }) => answerId)
    .join();
const questionsOf = ({ rounds }: Dialogue): string => JSON.stringify(rounds.map(({ asked }) => asked));
export const openingOf = ({ rounds }: Dialogue): string => rounds[0]?.asked ?? "";
const firstSetupOf = ({ rounds }: Dialogue): JsonObject | undefined => rounds[0]?.turns[0]?.setup;
const setupTextOf = (dialogue: Dialogue): string => canonicalJson(firstSetupOf(dialogue));
const contentOf = ({ rounds }: Dialogue): string =>
  canonicalJson(rounds.map(({ asked, turns }) => [asked, ...turns.map(({ answer }) => answer)]));

/** Two questions that differ by more than this share are not one question, edited. */
const MAX_EDITED_SHARE = 0.5;

export function pairDialogues(before: Dialogue[], after: Dialogue[]): Pairing<Dialogue> {
  const pairing = new Pairing(before, after);
  const joinIfFree = (earlier: Dialogue, later: Dialogue): void => {
    if (pairing.removed.has(earlier) && pairing.added.has(later)) pairing.join(earlier, later);
  };
  const [onlyBefore, onlyAfter] = [before[0], after[0]];
  if (onlyBefore && onlyAfter && before.length === 1 && after.length === 1)
    pairing.join(onlyBefore, onlyAfter);

  pairing.byKey((dialogue) => contentOf(dialogue) + setupTextOf(dialogue));
  // An accepted conversation holds the very answers of its original, however much its set-up has changed.
  pairing.byKey(answersOf);
  pairing.byKey((dialogue) => questionsOf(dialogue) + setupTextOf(dialogue));
  for (const keyOf of [questionsOf, (dialogue: Dialogue) => JSON.stringify(openingOf(dialogue))]) {
    // Tests that ask the same question differ in what their prompts embed, or else in their answers.
    for (const [earlier, later] of pairing.groups(keyOf)) {
      if (new Set(earlier.map(setupTextOf)).size === 1 && new Set(later.map(setupTextOf)).size === 1)
        continue;
      for (const pair of likelyPairs(earlier, later, setupTextOf)) joinIfFree(...pair);
    }
    pairing.byKey(contentOf);
    pairing.byKey(keyOf);
  }

  for (const [earlier, later] of likelyPairs([...pairing.removed], [...pairing.added], questionsOf))
    if (changedShare(openingOf(earlier), openingOf(later)) <= MAX_EDITED_SHARE) joinIfFree(earlier, later);

  // A pool keeps its old conversations until it is pruned, so a new set-up stands beside the one that it follows.
  const kept = groupBy(before, questionsOf);
  for (const [questions, later] of groupBy([...pairing.added], questionsOf)) {
    // Of several that fit equally well, the latest was the one in use.
    const earlier = kept.get(questions)?.toReversed() ?? [];
    for (const [old, added] of likelyPairs(earlier, later, setupTextOf))
      if (pairing.added.has(added) && !isSameJson(firstSetupOf(old), firstSetupOf(added)))
        pairing.join(old, added);
  }
  return pairing;
}

/** The files of the old conversations that a pool still holds beside those that follow them. */
export function outdatedFiles({ partners }: Pairing<Dialogue>, after: Dialogue[]): Set<string | undefined> {
  // An old conversation that is still there was paired with itself first.
  const heirs = groupBy([...partners.keys()], (later) => partners.get(later));
  const outdated = new Set(
    [...heirs.values()].flatMap(([first, ...others]) =>
      first && others.length > 0 && answersOf(first) === answersOf(partners.get(first)) ? first : [],
    ),
  );
  const filesOf = (dialogues: Dialogue[]) => dialogues.flatMap(turnsOf).map(({ file }) => file);
  const needed = new Set(filesOf(after.filter((dialogue) => !outdated.has(dialogue))));
  return new Set(filesOf([...outdated]).filter((file) => !needed.has(file)));
}

/** Finds the sessions that were renamed or moved, among those that only one side has. */
export function pairSessions<T extends Behaviour & { name: string; movedTo?: string }>(
  removed: T[],
  added: T[],
): Pairing<T> {
  const pairing = new Pairing(removed, added);
  const listOf = (dialogues: Dialogue[], read: (dialogue: Dialogue) => string | undefined): string =>
    dialogues.map(read).filter(Boolean).sort().join();
  pairing.byKey(({ name, movedTo }) => movedTo ?? name);
  pairing.byKey(({ dialogues }) => listOf(dialogues, (one) => one.replyId && one.replyId + contentOf(one)));
  pairing.byKey(({ dialogues, otherCalls }) =>
    canonicalJson([listOf(dialogues, (one) => contentOf(one) + setupTextOf(one)), otherCalls]),
  );
  // A session that was also recorded again is known by its questions, unless another has the same.
  for (const [[before, ...rivalsBefore], [after, ...rivalsAfter]] of pairing.groups(({ dialogues }) =>
    listOf(dialogues, questionsOf),
  ))
    if (before && after && rivalsBefore.length + rivalsAfter.length === 0) pairing.join(before, after);
  return pairing;
}
