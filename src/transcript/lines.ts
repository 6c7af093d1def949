// Long lines are broken by what stands near each place, never by its column, so a changed word moves no other break.

import { printable } from "../core/printable.js";

const LONG = 100;
/** A place is a break when it is the best within this many characters on each side. */
const REACH = 32;
/** After a sentence, or after the escape of a line's end in JSON. */
const SENTENCE_END = /(?<=[^\s\d][.!?]["')]?) (?=[^\sa-z])|(?<=[。！？]|\\n(?!\\n))/;
const WORD_END = /(?<=[ ,，、])(?! )/;
/** For text with no best place, such as one word repeated. */
const ANY_LINE = /.{1,160}(?: |$)|.{160}/gsu;

/** Lower is better: the end of a clause, and then a hash of the word. */
function rankOf(word: string): number {
  let hash = 0;
  for (const character of word) hash = Math.imul(hash ^ (character.codePointAt(0) ?? 0), 0x9e3779b1);
  return (hash >>> 0) + (/[,;:，、] *$/.test(word.slice(-2)) ? 0 : 2 ** 32);
}

function breakSentence(sentence: string): string[] {
  if (sentence.length <= LONG) return [sentence];
  let end = 0;
  const places = sentence.split(WORD_END).map((word) => {
    end += word.length;
    return { at: end, rank: rankOf(word) };
  });
  const breaks = places.filter(({ at, rank }, index) => {
    const near = places.slice(Math.max(0, index - REACH), index + REACH + 1);
    const isBest = near.every(
      (other) => other.at === at || Math.abs(other.at - at) > REACH || other.rank > rank,
    );
    return isBest && at > REACH / 2 && at < sentence.length - REACH / 2;
  });
  return [{ at: 0 }, ...breaks].flatMap(
    ({ at }, index) => sentence.slice(at, breaks[index]?.at).match(ANY_LINE) ?? [],
  );
}

/** A text's lines, with nothing in them that a terminal or an editor would act on. */
export function stableLines(text: string): string[] {
  return printable(text.toWellFormed().replace(/\r\n|[\u2028\u2029]/g, "\n"))
    .split("\n")
    .flatMap((line) => (line.length > LONG ? line.split(SENTENCE_END).flatMap(breakSentence) : line))
    .map((line) => line.trimEnd());
}
