import { isPossiblePhoneNumber, isValidPhoneNumber } from "libphonenumber-js/max";
import { recentMap } from "../../core/collections.js";
import { type Finder, type Match, patternFinder } from "../../matching/search.js";
import {
  beginningsOf,
  digitsOf,
  isInGeneratedId,
  REMEMBERED_NUMBERS,
  shortHash,
  withLastDigits,
} from "./digits.js";

/** Digits that carry on a word, a decimal or an id such as `ORD-…` are no number of their own. An escape is no word. */
const NUMBER_STARTS = String.raw`(?=[\d(])(?:(?<![\w+])(?<!\w-)(?<!\d[./])|(?<=\\[nrt]|%20))`;
const NUMBER_ENDS = String.raw`(?!\w|-\w|\.\d)`;

/** What stands between a word or a field's name and the number that it names, also in JSON. */
const BEFORE_VALUE = String.raw`[\s\\"':=.#[]{1,9}`;

const SPACE = String.raw` \u00a0\u202f`;
const GAP = String.raw`[${SPACE}.\u2010-\u2013-]`;
const MORE_DIGITS = String.raw`(?:${GAP}?\(\d{1,4}\)|${GAP}?\d)`;
/** Some countries write a slash after the area code, which always has a leading 0 there. */
const FIRST_DIGITS = String.raw`(?:\(\d{2,5}\)|0[1-9]\d{1,3} ?/ ?(?=\d{3})|\d)`;
const PLUS = String.raw`(?:\+(?<![\w+].)|\+(?<=\\[nrt].)|(?=\d)(?<=%2[Bb]))`;

const findInternational = patternFinder("phone", new RegExp(`${PLUS}[1-9]${MORE_DIGITS}{6,18}`));
const findAnyNumber = patternFinder(
  "phone",
  new RegExp(`${NUMBER_STARTS}${FIRST_DIGITS}${MORE_DIGITS}{6,18}${NUMBER_ENDS}`),
);

const ANY_GAP = `(?:${GAP}| - )`;
// Base64 has slashes between digits too, so a slash counts only when another kind of gap follows.
const LAST_SEVEN = String.raw`(?:${ANY_GAP}?\d{3}${ANY_GAP}?|/\d{3}${ANY_GAP})\d{4}`;
const findTenDigits = patternFinder(
  "phone",
  new RegExp(String.raw`(?=\d{3}|1\D)(?<!\d[./-]?)(?:1${GAP})?[2-9]\d\d${LAST_SEVEN}(?![.-]?\d)`),
);

/** Ways of grouping digits that say "phone number" by themselves: North America's, and those with a leading 0. */
const NATIONAL_FORMS = [
  new RegExp(String.raw`^(?:1${GAP}?)?(?:\(\d{3}\)${GAP}?\d{3}${GAP}?|[2-9]\d\d${GAP}\d{3}${GAP})\d{4}$`),
  new RegExp(String.raw`^(?=(?:\D*\d){10,12}$)\(?0[1-9]\d{0,3}\)?(?:${GAP}\d{2,8}){1,4}$`),
];
const DATE = /^\d\d?[.-]\d\d?[.-]\d{4}\b|^\d{4}-\d\d-\d\d\b/;
const DECIMAL = /^\+?\d+\.\d+$/;

const ANY_FORM = `${FIRST_DIGITS}${MORE_DIGITS}{6,14}${NUMBER_ENDS}`;
const LIST_GOES_ON = String.raw`(?:[\\"']*[,;] ?[\\"']*| or | and )`;
const IN_LIST = new RegExp(LIST_GOES_ON);

/** A word or a field's name that announces a phone number, whatever its form, or a list of them. */
const ANNOUNCED = new RegExp(
  "(?:phones?|mobile|whatsapp|msisdn|(?<![a-z])(?:tel|cell|fax|sms|my number|(?:call|text|reach|ring|contact) (?:me|us|him|her|them)))" +
    String.raw`(?:[\s_-]?(?:numbers?|no|nr|is|at|on|back|to))*${BEFORE_VALUE}(${ANY_FORM}(?:${LIST_GOES_ON}${ANY_FORM}){0,9})`,
  "gi",
);

const REPLACED_DIGITS = 7;

