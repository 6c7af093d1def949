// Words for the differences between two texts that a terminal does not show.

import { commonEnds } from "../core/common-ends.js";

const UNSEEN = /(?! )[\p{Z}\p{Cf}\p{Default_Ignorable_Code_Point}]/gu;

const NAMES: Record<string, string> = {
  "\t": "a tab",
  "\u00a0": "a no-break space",
  "\u00ad": "a soft hyphen",
  "\u200b": "a zero-width space",
  "\u200c": "a zero-width non-joiner",
  "\u200d": "a zero-width joiner",
  "\u200e": "a left-to-right mark",
  "\u200f": "a right-to-left mark",
  "\u2028": "a line separator",
  "\u202f": "a narrow no-break space",
  "\u2060": "a word joiner",
  "\ufe0f": "a variation selector",
  "\ufeff": "a byte order mark",
};

const hex = (code = 0): string => code.toString(16).padStart(4, "0");
const codePoint = (character: string): string => `U+${hex(character.codePointAt(0)).toUpperCase()}`;
const nameOf = (character: string): string =>
  NAMES[character] ?? (/\p{Z}/u.test(character) ? "an unusual space" : "an invisible character");
const countIn = (text: string, part: string): number => text.split(part).length - 1;

export const withUnseenEscaped = (text: string): string =>
  text.replace(UNSEEN, (mark) => mark.replace(/./gs, (unit) => `\\u${hex(unit.charCodeAt(0))}`));

function lineEndings(text: string): string | undefined {
  const [all, windows] = [countIn(text, "\n"), countIn(text, "\r\n")];
  if (all === 0) return undefined;
  if (windows === 0) return "LF";
  return windows === all ? "CRLF" : "both CRLF and LF";
}

export function describeInvisible(recorded: string, received: string): string[] {
  const { prefix, suffix } = commonEnds(recorded, received);
  const changed = (text: string): string => text.slice(prefix, text.length - suffix);
  const [was, is] = [changed(recorded), changed(received)];
  const notes: string[] = [];
  const [wasEnding, isEnding] = [lineEndings(recorded), lineEndings(received)];
  if (wasEnding && isEnding && wasEnding !== isEnding)
    notes.push(`The line endings differ: ${wasEnding} in the recording, ${isEnding} in the request.`);
  for (const mark of new Set(["\t", ...(`${was} ${is}`.match(UNSEEN) ?? [])])) {
    const more = countIn(is, mark) - countIn(was, mark);
    const [has, lacks] = more > 0 ? ["request", "recording"] : ["recording", "request"];
    if (more) notes.push(`The ${has} has ${nameOf(mark)} (${codePoint(mark)}) that the ${lacks} lacks.`);
  }
  if (notes.length > 0) return notes.slice(0, 5);
  if (recorded.trim() === received.trim()) return ["Only white space at the start or the end differs."];
  if (was.replace(/\s/g, "") === is.replace(/\s/g, "")) return ["Only white space differs."];
  if (recorded.normalize() === received.normalize())
    return [
      "Only Unicode normalization differs: one joins letters with their accents, and one keeps them apart.",
    ];
  // Such as a curly quote, or a Cyrillic letter that looks like a Latin one.
  if (was.length === 1 && is.length === 1 && /[^\0-\x7f]/.test(was + is) && (was + is).isWellFormed())
    return [`One character differs: ${codePoint(was)} in the recording, ${codePoint(is)} in the request.`];
  return [];
}
