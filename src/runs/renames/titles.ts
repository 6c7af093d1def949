// Which of a file's new titles is which of its old ones.

import { pairInOrder } from "../../core/pair-in-order.js";
import { lastTitle, titlesOf } from "../../store/owners.js";

type Words = ReadonlySet<string>;

const wordsOf = (text: string): Words => new Set(text.toLowerCase().match(/\p{L}+|\p{N}+/gu));
const countCommon = (a: Words, b: Words): number => [...a].filter((word) => b.has(word)).length;
const shareCommon = (a: Words, b: Words): number => (2 * countCommon(a, b)) / (a.size + b.size || 1);

export const commonWords = (a: string, b: string): number => countCommon(wordsOf(a), wordsOf(b));

/** The share of their words that two names have in common, from 0 to 1. */
export const likeness = (a: string, b: string): number => shareCommon(wordsOf(a), wordsOf(b));

/** Gives -1 for a tie. */
function indexOfBest(scores: number[]): number {
  const best = Math.max(...scores);
  return scores.indexOf(best) === scores.lastIndexOf(best) ? scores.indexOf(best) : -1;
}

/** Gives each row's column, but only if every row and its column are more like each other than like any other. */
function pairByWords(scores: number[][]): number[] | undefined {
  const columns = scores.map(indexOfBest);
  const isMutual = (column: number, row: number): boolean =>
    column >= 0 && indexOfBest(scores.map((others) => others[column] ?? 0)) === row;
  return columns.every(isMutual) ? columns : undefined;
}

function pairUp(few: string[], many: string[]): [string, string][] {
  const words = many.map((name) => wordsOf(titlesOf(name)));
  const scores = few
    .map((name) => wordsOf(titlesOf(name)))
    .map((own) => words.map((other) => shareCommon(own, other)));
  const columns =
    pairByWords(scores) ?? pairInOrder(scores, many.length - few.length, (row, at) => row[at] ?? 0);
  return few.map((name, row) => [name, many[columns[row] ?? 0] ?? ""]);
}

/**
 * Maps each new session to the old one that it stands for. Both lists are in the tests' order, and a renamed test keeps
 * its place unless the words of all the titles say otherwise. Tests that kept their own title are left out.
 */
export function pairRenamed(before: string[], after: string[]): Map<string, string> {
  const without = (names: string[], others: string[]): string[] => {
    const kept = new Set(others.map(lastTitle));
    return names.filter((name) => !kept.has(lastTitle(name)));
  };
  const [lost, added] = [without(before, after), without(after, before)];
  if (added.length <= lost.length) return new Map(pairUp(added, lost));
  return new Map(pairUp(lost, added).map(([old, renamed]) => [renamed, old]));
}
