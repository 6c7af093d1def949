import type { Finder } from "../../matching/search.js";
import { shortHash } from "./digits.js";

// Other scripts are left out, because some write an address with no space before or after it.
const LETTER = String.raw`\p{sc=Latin}`;
// Markdown may put a backslash before `@` or `_`.
const AT_DOMAIN = new RegExp(
  String.raw`(?:\\?@|%40|&#64;)(?:[${LETTER}\d-]{1,63}\.){1,8}${LETTER}{2,24}`,
  "gu",
);
const LOCAL_PART = new RegExp(String.raw`[${LETTER}\d_](?:[${LETTER}\d_.+'-]|%2[Bb]|\\+_)*$`, "u");
const LONGEST_LOCAL_PART = 96;
/** The end of an escape such as `\n` or `%20` is no part of the address that follows it. */
const ESCAPE = /^(?:\\(?:u[\da-f]{4}|[nrt])|%[\da-f]{2})/i;
/** What only looks like an address: a picture such as `logo@2x.png`, and the user of a git remote. */
const LOOKALIKE = /^git@|@\dx\.\w+$/;
const USER_IN_URL = /:\/\/[^\s/?#"]*$/;
const STAND_IN = /^person\d{6}@example\.com$/;

export const findEmails: Finder = (text) =>
  [...text.matchAll(AT_DOMAIN)].flatMap(({ 0: domain, index }) => {
    const before = text.slice(Math.max(0, index - LONGEST_LOCAL_PART), index);
    const local = LOCAL_PART.exec(before);
    if (!local || USER_IN_URL.test(before)) return [];
    const escaped = ESCAPE.exec(before.slice(Math.max(0, local.index - 1)))?.[0].slice(1) ?? "";
    const start = index - local[0].length + escaped.length;
    const end = index + domain.length;
    const value = text.slice(start, end);
    return start < index && !LOOKALIKE.test(value) ? { name: "email", value, start, end } : [];
  });

export function emailStandIn(written: string): string {
  const address = decodeURIComponent(written).replaceAll("\\", "").replace("&#64;", "@").toLowerCase();
  if (STAND_IN.test(address)) return written;
  return `person${shortHash(address, 6)}${written.includes("%40") ? "%40" : "@"}example.com`;
}
