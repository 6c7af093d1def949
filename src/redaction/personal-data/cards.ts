import type { Finder } from "../../matching/search.js";
import { beginningsOf, digitsOf, isInGeneratedId, shortHash, withLastDigits } from "./digits.js";

/** Each network's numbers, and how its stand-ins begin. */
const NETWORKS: [numbers: RegExp, standIn: string][] = [
  [/^4\d{15}(\d{3})?$/, "400000"],
  [/^(5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}$/, "510000"],
  [/^3[47]\d{13}$/, "370000"],
  [/^(6011|64[4-9]\d|65\d\d)\d{12}$/, "601100"],
  [/^35(2[89]|[3-8]\d)\d{12}$/, "353000"],
  [/^(30[0-5]|3[689]\d)\d{11}(\d\d)?$/, "360000"],
  [/^62\d{14}(\d{3})?$/, "620000"],
];

const GAP = String.raw`(?:[\s\u200b]{1,2}|[._/+\u2010-\u2013-]| [\u2013-] |%20|&nbsp;)`;
// The search looks ahead, so that a group of digits in front of a card does not hide it.
// The digits of an escape such as `%20` or `\u5361` belong to no number.
const GROUPS = new RegExp(
  String.raw`(?=[2-6]\d{3})(?:(?<!\d\.?|\\u)|(?<=%20))(?=(\d{4,19}(?:${GAP}\d{3,15}){0,4})(?!\d))`,
  "g",
);
const FEWEST_DIGITS = 14;
/** Dots part a card's groups only if they part all of them. Any other dot is a decimal point. */
const DOTS_ARE_GAPS = /^[^.]+$|^\d+(\.\d+){2,}$/;

function luhnDigit(digits: string): number {
  const weighted = [...digits].reverse().map((digit, at) => Number(digit) * (at % 2 === 0 ? 2 : 1));
  const sum = weighted.reduce((total, value) => total + (value > 9 ? value - 9 : value), 0);
  return (10 - (sum % 10)) % 10;
}

function standInStart(digits: string): string | undefined {
  if (!digits.endsWith(String(luhnDigit(digits.slice(0, -1))))) return undefined;
  return NETWORKS.find(([numbers]) => numbers.test(digits))?.[1];
}

const isCard = (written: string): boolean =>
  DOTS_ARE_GAPS.test(written) && standInStart(digitsOf(written)) !== undefined;

/**
 * Finds card numbers by their digits alone. Some ids pass for one by chance, but no word beside a number tells the two
 * apart, as "charge my order: 4012…" shows. An id loses little by a stand-in, since it gets the same one everywhere.
 */
export const findCards: Finder = (text) =>
  [...text.matchAll(GROUPS)].flatMap(({ 1: groups = "", index: start }) => {
    // The shortest reading wins, since a security code may follow the card.
    const value = beginningsOf(groups, FEWEST_DIGITS).findLast(isCard);
    if (!value) return [];
    const match = { name: "card", value, start, end: start + value.length };
    return isInGeneratedId(text, match) ? [] : match;
  });

/** Marks a stand-in. The networks' own test numbers have only zeros in this place. */
const MARK = "99";
const HASHED_DIGITS = 5;

export function cardStandIn(written: string): string {
  const digits = digitsOf(written);
  const start = `${standInStart(digits)}${MARK}`.padEnd(digits.length - HASHED_DIGITS - 1, "0");
  if (digits.startsWith(start)) return written;
  // The last four digits are often known from elsewhere, as is the bank's prefix. So most of the hash is of those four
  // alone, and tells next to nothing of the digits between.
  const payload = start + shortHash(digits.slice(-4), 3) + shortHash(digits, 2);
  return withLastDigits(written, payload + luhnDigit(payload));
}
