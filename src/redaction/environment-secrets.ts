import { unescape as decoded } from "node:querystring";
import {
  certaintyOf,
  hasGeneratedPart,
  isDistinctive,
  isPasswordName,
  looksRandom,
} from "../core/credentials.js";
import { marked, namedSecrets } from "./named-secrets.js";

const USER_IN_URL = /^[\w+:]+:\/\/([^\s:/@]*)(?::([^\s/]+))?@/;
const LIST_MARKS = /[\s,;"'[\]]+/;

/** A URL's password, a key in its user's place, and the random steps of a webhook's path, which are its only key. */
function secretsInUrl(name: string, url: string): string[] {
  const [, user = "", password = ""] = USER_IN_URL.exec(url) ?? [];
  const [address = ""] = url.split("?");
  const isWebhook = url.includes("://") && (/HOOK/i.test(name) || /\/(hooks\.|webhooks?\/)/.test(address));
  const steps = isWebhook ? address.split("/").slice(3) : [];
  return [
    ...[password, decoded(password)].filter(isDistinctive),
    ...[...(password ? [] : [user]), ...steps].filter(looksRandom),
  ];
}

/** The password of `ann:password` in a credential's variable, which an app may use alone. Go's DSNs go on with `@tcp(…)`. */
function passwordInLogin(name: string, value: string): string[] {
  if (!/(AUTH|DSN|CREDENTIALS?)$/i.test(name) || certaintyOf(name) !== "sure") return [];
  const [, password = ""] = /^[\w.@-]+:(?!\/\/)([^\s;=]+?)(?:@(?:\w+\(.*|\/.*))?$/.exec(value) ?? [];
  return isDistinctive(password) && hasGeneratedPart(password) ? [password] : [];
}

function secretsIn(name: string, value: string): string[] {
  const inUrl = secretsInUrl(name, value);
  // An app uses one key of a list at a time. The words of a passphrase are no list.
  const isList = !isPasswordName(name) || /S$/i.test(name);
  const parts = value.split(LIST_MARKS).filter((part) => isList || looksRandom(part));
  const named = namedSecrets([value, ...parts], "setting", undefined, name);
  const others = inUrl.length > 0 ? named.filter((found) => found.value !== value) : named;
  return [...new Set([...inUrl, ...passwordInLogin(name, value), ...others.map(marked)])];
}

/** The credentials in variables that are named like secrets, and those in URLs, for `Secrets` to declare. */
export const environmentSecrets = (env: Record<string, string | undefined>): string[] =>
  Object.entries(env).flatMap(([name, value = ""]) => secretsIn(name, value.trim()));

/** The credentials in a command line. A flag names its argument as a variable does its value. */
export function commandSecrets(words: string[]): string[] {
  const ofFlags = words.flatMap((word, index) => {
    const [, flag = "", value = words[index + 1] ?? ""] = /^--?([\w-]+)(?:=(.*))?$/s.exec(word) ?? [];
    return certaintyOf(flag) === "sure" && !value.startsWith("--") ? secretsIn(flag, value) : [];
  });
  return [...ofFlags, ...namedSecrets(` ${words.join(" ")}`, "field").map(marked)];
}
