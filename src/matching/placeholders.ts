// What stands in a file where a secret stood. A run numbers its secrets, so that a replay can put today's back.
import type { Dialect } from "../core/dialect.js";
import type { Json } from "../core/json/values.js";
import type { Recording } from "../core/recording.js";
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

export const withoutNumbers = <T extends Json>(value: T): T =>
  rewriteJson(
    value,
    replacing(() => REDACTED),
  );

/** For a key: numbers the placeholders from 1 again, whatever the run saw before. `found` lists them as they were. */
export function renumber<T extends Json | undefined>(value: T): { value: T; found: string[] } {
  const numbers = new Map<string, string>();
  const renumbered = rewriteJson(
    value,
    replacing((placeholder) => {
      if (!numbers.has(placeholder)) numbers.set(placeholder, numbered(numbers.size + 1));
      return numbers.get(placeholder) ?? placeholder;
    }),
  );
  return { value: renumbered, found: [...numbers.keys()] };
}

function remember(map: Map<string, string>, key: string, value: string): void {
  map.delete(key);
  if (map.set(key, value).size > MAX_REMEMBERED) map.delete(map.keys().next().value ?? "");
}

/** One run's secrets, each with its placeholder. It lives in memory only. */
export class Placeholders {
  readonly #byValue = new Map<string, string>();
  readonly #values = new Map<string, string>();
  /** Today's placeholder for each recorded one. */
  readonly #today = new Map<string, string>();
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
    remember(this.#byValue, value, placeholder);
    remember(this.#values, placeholder, value);
    return placeholder;
  }

  secretOf(placeholder: string): string {
    return this.#values.get(placeholder) ?? placeholder;
  }

  /**
   * What gives a recording today's numbers, or nothing when its bytes can stay. With `fromEarlierCalls`
   * the reply may also name secrets that its request does not.
   */
  forReplay(
    recorded: Recording["variables"],
    today: Recording["variables"],
    dialect: Dialect,
    fromEarlierCalls: boolean,
  ): WireRewriter | undefined {
    if (this.isEmpty) return undefined;
    const own = new Map<string, string>();
    for (const [index, was] of (recorded?.[REDACTED] ?? []).entries()) {
      const is = today?.[REDACTED]?.[index];
      if (is === undefined) continue;
      own.set(was, is);
      remember(this.#today, was, is);
    }
    const pairs = fromEarlierCalls ? this.#today : own;
    return { ...replacing((was) => pairs.get(was) ?? this.for(was)), dialect, mayMatchReply };
  }

  /** What puts the values back. Only the app may get the result. */
  forApp(dialect: Dialect): WireRewriter | undefined {
    return this.isEmpty ? undefined : { ...replacing((placeholder) => this.secretOf(placeholder)), dialect };
  }
}
