// The one rule for secrets that only the name beside them gives away: in fields at any depth, and in text.
import { hash } from "node:crypto";
import { unescape as decoded } from "node:querystring";
import {
  certaintyOf,
  DOUBTFUL,
  hasGeneratedPart,
  isChosenPassword,
  isCredential,
  isDistinctive,
  isPasswordName,
  isSecretValue,
  looksRandom,
  namesCredentialInData,
  withoutScheme,
} from "../core/credentials.js";
import { parseText } from "../core/json/text.js";
import { type Json, mapStrings } from "../core/json/values.js";
import { isPlaceholder } from "../matching/placeholders.js";

/**
 * Where a value stands. The less surely its place is meant for a credential, the more it must look like one.
 *   setting   a variable or a header, where a name such as `STRIPE_KEY` is enough
 *   argument  what an app or a model passes in, where any value under `password` is one
 *   field     other data, where `password` may hold a message such as "too short"
 *   text      after a name in prose, a log or code, where it may be the next word or an expression
 */
export type Place = "setting" | "argument" | "field" | "text";

export interface NamedValue {
  name: string;
  value: string;
  place: Place;
}

/** The address of a contract, which is what a blockchain's API calls a token. */
const CONTRACT = /^0x[\da-f]{40}$/i;
const EXPRESSION = /^[$%{[(]|^[\w.]+[([]|^[A-Za-z_]\w*(\.[A-Za-z_]\w*)+$|^[A-Z]+(_[A-Z\d]+)+$/;

const EVERYDAY_WORD = /^\p{L}\p{Ll}{0,8}$/u;

export const isBareToken = (name: string): boolean => /^token$/i.test(name);

const isRandomToken = (value: string): boolean => looksRandom(value) && !CONTRACT.test(value);

function isSecret({ name, value, place }: NamedValue): boolean {
  if (!isDistinctive(value) && !looksRandom(value)) return false;
  if (isBareToken(name) && place !== "setting") return isRandomToken(value) && /\d/.test(value);
  if (place === "setting" && isSecretValue(name, value)) return true;
  if (!(place === "setting" ? certaintyOf(name) === "sure" : namesCredentialInData(name))) return false;
  // Hiding a word that is only passed on would also hide it in all the prose around it.
  if (place === "argument" && EVERYDAY_WORD.test(value)) return false;
  if (place === "setting" || place === "argument")
    return isSecretValue(name, value) || isChosenPassword(name, value) || hasGeneratedPart(value);
  if (/\s/.test(value) || (place === "text" && (EXPRESSION.test(value) || !/\d/.test(value)))) return false;
  if (isRandomToken(value) || hasGeneratedPart(value)) return !value.includes("://");
  // Words alone may be a label or a message.
  return isChosenPassword(name, value) && /[\d!#$%&*+@^~]|-.*-/.test(value) && /\p{L}/u.test(value);
}

const NAME_END = /(?:token|secret|pass(?:w(?:or)?d|phrase)?|pwd|key|authorization|cookie|value|string)s?\d?/
  .source;
const MAY_NAME_CREDENTIAL = new RegExp(`${NAME_END}\\]?$`, "i");
const UP_TO_VALUE = String.raw`(?:\\*["'\]*\x60]){0,2}[ \t]{0,20}`;

// Every request pays for this one. It starts at a rare sign and looks back from there, which is quickest.
const MAY_HOLD_PAIR = new RegExp(
  String.raw`[:=](?<=(?:${NAME_END})${UP_TO_VALUE}.)|@(?<=:[^\s/@]{6,200}@)|^\s*<|ssword`,
  "i",
);
const ASSIGNMENT = new RegExp(
  String.raw`[:=](?<=(?<name>[\w-]{0,60}${NAME_END})${UP_TO_VALUE}[:=])[=>*]{0,2}[ \t]{0,20}` +
    String.raw`(?:\\*(?<quote>["'\x60])(?<quoted>[^\n]{6,4000}?)\\*\k<quote>|(?:(?:Bearer|Basic|Token) )?(?<bare>[^\s"'\x60<>\\]{6,4000}))`,
  "gi",
);
const PASSWORD_IN_PROSE =
  /(?:assword|ASSWORD)(?: is| to)? ["'`]?(?<bare>(?=[^\s"'`]{0,200}\d)[^\s"'`<>\\]{7,200})/g;
const URL_PASSWORD = /:\/\/[^\s:/@]{0,100}:(?<bare>[^\s/@"<>\\]{6,200})@/g;
const XML_ELEMENT =
  /<(?:[\w.-]{1,40}:)?([\w-]{1,40})(?:\s[^<>]{0,300})?>(?:<!\[CDATA\[)?([^<>]{6,4000}?)(?:\]\]>)?<\//g;
/** Where a value with no quotes ends: at the next pair of a form or a list, or at its sentence's punctuation. */
const AFTER_VALUE = /[&;,][\w .-]+=.*|[.,;:)\]}]+$/;

function pairsInText(text: string, place: Place): NamedValue[] {
  const assignments = [...text.matchAll(ASSIGNMENT)];
  const data = assignments.length > 0 && /^\s*[[{]/.test(text) ? parseText(text) : undefined;
  if (data !== undefined) return pairsIn(data, "", place);
  const passwords = [...text.matchAll(PASSWORD_IN_PROSE), ...text.matchAll(URL_PASSWORD)];
  const pairs = [...assignments, ...passwords].map(({ groups, index }): NamedValue => {
    const { name = "password", quoted, bare = "" } = groups ?? {};
    if (quoted) return { name, value: withoutScheme(quoted.replace(/\\+\//g, "/")), place: "field" };
    const value = bare.replace(AFTER_VALUE, "");
    const isInForm = /[?&#]/.test(text.charAt(index - name.length - 1));
    return { name, value: isInForm ? decoded(value) : value, place: "text" };
  });
  if (!/^\s*</.test(text)) return pairs;
  const elements = [...text.matchAll(XML_ELEMENT)];
  return [...pairs, ...elements.map(([, name = "", value = ""]) => ({ name, value: value.trim(), place }))];
}

const SETTINGS_FIELD = /^(env|environment_?variables|headers)$/i;
const NO_FIELDS: ReadonlySet<string> = new Set();

/** The fields of a protocol that hold a tool's arguments, and those that hold ciphertext. */
export interface KnownFields {
  toolArguments: ReadonlySet<string>;
  toolResults: ReadonlySet<string>;
  opaque: ReadonlySet<string>;
}

/** A property of a JSON Schema is an object, and so gives no pair under its own name. */
function pairsIn(data: Json, field: string, place: Place, fields?: KnownFields): NamedValue[] {
  const pairs: NamedValue[] = [];
  const { toolArguments = NO_FIELDS, toolResults = NO_FIELDS, opaque = NO_FIELDS } = fields ?? {};
  const visit = (value: Json | undefined, name: string, place: Place): void => {
    if (typeof value === "string") {
      if (value.length < 6 || opaque.has(name)) return;
      if (place === "setting" || MAY_NAME_CREDENTIAL.test(name))
        pairs.push({ name, value: withoutScheme(value), place });
      if (value.length >= 12 && MAY_HOLD_PAIR.test(value))
        for (const pair of pairsInText(value, place)) pairs.push(pair);
    } else if (Array.isArray(value)) {
      for (const entry of value) visit(entry, name, place);
    } else if (typeof value === "object" && value !== null) {
      // A list of variables or headers has each name beside its value.
      if (typeof value.name === "string" && typeof value.value === "string")
        visit(value.value, value.name, place);
      for (const key in value) {
        const isArgument = toolArguments.has(key) && !toolResults.has(key);
        visit(value[key], key, SETTINGS_FIELD.test(key) ? "setting" : isArgument ? "argument" : place);
      }
    }
  };
  visit(data, field, place);
  return pairs;
}

/** The credentials in data or in a text. `name` is that of the data itself. */
export const namedSecrets = (data: Json, place: Place, fields?: KnownFields, name = ""): NamedValue[] =>
  pairsIn(data, name, place, fields).filter(isSecret);

/** The value as `Secrets` takes it, with a mark if its name leaves a doubt. */
export const marked = ({ name, value, place }: NamedValue): string =>
  (place === "setting" ? certaintyOf(name) === "doubtful" : isBareToken(name)) ? DOUBTFUL + value : value;

/** The same for what a model is told. It may be asked about a password, so another one must not get the same answer. */
export const markedForModel = (found: NamedValue): string =>
  isPasswordName(found.name) && found.place !== "setting" ? DOUBTFUL + found.value : marked(found);

export const hashed = (name: string, value: string): string =>
  `[hidden:${hash("sha256", `${name.toLowerCase()}: ${value}`).slice(0, 16)}]`;

type IsKnown = (value: string) => boolean;
/** Gives the hash that stands for a value. */
type Count = (name: string, value: string) => string;

/**
 * A value under a name such as `key` or `item_token` may say who is calling or what to fetch. Unless it is known
 * as a secret it counts by its hash, so that it neither reaches a file nor gets the answer to another.
 */
export function settleQuery(query: string, isKnown: IsKnown, count: Count): string | undefined {
  const settled = query.split("&").flatMap((pair) => {
    const [[name, value] = ["", ""]] = new URLSearchParams(pair);
    // A replay handed it out, and the app may have encoded it.
    if (value.startsWith("[hidden:")) return pair.replace(/=%5Bhidden(?::|%3A)(\w+)%5D$/, "=[hidden:$1]");
    if (!isCredential(name, value)) return pair;
    return isPlaceholder(value) || isKnown(value) ? [] : `${pair.split("=", 1)[0]}=${count(name, value)}`;
  });
  return settled.join("&") || undefined;
}

/** The same for a body's `token`. */
export const settleBody = (body: Json, isKnown: IsKnown, count: Count): Json =>
  mapStrings(body, (text, field) => {
    if (
      text.startsWith("[hidden:") ||
      !/^(id_?)?token$/i.test(field) ||
      !isRandomToken(text) ||
      isKnown(text)
    )
      return text;
    return count(field, text);
  });
