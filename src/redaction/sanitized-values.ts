import { getOrInsert } from "../core/collections.js";
import type { Dialect } from "../core/dialect.js";
import type { RecordedResponse } from "../core/http/exchange.js";
import { canonicalJson, isObject, type Json, type JsonObject, stringsOf } from "../core/json/values.js";
import { rewriteResponse, rewriteText, type WireRewriter } from "../matching/rewrite.js";
import { substitution } from "../matching/variables.js";
import { type Changes, findChanges, parseStructure, printings, TOOL_RESULT } from "./changes.js";

// A shorter value would also match text that never came from the reply.
const MIN_PHRASE_LENGTH = 4;
/** What is replaced: an API request, a tool's arguments, or a tool's result. */
type SanitizedPart = "request" | "input" | "result";

interface Context {
  place: SanitizedPart;
  dialect: Dialect;
}

function dropOldest<Key>(entries: Map<Key, unknown> | Set<Key>, keep: number): void {
  for (const key of entries.keys()) {
    if (entries.size <= keep) return;
    entries.delete(key);
  }
}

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

  keepLatest(count: number): void {
    dropOldest(this.#names, count);
    for (const values of this.#names.values()) {
      dropOldest(values, count);
      for (const entries of values.values()) entries.splice(count);
    }
  }

  hasValue(value: Json): boolean {
    const key = canonicalJson(value);
    return [...this.#names.values()].some((values) => values.has(key));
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
export class SanitizedValues {
  readonly #phrases = new Map<string, string>();
  readonly #substitutions = new Map<Dialect, WireRewriter>();
  readonly #fields = new ByField<Changes["fields"][number]>();
  readonly #objects = new ByField<Changes["objects"][number]>();
  /** Texts that the app had before the sanitized reply. A replay sends these unchanged too. */
  readonly #older = new Set<string>();
  /** Phrases that the model repeated. A replay has them sanitized when it calls a tool, however old they are. */
  readonly #repeated = new Set<string>();
  /** What texts became when first sent. What is learned later must not change a history. */
  readonly #sent = new Map<string, string>();

  get isEmpty(): boolean {
    return this.#phrases.size === 0 && this.#fields.isEmpty && this.#objects.isEmpty;
  }

  learn(
    before: Json | undefined,
    after: Json | undefined,
    dialect: Dialect,
    earlierTexts: () => Iterable<string>,
  ): void {
    if (before === undefined) return;
    const { phrases, fields, objects } = findChanges(before, after, dialect.text.fields);
    if (phrases.length + fields.length + objects.length === 0) return;
    for (const [phrase, replacement] of new Map(phrases))
      if (phrase.length >= MIN_PHRASE_LENGTH && !replacement.includes(phrase) && !this.#phrases.has(phrase))
        this.#phrases.set(phrase, replacement);
    this.#substitutions.clear();
    for (const field of fields) this.#fields.add(field.name, field.before, field);
    for (const object of objects) this.#objects.add(object.name, object.before[object.name], object);
    for (const text of new Set(earlierTexts())) {
      if (
        this.#replaceInText(text, "", { place: "request", dialect }) === text &&
        !this.#fields.hasValue(text)
      )
        continue;
      for (const part of [text, ...stringsOf(parseStructure(text))]) this.#older.add(part);
    }
  }

  /** Forgets all but the latest values of each kind, for a run that has no end. */
  keepLatest(count: number): void {
    for (const entries of [this.#phrases, this.#older, this.#repeated, this.#sent])
      dropOldest(entries, count);
    this.#fields.keepLatest(count);
    this.#objects.keepLatest(count);
  }

  json<T extends Json | undefined>(value: T, place: SanitizedPart, dialect: Dialect): T {
    return value === undefined || this.isEmpty ? value : (this.#replace(value, "", { place, dialect }) as T);
  }

  response(response: RecordedResponse, dialect: Dialect): RecordedResponse {
    if (this.#phrases.size === 0) return response;
    const rewriter = this.#rewriter({ place: "request", dialect });
    return rewriteResponse(response, {
      ...rewriter,
      replace: (match) => {
        this.#repeated.add(match.value);
        return rewriter.replace(match);
      },
    });
  }

  #rewriter({ place, dialect }: Context): WireRewriter {
    const skips = place === "request" ? dialect.text.fields.structure : undefined;
    const phrases = getOrInsert(this.#substitutions, dialect, () => substitution(this.#phrases, dialect));
    return { ...phrases, skips, inKeys: place !== "request" };
  }

  #changedField(
    field: string,
    value: Json,
    { text: { fields } }: Dialect,
  ): Changes["fields"][number] | undefined {
    const asResult = fields.toolResults.has(field) ? this.#fields.get(TOOL_RESULT, value) : [];
    return asResult[0] ?? this.#fields.get(field, value)[0];
  }

  #replace(value: Json, field: string, context: Context): Json | undefined {
    const { place, dialect } = context;
    if (typeof value === "string" && this.#isOlder(value, place)) return value;
    const changed = place === "request" && this.#changedField(field, value, dialect);
    if (changed) return changed.after;
    if (typeof value === "string") {
      if (place !== "request" || dialect.text.fields.structure.has(field))
        return this.#replaceInText(value, field, context);
      const replaced = this.#sent.get(value) ?? this.#replaceInText(value, field, context);
      if (replaced !== value) this.#sent.set(value, replaced);
      return replaced;
    }
    if (Array.isArray(value)) return value.map((entry) => this.#replace(entry, field, context) ?? null);
    if (!isObject(value)) return value;

    const known = Object.entries(place === "request" ? {} : value)
      .flatMap(([name, entry]) => this.#objects.get(name, entry))
      .find(({ before }) => includesAll(value, before));
    const entries = Object.entries({ ...value, ...known?.after }).map(([name, entry]) => {
      if (known && (Object.hasOwn(known.before, name) || !Object.hasOwn(value, name)))
        return [name, known.after[name]];
      const key = place === "request" ? name : rewriteText(name, this.#rewriter(context));
      return [key, entry === undefined ? entry : this.#replace(entry, name, context)];
    });
    return Object.fromEntries(entries.filter(([, entry]) => entry !== undefined));
  }

  #isOlder(text: string, place: SanitizedPart): boolean {
    return place !== "result" && this.#older.has(text) && !(place === "input" && this.#repeated.has(text));
  }

  /** A result inside JSON of the app's own is replaced as a value, and printed as the app printed it. */
  #replaceInText(text: string, field: string, context: Context): string {
    const parsed =
      context.dialect.text.fields.toolArguments.has(field) || this.#objects.isEmpty
        ? undefined
        : parseStructure(text);
    const replaced = parsed && this.#replace(parsed, "", { ...context, place: "result" });
    if (parsed && replaced && JSON.stringify(replaced) !== JSON.stringify(parsed)) {
      const printed = printings(replaced)[printings(parsed).indexOf(text)];
      if (printed !== undefined) return printed;
    }
    return rewriteText(text, this.#rewriter(context), field);
  }
}
