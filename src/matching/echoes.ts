import { diffArrays } from "diff/lib/diff/array.js";
import type { RecordedResponse } from "../protocol/exchange.js";
import { canonicalJson, isObject, type Json, parseJson } from "../protocol/json.js";
import { rewriteJson, rewriteResponse } from "./rewrite.js";
import { substitution } from "./variables.js";

// A shorter value would also match text that never came from the reply.
const MIN_PHRASE_LENGTH = 4;
const WORD = /[\p{L}\p{N}_]+(?:[@.+%'-][\p{L}\p{N}_]+)*|\s+|./gsu;

/** The stretches of `before` that were replaced, each with what replaced it. */
function changedPhrases(before: string, after: string): [string, string][] {
  const phrases: [string, string][] = [];
  let open: [string, string] | undefined;
  for (const change of diffArrays(before.match(WORD) ?? [], after.match(WORD) ?? [], {
    maxEditLength: 1000,
  }) ?? []) {
    const text = change.value.join("");
    if (!change.added && !change.removed && (text.trim() || !open)) {
      open = undefined;
      continue;
    }
    if (!open) {
      open = ["", ""];
      phrases.push(open);
    }
    if (!change.added) open[0] += text;
    if (!change.removed) open[1] += text;
  }
  return phrases.map(([old, replacement]) => [old.trim(), replacement.trim()]);
}

/** The ways an app prints a result into its next request: compact, indented, and as Python does. */
function printings(value: Json): string[] {
  const indented = JSON.stringify(value, null, 2);
  return [JSON.stringify(value), indented, indented.replace(/,\n */g, ", ").replace(/\n */g, "")];
}

const fieldKey = (field: string, value: Json): string => `${field}:${canonicalJson(value)}`;

/**
 * What `sanitize` changed in a run's replies and tool results. A live app echoes the real values, and a
 * replayed one the sanitized values, so the real ones are replaced in later traffic to make the two agree.
 */
export class Echoes {
  readonly #phrases = new Map<string, string>();
  /** Fields that were removed or changed whole, by name and value. */
  readonly #fields = new Map<string, Json | undefined>();
  /** Texts that the app had before the sanitized reply. A replay sends these unchanged too. */
  readonly #older = new Set<string>();
  readonly #rewriter = substitution(this.#phrases, false);

  get isEmpty(): boolean {
    return this.#phrases.size + this.#fields.size === 0;
  }

  learn(before: Json | undefined, after: Json | undefined, earlierTexts: () => Iterable<string>): void {
    if (before === undefined || canonicalJson(before) === canonicalJson(after)) return;
    if (typeof before === "object" && after !== undefined) {
      const replacements = printings(after);
      for (const [index, text] of printings(before).entries())
        this.#addPhrase(text, replacements[index] ?? "");
    }
    this.#compare(before, after, "output");
    for (const text of earlierTexts()) if (rewriteJson(text, this.#rewriter) !== text) this.#older.add(text);
  }

  json<T extends Json | undefined>(value: T): T {
    return value === undefined || this.isEmpty ? value : (this.#replace(value, "") as T);
  }

  response(response: RecordedResponse): RecordedResponse {
    return this.isEmpty ? response : rewriteResponse(response, this.#rewriter);
  }

  #addPhrase(phrase: string, replacement: string): void {
    if (phrase.length >= MIN_PHRASE_LENGTH && !replacement.includes(phrase))
      this.#phrases.set(phrase, replacement);
  }

  #compare(before: Json, after: Json | undefined, field: string): void {
    if (isObject(before) && isObject(after)) {
      for (const [key, value] of Object.entries(before))
        if (value !== undefined) this.#compare(value, after[key], key);
    } else if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
      for (const [index, value] of before.entries()) this.#compare(value, after[index], field);
    } else if (canonicalJson(before) !== canonicalJson(after)) {
      this.#fields.set(fieldKey(field, before), after);
      if (typeof before === "string" && typeof after === "string") this.#compareTexts(before, after);
    }
  }

  #compareTexts(before: string, after: string): void {
    this.#addPhrase(before, after);
    const [parsedBefore, parsedAfter] = [parseJson(before), parseJson(after)];
    if (isObject(parsedBefore) && isObject(parsedAfter)) this.#compare(parsedBefore, parsedAfter, "");
    else
      for (const [phrase, replacement] of changedPhrases(before, after)) this.#addPhrase(phrase, replacement);
  }

  #replace(value: Json, field: string): Json | undefined {
    if (typeof value === "string" && this.#older.has(value)) return value;
    const key = isObject(value) ? "" : fieldKey(field, value);
    if (this.#fields.has(key)) return this.#fields.get(key);
    if (Array.isArray(value)) return value.map((entry) => this.#replace(entry, field) ?? null);
    if (!isObject(value)) return rewriteJson({ [field]: value }, this.#rewriter)[field];
    const entries = Object.entries(value).map(([name, entry]) => [
      name,
      entry === undefined ? entry : this.#replace(entry, name),
    ]);
    return Object.fromEntries(entries.filter(([, entry]) => entry !== undefined));
  }
}