/** The ways of writing one number differ only in what comes before these digits. */
const endOf = (written: string): string => digitsOf(written).slice(-8);

const isInternational = (written: string): boolean => written.startsWith("+");
const withPlus = (written: string): string => (isInternational(written) ? written : `+${written}`);

/** Many countries write 00 for the plus. Without a gap after the country's code, it may as well be a padded id. */
const isDialledAbroad = (written: string): boolean =>
  /^00[1-9]\d{0,2}\D/.test(written) && isValidPhoneNumber(withPlus(written.slice(2)));

/** A number that North America's plan allows needs only one gap, and may touch a word. */
const isNorthAmerican = (written: string): boolean =>
  /\D/.test(written) && !DECIMAL.test(written) && isValidPhoneNumber(`+1${digitsOf(written).slice(-10)}`);

function cutTo(match: Match, value: string | undefined): Match[] {
  return value ? [{ ...match, value, end: match.start + value.length }] : [];
}

function internationalPart(written: string): string | undefined {
  if (DECIMAL.test(written)) return undefined;
  const beginnings = beginningsOf(written, REPLACED_DIGITS);
  return (
    beginnings.find((number) => isValidPhoneNumber(withPlus(number))) ??
    beginnings.find((number) => isPossiblePhoneNumber(withPlus(number)))
  );
}

/** Finds phone numbers. Bare digits could be anything, so they count only once they have been seen as a phone number. */
export class PhoneFinder {
  readonly #seen = recentMap<string, true>(REMEMBERED_NUMBERS);

  readonly find: Finder = (text) => {
    const announced = [...text.matchAll(ANNOUNCED)].flatMap(([, list = ""]) => list.split(IN_LIST));
    for (const number of announced)
      if (!DATE.test(number) && !DECIMAL.test(number)) this.#seen.set(endOf(number), true);
    const matches = [
      ...findInternational(text).flatMap((match) => cutTo(match, internationalPart(match.value))),
      ...findAnyNumber(text).flatMap((match) => this.#nationalIn(match)),
      ...findTenDigits(text).filter((match) => isNorthAmerican(match.value) && !isInGeneratedId(text, match)),
    ];
    for (const { value } of matches) this.#seen.set(endOf(value), true);
    return matches;
  };

  /** A run of digit groups may hold a number at any of its spaces, as in `room 12 415-555-2671`. */
  #nationalIn(run: Match): Match[] {
    return [...run.value.matchAll(/(?<=^|\s)\S/g)].flatMap(({ index }) => {
      const rest = run.value.slice(index);
      const number = beginningsOf(rest, REPLACED_DIGITS).find((beginning) => {
        if (/^\S/.test(rest.slice(beginning.length))) return false;
        if (this.#seen.has(endOf(beginning))) return true;
        // Groups that only spaces part may be a piece of a longer list of numbers.
        const otherDigits = digitsOf(run.value).length - digitsOf(beginning).length;
        const standsOut = otherDigits <= 4 || /[^\d\s]/.test(beginning);
        const hasForm = NATIONAL_FORMS.some((form) => form.test(beginning)) || isDialledAbroad(beginning);
        return standsOut && !DATE.test(beginning) && hasForm;
      });
      return cutTo({ ...run, start: run.start + index }, number);
    });
  }
}

/** How the replaced digits may begin, best first. In North America, 959 is kept for tests, so that nobody has it. */
const MARKS = Array.from({ length: 96 }, (_, at) => String(959 - 10 * at).padStart(3, "0"));
const HASHED_DIGITS = 4;

/** The first mark with which a valid number stays valid. Only a small country's numbers need any but the usual one. */
function markFor(written: string): string {
  const [usual = ""] = MARKS;
  if (!isInternational(written) || !isValidPhoneNumber(written)) return usual;
  return MARKS.find((mark) => isValidPhoneNumber(withLastDigits(written, `${mark}5555`))) ?? usual;
}

/** Replaces the last seven digits, so that a number has one stand-in with and without its country's code. */
export function phoneStandIn(written: string): string {
  const [replaced, mark] = [digitsOf(written).slice(-REPLACED_DIGITS), markFor(written)];
  return replaced.startsWith(mark)
    ? written
    : withLastDigits(written, mark + shortHash(replaced, HASHED_DIGITS));
}
