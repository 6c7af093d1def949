// What stands in a file where a secret stood. A run numbers its secrets, so that a replay can put today's back.
import { getOrInsert, recentMap } from "../core/collections.js";
import type { Dialect } from "../core/dialect.js";
import type { Json } from "../core/json/values.js";
import { type Rewriter, rewriteJson, type WireRewriter } from "./rewrite.js";
import { patternFinder } from "./search.js";

/** The first secret carries no number. In a recording's `variables`, this is also the name of its secrets. */
export const REDACTED = "[redacted]";
export const PLACEHOLDER = /\[redacted(?::\d+)?\]/;
const ONLY_PLACEHOLDER = new RegExp(`^${PLACEHOLDER.source}$`);
const MAX_REMEMBERED = 10_000;

export const isPlaceholder = (text: string): boolean => ONLY_PLACEHOLDER.test(text);
export const mayHoldPlaceholder = (text: string): boolean => text.includes("[redacted");
const numbered = (number: number): string => (number === 1 ? REDACTED : `[redacted:${number}]`);

/** A secret that is a JSON number is stored as a string of this form, so that the JSON around its placeholder parses. */
export const asNumberText = (digits: string): string => `[number:${digits}]`;
export const numbersBack = (json: string): string =>
  json.replace(/(?<!\\)(\\*)"\[number:(-?\d[\d.eE+-]*)\]\1"/g, "$2");

const find = patternFinder(REDACTED, PLACEHOLDER);

/** A placeholder's start, a text that ends in a part of that, or an escape that may hide either. */
const IN_REPLY = /\[(?:redacted|[redact]{0,7}(?:"\s*[,}\]]|"?[\r\n]))|\\u00[5-7]/;
const mayMatchReply = (bytes: Buffer): boolean => IN_REPLY.test(bytes.toString("latin1"));

const replacing = (replace: (placeholder: string) => string): Rewriter => ({
  find,
  mayMatch: mayHoldPlaceholder,
  replace: ({ value }) => replace(value),
  inKeys: true,
});

/** Replaces the placeholders of a reply. It can tell from the bytes alone that a reply has none. */
export const replacingInReply = (
  replace: (placeholder: string) => string,
  dialect: Dialect,
): WireRewriter => ({
  ...replacing(replace),
  dialect,
  mayMatchReply,
});

export const withoutNumbers = <T extends Json>(value: T): T =>
  rewriteJson(
    value,
    replacing(() => REDACTED),
  );

/** For a key: numbers the placeholders from 1 again, whatever the run saw before. `found` lists them as they were. */
export function renumber<T extends Json | undefined>(value: T): { value: T; found: string[] } {
  const numbers = new Map<string, string>();
  const numberFor = (placeholder: string): string =>
    getOrInsert(numbers, placeholder, () => numbered(numbers.size + 1));
  const renumbered = rewriteJson(value, replacing(numberFor));
  return { value: renumbered, found: [...numbers.keys()] };
}

/** One run's secrets, each with its placeholder. It lives in memory only. */
export class Placeholders {
  readonly #byValue = recentMap<string, string>(MAX_REMEMBERED);
  readonly #values = recentMap<string, string>(MAX_REMEMBERED);
  #count = 0;

  get isEmpty(): boolean {
    return this.#values.size === 0;
  }

  /** A replayed app may have got a placeholder in place of a secret. That is then its value, and keeps its number if it can. */
  for(value: string): string {
    let placeholder = this.#byValue.get(value) ?? value;
    if (!this.#byValue.has(value))
      while (!isPlaceholder(placeholder) || this.#values.has(placeholder))
        placeholder = numbered(++this.#count);
    this.#byValue.set(value, placeholder);
    this.#values.set(placeholder, value);
    return placeholder;
  }

  /** Unlike `for`, it numbers nothing anew. */
  existingFor(value: string): string | undefined {
    return this.#byValue.get(value);
  }

  secretOf(placeholder: string): string {
    return this.#values.get(placeholder) ?? placeholder;
  }

  /** What puts the values back. Only the app may get the result. */
  forApp(dialect: Dialect): WireRewriter | undefined {
    if (this.isEmpty) return undefined;
    return { ...replacing((placeholder) => this.secretOf(placeholder)), dialect, retype: numbersBack };
  }
}
