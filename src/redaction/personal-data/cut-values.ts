import { recentMap } from "../../core/collections.js";
import type { Finder, Match } from "../../matching/search.js";
import { digitsOf, REMEMBERED_NUMBERS, withLastDigits } from "./digits.js";

export const CUT = "cut";

/** Fewer digits say little, and would too often be those of some other number. */
const KNOWN_BY_DIGITS = 8;
const LONGEST_VALUE = 128;
const LAST_ADDRESS = /[\p{sc=Latin}\d_.+'-]+@[\p{sc=Latin}\d.-]*$/u;
const LAST_NUMBER = /\d[\d \u00a0().-]*$/;

const isAddress = (written: string): boolean => written.includes("@");
const plainFormOf = (written: string): string =>
  isAddress(written) ? written.toLowerCase() : digitsOf(written);
const beginningOf = (written: string): string =>
  plainFormOf(written).slice(0, isAddress(written) ? written.indexOf("@") + 1 : KNOWN_BY_DIGITS);

/**
 * A reply may stop in the middle of a value, as when the user hangs up, and the app may send that text back. What is
 * left has no shape to find it by, so it is known as the beginning of a value that was found whole before.
 */
export class CutValues {
  readonly #byBeginning = recentMap<string, Match>(REMEMBERED_NUMBERS);

  constructor(private readonly standIn: (whole: Match) => string) {}

  learn(match: Match): void {
    // The value is copied, since a slice would keep all of its text in memory.
    this.#byBeginning.set(beginningOf(match.value), { ...match, value: structuredClone(match.value) });
  }

  readonly find: Finder = (text) => {
    const end = text.slice(-LONGEST_VALUE);
    const last = (LAST_ADDRESS.exec(end) ?? LAST_NUMBER.exec(end))?.[0] ?? "";
    // Other numbers may stand in front of it.
    const endings = [...last.matchAll(/(?<=^|[ (])[^ (]/g)].map(({ index }) => last.slice(index));
    const value = endings.find((ending) => this.#wholeOf(ending));
    return value ? [{ name: CUT, value, start: text.length - value.length, end: text.length }] : [];
  };

  /** The whole value's stand-in, cut at the same place. */
  replace(written: string): string {
    const whole = this.#wholeOf(written);
    if (!whole) return written;
    const standIn = plainFormOf(this.standIn(whole));
    if (standIn === plainFormOf(whole.value)) return written;
    if (isAddress(written)) return beginningOf(standIn);
    return withLastDigits(written, standIn.slice(0, digitsOf(written).length));
  }

  #wholeOf(written: string): Match | undefined {
    const whole = this.#byBeginning.get(beginningOf(written));
    const [known, part] = [plainFormOf(whole?.value ?? ""), plainFormOf(written)];
    return known.length > part.length && known.startsWith(part) ? whole : undefined;
  }
}
