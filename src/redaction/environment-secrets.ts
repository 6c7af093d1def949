import { isSecretValue, looksLikePassphrase, looksRandom } from "../core/credentials.js";

const URL_PASSWORD = /^[\w+]+:\/\/[^\s:/@]*:([^\s/@]+)@/;
const LIST_MARKS = /[\s,;"'[\]]+/;

function secretsIn(name: string, value: string): string[] {
  const password = URL_PASSWORD.exec(value)?.[1];
  if (password) return looksRandom(password) || looksLikePassphrase(password) ? [password] : [];
  // An app uses one key of a list at a time.
  const candidates = new Set([value, ...value.split(LIST_MARKS)]);
  return [...candidates].filter((candidate) => isSecretValue(name, candidate));
}

/** The credentials in variables that are named like secrets, and the passwords in URLs. */
export const environmentSecrets = (env: Record<string, string | undefined>): string[] =>
  Object.entries(env).flatMap(([name, value = ""]) => secretsIn(name, value.trim()));
