// Finds the places in a text where a credential's name is followed by a value. Whether that is a secret is decided elsewhere.
import { unescape as decoded } from "node:querystring";

export interface Pair {
  name: string;
  value: string;
}

/** How the names of credentials end. */
export const NAME_END =
  "(?:token|secret|pass(?:w(?:or)?d|phrase)?|pwd|key|auth(?:orization)?|cookie)s?\\d?(?:[_-]?(?:value|string|confirm(?:ation)?))?";

const HINT = /pass|pwd|key|token|secret|auth|cookie|identified|:\/\/|-u |--user/i;
export const mayHoldPair = (text: string): boolean => HINT.test(text);

const NAME = new RegExp(`(?:${NAME_END}|identified by)(?![a-z\\d_-])`, "gi");
/** The start of the name, and the word before it, which belongs to it in `API key` and `page token`. */
const NAME_START = /(?:(?<word>[a-z]+) )?-*(?<start>[\w-]*)$/i;

/** What may stand between a name and its value. Any other word there says that the value is something else, such as an id. */
const LINK = [
  // Quotes, signs and Markdown.
  /[ \t"'`*:=>|,\]]|\\{1,7}(?=["'])/,
  /(?<=[:`])\r?\n/,
  /(?<= )(?:[-–—]|is|was|now|to|(?:has been |been )?(?:set|reset|changed) to|Bearer|Basic|Token)(?=[ :])/,
  // Whose it is: "the password for ann is".
  /(?<= )(?:for|of)(?: [^\s:]{1,40}){1,3}?(?= is\b|:)/,
  // A declaration's type.
  /(?<=: ?)[\w&.[\]]{1,30} =/,
  // The label of the value, where the name had one too.
  /(?:\r?\n *)?(?:value|text)(?=\\*["']?[:=])/,
];
const LINKS = new RegExp(`(?:${LINK.map(({ source }) => source).join("|")}){1,40}`, "iy");
const VALUE = /(?<=["'`])[^\s"'`]{6,4000}(?=["'`])|[^\s"'`<>\\]{6,4000}/y;
/** Where a value with no quotes ends: at the next pair of a form or a list, or at its sentence's punctuation. */
const AFTER_VALUE = /[&;,][\w .-]+[=:].*|(?:[.,;:)\]}|]|\*\*){1,8}$/;

function matchAt(pattern: RegExp, text: string, index: number): string {
  pattern.lastIndex = index;
  return pattern.exec(text)?.[0] ?? "";
}

function pairsAfterNames(text: string): Pair[] {
  return [...text.matchAll(NAME)].flatMap(({ 0: end, index }) => {
    const links = matchAt(LINKS, text, index + end.length);
    const at = index + end.length + links.length;
    const written = links && matchAt(VALUE, text, at);
    if (!written) return [];
    const before = text.slice(Math.max(0, index - 60), index);
    const { word, start = "" } = NAME_START.exec(before)?.groups ?? {};
    const isQuoted = /["'`]$/.test(links) && /["'`]/.test(text.charAt(at + written.length));
    const bare = isQuoted ? written.replace(/\\+(?=\/|$)/g, "") : written.replace(AFTER_VALUE, "");
    const isInForm = /[?&#][\w-]*$/.test(before);
    const value = isInForm ? decoded(bare) : bare;
    if (/^identified/i.test(end)) return { name: "password", value };
    const isTwoWords = word && !start && before.endsWith(" ") && /^key/i.test(end);
    // In prose a token is as often a cursor or a coin, so it counts only as a label or a flag.
    const isLabel = /[:=]/.test(links) || before.endsWith("--");
    const isCursor = /^(page|next|continuation|cursor|sync|resume)$/i.test(word ?? "");
    if (!start && /^token/i.test(end) && (isCursor || !isLabel))
      return word ? { name: `${word}_${end}`, value } : [];
    return { name: isTwoWords ? `${word.toLowerCase()}_${end.toLowerCase()}` : start + end, value };
  });
}

/** A login has its password after the user's name, or a token in the place of both. */
const LOGIN =
  /:\/\/(?:[^\s:/@]{0,100}:)?(?<inUrl>[^\s/"<>\\?]{6,200})@|(?:\s-u|--user)[ =]["']?[^\s:]{1,100}:(?<inFlag>[^\s"'\\]{6,200})/g;
const XML_ELEMENT =
  /<(?:[\w.-]{1,40}:)?([\w-]{1,40})(?:\s[^<>]{0,300})?>(?:<!\[CDATA\[)?([^<>]{6,4000}?)(?:\]\]>)?<\//g;

export const pairsInText = (text: string): Pair[] => [
  ...pairsAfterNames(text),
  ...[...text.matchAll(LOGIN)].map(({ groups }) => ({
    name: "password",
    value: groups?.inUrl ?? groups?.inFlag ?? "",
  })),
];

export const pairsInXml = (text: string): Pair[] =>
  /^\s*</.test(text)
    ? [...text.matchAll(XML_ELEMENT)].map(([, name = "", value = ""]) => ({ name, value: value.trim() }))
    : [];
