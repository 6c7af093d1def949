// A text can only suggest that a value is a credential, so the value itself must be one that no code or prose has.

const SEGMENT = /[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+/g;
const ONSET = "(?:[bcfgps]l|[bcdfgptw]r|[cpstw]h|s[ckmnptw]|s[ct]r|thr|qu|[b-df-hj-np-tvwz])";
const CODA = "(?:[lnr][cdfgkmnpst]|[cpsx]t|[cst]h|[cs]k|ff|ll|mp|ss|[bcdfgklmnprstvwx])s?";
const SYLLABLES = new RegExp(
  `^${ONSET}?[aeiouy]{1,2}(?:(?:${CODA})?${ONSET}?[aeiouy]{1,2}){0,6}(?:${CODA})?$`,
  "i",
);
const isWord = (letters: string): boolean =>
  letters.length >= 3 && letters.length <= 20 && SYLLABLES.test(letters.replace(/[aeiouy]{3,}/gi, "a"));

const HEX_KEY = /^[\da-f]{10,}$|[\da-f]{16}|[\da-f]{8}(-[\da-f]{4}){3}/i;
const CALL_OR_MEMBER = /^[!(]*[\w$]+\??\.[A-Za-z_$]|^[\w$]+[([<].*[)\]>]$|^[$#]?[{([]|\|\||&&|=>/;
const PATTERN_OR_RULES = /\[.*(a-z|A-Z|0-9)|^[a-z_]+([|:][a-z\d_,]+)+$|^[#.][a-z_-]+$/;
const DATE_OR_ADDRESS = /^\d{4}-\d\d-\d\d|:\/\/|^[.~]{0,2}\/[a-z]+\/|^[\w.+-]+@[\w-]+(\.[a-z]+)+$/;
const EXAMPLE = /^p[a@][s$]{2}w[o0]rd[\d!]*$|\*{3}|\.{3}|…|x{6}|X{6}|\[(redacted|hidden)/i;

/** Tells whether a value has the form of an expression, a pattern, a selector, a date or an address. */
export const looksLikeCode = (value: string): boolean =>
  [CALL_OR_MEMBER, PATTERN_OR_RULES, DATE_OR_ADDRESS].some((form) => form.test(value));

/** How often the text turns between small letters, capitals and digits, and how much of it nobody could pronounce. */
function measure(text: string): { turns: number; scraps: number; scrapShare: number } {
  const segments = text.match(SEGMENT) ?? [];
  const letters = segments.filter((segment) => !/\d/.test(segment));
  const scraps = letters.filter((segment) => !isWord(segment));
  return {
    turns: segments.length - (text.match(/[A-Za-z\d]+/g)?.length ?? 0),
    scraps: scraps.length,
    scrapShare: scraps.join("").length / letters.join("").length,
  };
}

/** Names are made of words, even `Base64UrlString`. Generated text is mostly made of scraps. */
function isMostlyScraps(text: string): boolean {
  const { turns, scraps, scrapShare } = measure(text);
  if (/^(?=.*\d)[A-Za-z\d]{20,}$/.test(text) && scrapShare > 0.8) return true;
  // A long random text has some syllables by chance.
  return turns >= 3 && scraps >= 3 && scrapShare > (scraps >= 5 && turns >= 6 ? 0.35 : 0.5);
}

/** Tells whether a value is so unlike a word, a name or code that no text has it by chance. */
export function isScrambled(value: string): boolean {
  if (value.length < 8 || /\s/.test(value) || EXAMPLE.test(value) || DATE_OR_ADDRESS.test(value))
    return false;
  if (HEX_KEY.test(value) && /\d/.test(value) && /[a-f]/i.test(value)) return true;
  // A long key may have a prefix of words, or a dot as a member's name has.
  if (value.match(/[A-Za-z\d]{16,}/g)?.some(isMostlyScraps)) return true;
  // A generated password has signs too, but code that has them turns far less often.
  const mayBeCode =
    looksLikeCode(value) &&
    (PATTERN_OR_RULES.test(value) || measure(value).turns < Math.max(6, value.length / 4));
  return !mayBeCode && isMostlyScraps(value);
}

const SIGN_BESIDE_DIGIT = /\d[!@#$%&*]|[!@#$%&*]\d/;
/** GraphQL, Swift and C put a sign after a type, as in `Bytes32!`. */
const SIZED_TYPE = /\D(8|16|32|64|128|256|512)[!*&]$/;

/** Tells whether a value is words with the capital, digit and sign that forms ask for, as `Winter2025!` is. */
export const meetsPasswordRules = (value: string): boolean =>
  /^(?=.*\p{Lu})(?=.*\p{Ll})[\p{L}\d!@#$%&*_-]{8,64}$/u.test(value) &&
  SIGN_BESIDE_DIGIT.test(value) &&
  !SIZED_TYPE.test(value) &&
  !EXAMPLE.test(value);

// Every string of every request pays for this one. It starts at rare characters and looks back from there, which is quickest.
const TURN = /[\dA-Z](?<=[a-z].|[A-Z!@#$%&*]\d)(?<!\\[nt].)/;

/** A quick test that most prose fails: a suggested value has a capital or a digit in its middle. */
export const mayHoldSuggestedValue = (text: string): boolean => TURN.test(text);
