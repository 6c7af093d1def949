// The one rule for secrets that only the name beside them gives away: in fields at any depth, and in text.

import { hash } from "node:crypto";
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
import type { Fields } from "../core/dialect.js";
import { parseText } from "../core/json/text.js";
import { type Json, type JsonObject, mapStrings } from "../core/json/values.js";
import { isPlaceholder } from "../matching/placeholders.js";
import { isPlainPassword, isPlainWord } from "./plain-passwords.js";
import { isScrambled, looksLikeCode, mayHoldSuggestedValue, meetsPasswordRules } from "./suggested-values.js";
import { mayHoldPair, NAME_END, type Pair, pairsInText, pairsInXml } from "./text-pairs.js";

/**
 * Where a value stands. The less surely its place is meant for a credential, the more it must look like one.
 *   setting   a variable or a header, where a name such as `STRIPE_KEY` is enough
 *   argument  what an app or a model passes in, where any value under `password` is one
 *   field     other data and any text, where `password` may be followed by a message, a type or an expression
 */
export type Place = "setting" | "argument" | "field";

export interface NamedValue extends Pair {
  place: Place;
  /** The value is the whole of a JSON field with that name, in data that describes no form or schema. */
  isWholeField?: boolean;
}

/** The address of a contract, which is what a blockchain's API calls a token. */
const CONTRACT = /^0x[\da-f]{40}$/i;
const EVERYDAY_WORD = /^\p{L}\p{Ll}{0,8}$/u;

export const isBareToken = (name: string): boolean => /^token$/i.test(name);

const isRandomToken = (value: string): boolean => looksRandom(value) && !CONTRACT.test(value);

/** Tells whether a value that data or a text only suggests can be nothing but a secret. */
export const isUnmistakable = (value: string): boolean => isScrambled(value) || meetsPasswordRules(value);

/** Gives the usual name for one that means the same. `PWD` in capitals is the working directory. */
const usualName = (name: string): string =>
  name.replace(/[_-]?confirm(ation)?$/i, "").replace(/^[Pp]wd$|^SSHPASS$/, "password");

/** A field holds data and no prose, so its value is what its name says, unless it is a message, a rule or a version. */
function isCredentialInField(name: string, value: string): boolean {
  if (/\s|^[\^~<>=v]*\d+\.\d/.test(value) || looksLikeCode(value)) return false;
  if (isPasswordName(name)) return !isPlainWord(value) && isChosenPassword(name, value);
  return looksRandom(value) || hasGeneratedPart(value) || /^[A-Za-z]{20,}$/.test(value);
}

function isSecret({ name, value, place, isWholeField }: NamedValue): boolean {
  if (place === "setting" && !certaintyOf(name)) return false;
  if (!isDistinctive(value) && !looksRandom(value)) return false;
  if (isBareToken(name) && place !== "setting")
    return isRandomToken(value) && /\d/.test(value) && isScrambled(value);
  if (place === "setting" && isSecretValue(name, value)) return true;
  if (place !== "setting" && /^auth$/i.test(name)) return looksRandom(value) && isScrambled(value);
  if (!(place === "setting" ? certaintyOf(name) === "sure" : namesCredentialInData(name))) return false;
  if (isWholeField && isCredentialInField(name, value)) return true;
  if (place === "field") return isScrambled(value) || (isPasswordName(name) && meetsPasswordRules(value));
  // Hiding a word that is only passed on would also hide it in all the prose around it.
  if (place === "argument" && (EVERYDAY_WORD.test(value) || looksLikeCode(value))) return isScrambled(value);
  return isSecretValue(name, value) || isChosenPassword(name, value) || hasGeneratedPart(value);
}

