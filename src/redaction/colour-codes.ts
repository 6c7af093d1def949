// A terminal's colours may stand inside a secret, as when `grep --color` marks a part of it.
import type { Finder } from "../matching/search.js";

/** The character that starts a code, and the ways in which programs print it. */
export const ESCAPE = String.raw`(?:\x1b|\\u001[bB]|\\x1[bB]|\\033|\\e)`;
export const COLOUR_CODE = String.raw`${ESCAPE}(?:\[[\d;:?]{0,40}[A-Za-z]|\(B)`;
const CODES = new RegExp(COLOUR_CODE, "g");

/** Also finds what codes split. Such a match has its codes in it, so that a replay can put the same text back. */
export const acrossColours =
  (find: Finder): Finder =>
  (text) => {
    if (text.search(CODES) === -1) return find(text);
    let removed = 0;
    const cuts = Array.from(text.matchAll(CODES), ({ 0: code, index }) => {
      const at = index - removed;
      removed += code.length;
      return { at, removed };
    });
    const inText = (index: number): number => index + (cuts.findLast(({ at }) => at <= index)?.removed ?? 0);
    const split = find(text.replace(CODES, "")).flatMap((match) => {
      const [start, end] = [inText(match.start), inText(match.end - 1) + 1];
      return end - start > match.value.length ? { ...match, start, end, value: text.slice(start, end) } : [];
    });
    return [...find(text), ...split];
  };
