import type { RecordedResponse } from "../core/exchange.js";
import { canonicalJson, isObject, type Json, type JsonObject, stringsOf } from "../core/json.js";
import { type Rewriter, rewriteResponse, rewriteText } from "../matching/rewrite.js";
import { substitution } from "../matching/variables.js";
import { type Changes, findChanges, parseStructure, printings } from "./changes.js";

// A shorter value would also match text that never came from the reply.
const MIN_PHRASE_LENGTH = 4;
const STRUCTURE: ReadonlySet<string> = new Set(["type", "object", "role", "status", "model"]);

/** What is replaced: an API request, a tool's arguments, or a tool's result. */
type Place = "request" | "input" | "result";

/** Entries by a field's name and value. The value is printed only when the name is known. */
class ByField<T> {
  readonly #names = new Map<string, Map<string, T[]>>();

  get isEmpty(): boolean {
    return this.#names.size === 0;
  }

  add(name: string, value: Json | undefined, entry: T): void {
    const values = this.#names.get(name) ?? new Map<string, T[]>();
    const key = canonicalJson(value);
    this.#names.set(name, values.set(key, [entry, ...(values.get(key) ?? [])]));
  }

  get(name: string, value: Json | undefined): T[] {
    return this.#names.get(name)?.get(canonicalJson(value)) ?? [];
  }
}

const includesAll = (object: JsonObject, part: JsonObject): boolean =>
  Object.entries(part).every(([name, value]) => canonicalJson(object[name]) === canonicalJson(value));

/**
 * What `sanitize` changed in a run's replies and tool results. A live app echoes the real values, and a
 * replayed one the sanitized values, so the real ones are replaced in later traffic to make the two agree.
 */
export class Echoes {
  readonly #phrases = new Map<string, string>();
  readonly #fields = new ByField<Changes["fields"][number]>();
  readonly #objects = new ByField<Changes["objects"][number]>();
  /** Texts that the app had before the sanitized reply. A replay sends these unchanged too. */
  readonly #older = new Set<string>();
  /** Phrases that the model repeated. A replay has them sanitized when it calls a tool, however old they are. */
  readonly #repeated = new Set<string>();
  /** What texts became when first sent. What is learned later must not change a history. */
  readonly #sent = new Map<string, string>();
  readonly #inData = substitution(this.#phrases, false);
  readonly #inApi: Rewriter = { ...this.#inData, skips: STRUCTURE, inKeys: false };

  get isEmpty(): boolean {
    return this.#phrases.size === 0 && this.#fields.isEmpty && this.#objects.isEmpty;
  }

  learn(
    before: Json | undefined,
    after: Json | undefined,
    source: "reply" | "tool",
    earlierTexts: () => Iterable<string>,
  ): void {
    if (before === undefined) return;
    const { phrases, fields, objects } = findChanges(before, after, source === "reply");
    if (phrases.length + fields.length + objects.length === 0) return;
    for (const [phrase, replacement] of new Map(phrases))
      if (phrase.length >= MIN_PHRASE_LENGTH && !replacement.includes(phrase) && !this.#phrases.has(phrase))
        this.#phrases.set(phrase, replacement);
    for (const field of fields) this.#fields.add(field.name, field.before, field);
    for (const object of objects) this.#objects.add(object.name, object.before[object.name], object);
    for (const text of new Set(earlierTexts())) {
      if (this.#replaceInText(text, "", "request") === text && !this.#fields.get("content", text).length)
        continue;
      for (const part of [text, ...stringsOf(parseStructure(text))]) this.#older.add(part);
    }
  }

  json<T extends Json | undefined>(value: T, place: Place): T {
    return value === undefined || this.isEmpty ? value : (this.#replace(value, "", place) as T);
  }

  response(response: RecordedResponse): RecordedResponse {
    if (this.#phrases.size === 0) return response;
    return rewriteResponse(response, {
      ...this.#inApi,
      replace: (match) => {
        this.#repeated.add(match.value);
        return this.#inApi.replace(match);
      },
    });
  }

  #replace(value: Json, field: string, place: Place): Json | undefined {
    if (typeof value === "string" && this.#isOlder(value, place)) return value;
    const [changed] = place === "request" ? this.#fields.get(field, value) : [];
    if (changed) return changed.after;
    if (typeof value === "string") {
      if (place !== "request" || STRUCTURE.has(field)) return this.#replaceInText(value, field, place);
      const replaced = this.#sent.get(value) ?? this.#replaceInText(value, field, place);
      if (replaced !== value) this.#sent.set(value, replaced);
      return replaced;
    }
    if (Array.isArray(value)) return value.map((entry) => this.#replace(entry, field, place) ?? null);
    if (!isObject(value)) return value;

    const known = Object.entries(place === "request" ? {} : value)
      .flatMap(([name, entry]) => this.#objects.get(name, entry))
      .find(({ before }) => includesAll(value, before));
    const entries = Object.entries({ ...value, ...known?.after }).map(([name, entry]) => {
      if (known && (Object.hasOwn(known.before, name) || !Object.hasOwn(value, name)))
        return [name, known.after[name]];
      const key = place === "request" ? name : rewriteText(name, this.#inData);
      return [key, entry === undefined ? entry : this.#replace(entry, name, place)];
    });
    return Object.fromEntries(entries.filter(([, entry]) => entry !== undefined));
  }

  #isOlder(text: string, place: Place): boolean {
    return place !== "result" && this.#older.has(text) && !(place === "input" && this.#repeated.has(text));
  }

  /** A result inside JSON of the app's own is replaced as a value, and printed as the app printed it. */
  #replaceInText(text: string, field: string, place: Place): string {
    const parsed = field === "arguments" || this.#objects.isEmpty ? undefined : parseStructure(text);
    const replaced = parsed && this.#replace(parsed, "", "result");
    if (parsed && replaced && JSON.stringify(replaced) !== JSON.stringify(parsed)) {
      const printed = printings(replaced)[printings(parsed).indexOf(text)];
      if (printed !== undefined) return printed;
    }
    return rewriteText(text, place === "request" ? this.#inApi : this.#inData, field);
  }
}
