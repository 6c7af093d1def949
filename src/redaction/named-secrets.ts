// Secrets in the data of tools and REST hosts, where only the name beside a value tells what it is.
import { hash } from "node:crypto";
import { unescape as decoded } from "node:querystring";
import {
  isCredential,
  isCredentialName,
  isSecretValue,
  isShortPassword,
  looksRandom,
} from "../core/credentials.js";
import { type Json, mapStrings } from "../core/json/values.js";
import { isPlaceholder } from "../matching/placeholders.js";

/** A field of JSON, however often it is escaped, and one of a form or a URL. Both start at the rare words, which is quickest. */
const NAMED_VALUE =
  /(?:token|secret|passw(?:or)?d|key)(?:(?<="([\w-]{1,40}))\\*"\s?:\s?\\*"(?:Bearer )?((?:[\w+.=~/-]|\\+\/){16,})(?=\\*")|(?<=(?:^|[?&#])([\w-]{1,40}))=([\w+/.%~-]{16,}=*))/gi;

/** The address of a contract, which is what a blockchain's API calls a token. */
const CONTRACT = /^0x[\da-f]{40}$/i;

const isIssued = (name: string, value: string): boolean =>
  (isCredentialName(name) || /^(id_?)?token$/i.test(name)) && looksRandom(value) && !CONTRACT.test(value);

const issuedInText = (text: string): string[] =>
  [...text.matchAll(NAMED_VALUE)].flatMap(([, field, inJson, parameter = "", inForm = ""]) => {
    const value = inJson?.replaceAll("\\", "") ?? decoded(inForm);
    return isIssued(field ?? parameter, value) ? value : [];
  });

function collect(data: Json, find: (text: string, field: string) => string[]): string[] {
  const found: string[] = [];
  mapStrings(data, (text, field) => {
    found.push(...find(text, field));
    return text;
  });
  return found;
}

/** The credentials that a reply or a tool's result hands out. */
export const issuedIn = (data: Json): string[] =>
  collect(data, (text, field) => (isIssued(field, text) ? [text] : issuedInText(text)));

const XML_ELEMENT =
  /<(?:[\w.-]{1,40}:)?([\w-]{1,40})(?:\s[^<>]{0,300})?>(?:<!\[CDATA\[)?([^<>]{8,4000}?)(?:\]\]>)?<\//g;

const isSent = (name: string, value: string): boolean =>
  isCredentialName(name) &&
  (isSecretValue(name, value) || isShortPassword(name, value)) &&
  !isPlaceholder(value);

const sentInXml = (text: string): string[] =>
  [...text.matchAll(XML_ELEMENT)].flatMap(([, name = "", value = ""]) =>
    isSent(name, value.trim()) ? value.trim() : [],
  );

/** The credentials that a request or a tool's arguments bring, at any depth. */
export const sentIn = (data: Json): string[] =>
  collect(data, (text, field) => (isSent(field, text) ? [text] : /^\s*</.test(text) ? sentInXml(text) : []));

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
    if (text.startsWith("[hidden:") || isCredentialName(field) || !isIssued(field, text) || isKnown(text))
      return text;
    return count(field, text);
  });
