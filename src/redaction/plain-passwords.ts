// A password such as `sunshine` is an everyday word too, so it is hidden only where a field names it a password, or
// in a run that has given it to an MCP server.
import { certaintyOf, isCredentialName, isStandInWord, withoutScheme } from "../core/credentials.js";
import { type Json, mapStrings } from "../core/json/values.js";

const NAME = "pass(?:word|wd|phrase)";
const WORD = "\\p{L}{6,64}";
const ONLY_NAME = new RegExp(`^${NAME}$`, "i");
const ONLY_WORD = new RegExp(`^${WORD}$`, "u");
/** The field as JSON or Python prints it, at any depth of escaping. */
const PRINTED_FIELD = new RegExp(`(["']${NAME}\\\\*["']\\s*:\\s*\\\\*["'])(${WORD})(?=\\\\*["'])`, "giu");
/** What schemas and validators have in a password's place. */
const TYPE_OR_VERDICT = /^(string|number|boolean|varchar|hidden|hashed|masked|invalid|missing|nullable)$/i;

export const isPlainWord = (value: string): boolean => ONLY_WORD.test(value);

export const isPlainPassword = (name: string, value: string): boolean =>
  ONLY_NAME.test(name) && isPlainWord(value) && !isStandInWord(value) && !TYPE_OR_VERDICT.test(value);

/** Whether a word that was given as a credential may be searched for. Many a tool's schema has the word `secret`. */
export const isSecretWord = (value: string): boolean =>
  isPlainPassword("password", value) && value !== "secret";

/** The values of those variables or headers whose names leave no doubt, however ordinary the values look. */
export const valuesNamedSecret = (fields: [name: string, value: string | undefined][]): string[] =>
  fields.flatMap(([name, value]) =>
    value && certaintyOf(name) === "sure" && (isCredentialName(name) || /token$/i.test(name))
      ? withoutScheme(value)
      : [],
  );

/** The form under which a recording notes that it hides such a word. */
export const plainFormOf = (word: string): string => `word ${word.length}`;

/** `hide` gives a word's placeholder, or else the word itself. */
export const hidePlainInText = (text: string, hide: (word: string) => string): string =>
  text.replace(PRINTED_FIELD, (_field, before: string, word: string) => before + hide(word));

export const hidePlainInData = (data: Json, hide: (word: string) => string): Json =>
  mapStrings(data, (text, field) => (ONLY_NAME.test(field) ? hide(text) : hidePlainInText(text, hide)));