const STARTS_AS_JSON = /^\s*[[{]/;
const CREDENTIAL_NAME = new RegExp(`${NAME_END}\\]?$`, "i");

function pairsInString(text: string, place: Place): NamedValue[] {
  const data = STARTS_AS_JSON.test(text) ? parseText(text) : undefined;
  if (data !== undefined) return pairsIn(data, "", place);
  // What a variable holds is no prose, so a connection string's password needs no more proof than an argument.
  const placeInText: Place = place === "setting" ? "argument" : "field";
  return [
    ...pairsInText(text).map(({ name, value }) => ({ name: usualName(name), value, place: placeInText })),
    ...pairsInXml(text).map((pair) => ({ ...pair, place })),
  ];
}

/** The credential's name that a label ends in, as `--password`, `#password` and `/prod/db/password` do. */
function nameIn(label: Json | undefined): string | undefined {
  if (typeof label !== "string" || label.length > 100 || !mayHoldPair(label)) return undefined;
  return /(\w[\w-]*)\W*$/.exec(label)?.[1];
}

const labelOf = ({ name, Name, key, Key, selector, label }: JsonObject): Json | undefined =>
  name ?? Name ?? key ?? Key ?? selector ?? label;

const SETTINGS_FIELD = /^(env|environment_?variables|headers)$/i;
/** Below these, a field's name says what its value is about, as in `errors.password`. */
const DESCRIBES_FIELDS =
  /(errors?|messages|labels|placeholders|hints|rules|validations?|schema|properties|types|selectors|translations|dependencies)$/i;
const NO_FIELDS: ReadonlySet<string> = new Set();

/** The fields of a protocol that hold a tool's arguments, and those that hold ciphertext. */
export type KnownFields = Pick<Fields, "toolArguments" | "toolResults" | "opaque">;

/** A property of a JSON Schema is an object, and so gives no pair under its own name. */
function pairsIn(data: Json, field: string, place: Place, fields?: KnownFields): NamedValue[] {
  const pairs: NamedValue[] = [];
  const { toolArguments = NO_FIELDS, toolResults = NO_FIELDS, opaque = NO_FIELDS } = fields ?? {};
  const suggest = (label: Json | undefined, value: Json | undefined): void => {
    if (typeof value !== "string") return;
    const name = nameIn(label);
    if (name && CREDENTIAL_NAME.test(name))
      pairs.push({ name: usualName(name), value: withoutScheme(value), place: "field" });
  };
  const visit = (value: Json | undefined, name: string, place: Place, holder?: string): void => {
    if (typeof value === "string") {
      if (value.length < 6 || opaque.has(name)) return;
      if (place === "setting" || CREDENTIAL_NAME.test(name)) {
        const isWholeField = place === "field" && holder !== undefined && !DESCRIBES_FIELDS.test(holder);
        pairs.push({ name: usualName(name), value: withoutScheme(value), place, isWholeField });
      }
      if (place === "field" && !STARTS_AS_JSON.test(value) && !mayHoldSuggestedValue(value)) return;
      if (value.length >= 12 && mayHoldPair(value))
        for (const pair of pairsInString(value, place)) pairs.push(pair);
    } else if (Array.isArray(value)) {
      for (let at = 0; at < value.length; at++) {
        visit(value[at], name, place);
        // A pair of a header's name and value, or a flag and its argument.
        const label = value[at - 1];
        if (typeof label === "string" && (value.length === 2 || label.startsWith("-")))
          suggest(label, value[at]);
      }
    } else if (typeof value === "object" && value !== null) {
      // A list of variables or headers has each name beside its value.
      if (typeof value.name === "string" && typeof value.value === "string")
        visit(value.value, value.name, place);
      const content = value.value ?? value.Value ?? value.text;
      if (content !== undefined) {
        suggest(labelOf(value), content);
        suggest(name, content);
      }
      for (const key in value) {
        const entry = value[key];
        if (typeof entry === "string" ? entry.length < 6 : typeof entry !== "object") continue;
        const isArgument = toolArguments.has(key) && !toolResults.has(key);
        visit(entry, key, SETTINGS_FIELD.test(key) ? "setting" : isArgument ? "argument" : place, name);
      }
    }
  };
  visit(data, field, place);
  return pairs;
}

/** The credentials in data or in a text. `name` is that of the data itself. */
export const namedSecrets = (data: Json, place: Place, fields?: KnownFields, name = ""): NamedValue[] =>
  pairsIn(data, name, place, fields).filter(isSecret);

/** The credentials in a result or a reply, and apart from them the passwords that are plain words. */
export function namedInData(data: Json, fields?: KnownFields): { secrets: NamedValue[]; words: string[] } {
  const pairs = pairsIn(data, "", "field", fields);
  const plain = pairs.filter(({ name, value, isWholeField }) => isWholeField && isPlainPassword(name, value));
  return { secrets: pairs.filter(isSecret), words: plain.map(({ value }) => value) };
}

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
