import {
  certaintyOf,
  DOUBTFUL,
  isSecretValue,
  looksLikePassphrase,
  looksRandom,
} from "../core/credentials.js";

const URL_PASSWORD = /^[\w+]+:\/\/[^\s:/@]*:([^\s/@]+)@/;
const LIST_MARKS = /[\s,;"'[\]]+/;

function secretsIn(name: string, value: string): string[] {
  const password = URL_PASSWORD.exec(value)?.[1];
  if (password) return looksRandom(password) || looksLikePassphrase(password) ? [password] : [];
  // An app uses one key of a list at a time.
  const candidates = new Set([value, ...value.split(LIST_MARKS)]);
  const secrets = [...candidates].filter((candidate) => isSecretValue(name, candidate));
  return certaintyOf(name) === "doubtful" ? secrets.map((secret) => DOUBTFUL + secret) : secrets;
}

/** The credentials in variables that are named like secrets, and the passwords in URLs, for `Secrets` to declare. */
export const environmentSecrets = (env: Record<string, string | undefined>): string[] =>
  Object.entries(env).flatMap(([name, value = ""]) => secretsIn(name, value.trim()));
