import { recentMap } from "../../core/collections.js";
import { type Finder, patternFinder } from "../../matching/search.js";
import {
  BEFORE_VALUE,
  digitsOf,
  NUMBER_ENDS,
  NUMBER_STARTS,
  REMEMBERED_NUMBERS,
  shortHash,
  withLastDigits,
} from "./digits.js";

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

const GAP = String.raw`(?:[ \u00a0\u202f]{1,2}|[.+\u2010-\u2013-]| [\u2013-] )`;
// The search looks ahead, so that a group of digits in front of a card does not hide it.
const GROUPED = new RegExp(
  String.raw`${NUMBER_STARTS}(?=([2-6]\d{3}${GAP}(?:\d{4}${GAP}\d{4}${GAP}\d{4}|\d{6}${GAP}\d{4,5}))${NUMBER_ENDS})`,
  "g",
);
const findUngrouped = patternFinder(
  "card",
  new RegExp(String.raw`${NUMBER_STARTS}[2-6]\d{13,18}${NUMBER_ENDS}`),
);

function luhnDigit(digits: string): number {
  const weighted = [...digits].reverse().map((digit, at) => Number(digit) * (at % 2 === 0 ? 2 : 1));
  const sum = weighted.reduce((total, value) => total + (value > 9 ? value - 9 : value), 0);
  return (10 - (sum % 10)) % 10;
}

function standInStart(digits: string): string | undefined {
  if (!digits.endsWith(String(luhnDigit(digits.slice(0, -1))))) return undefined;
  return NETWORKS.find(([numbers]) => numbers.test(digits))?.[1];
}

const THING_WITH_ID = "(?:order|invoice|tracking|ticket|booking|transaction)";
const NEAR_A_CARD = String.raw`(?:card|visa|amex|\bcc\b)[^.?!\n]{0,60}`;
// "Order number is" names an id wherever it stands. A bare "order" does not in "the card for my order is".
const NAMED_AS_ID = new RegExp(
  String.raw`${THING_WITH_ID}(?:[\s_-]?(?:id|number|no)|(?<!${NEAR_A_CARD}))(?:\s?is)?${BEFORE_VALUE}(\d{14,19})`,
  "gi",
);

/** Finds card numbers. Some ids pass for one by chance, so a number that was once named as an id is left alone. */
export class CardFinder {
  readonly #ids = recentMap<string, true>(REMEMBERED_NUMBERS);

  readonly find: Finder = (text) => {
    for (const [, id = ""] of text.matchAll(NAMED_AS_ID)) this.#ids.set(id, true);
    const grouped = [...text.matchAll(GROUPED)].map(({ 1: value = "", index }) => ({
      name: "card",
      value,
      start: index,
      end: index + value.length,
    }));
    return [...grouped, ...findUngrouped(text)].filter(
      ({ value }) => standInStart(digitsOf(value)) && !this.#ids.has(value),
    );
  };
}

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
