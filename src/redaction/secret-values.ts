import { getOrInsert, recentMap } from "../core/collections.js";
import { DOUBTFUL } from "../core/credentials.js";
import { type Finder, Substrings } from "../matching/search.js";
import { slugify } from "../matching/slug.js";

const MAX_LEARNED = 1000;
const HINT_LENGTH = 12;
/** Up to this many hints, one pattern is the quickest test. It cannot grow, so it is compiled anew for each value. */
const FEW_HINTS = 64;
const SLUG_START = 4;

const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);

/** A value as it stands in plain text, in a URL or a form, and up to three deep in JSON that is cut short or amid prose. */
const spellingsOf = (value: string): string[] => [
  value,
  encodeURIComponent(value.toWellFormed()),
  new URLSearchParams({ "": value }).toString().slice(1),
  inJson(value),
  inJson(inJson(value)),
  inJson(inJson(inJson(value))),
];

/** The end of the longest part that no JSON writer escapes. */
const hintOf = (spelling: string): string =>
  spelling
    .split(/[^\w-]+/)
    .reduce((longest, part) => (part.length > longest.length ? part : longest))
    .slice(-HINT_LENGTH);

/** All that is searched for. It grows by one value at a time, since a suite may be issued thousands. */
class Index {
  size = 0;
  hasNumber = false;
  readonly spellings = new Substrings("value");
  /** The values as a file's name has them, by their first characters. */
  readonly slugs = new Map<string, string[]>();
  readonly #hints = new Set<string>();
  readonly #manyHints = new Substrings("hint");
  #fewHints: RegExp | undefined;
  #shortest = Number.POSITIVE_INFINITY;

  add(value: string): void {
    this.size++;
    this.hasNumber ||= /^-?[\d.]+$/.test(value);
    this.#shortest = Math.min(this.#shortest, value.length);
    this.#fewHints = undefined;
    for (const spelling of new Set(spellingsOf(value))) {
      const hint = hintOf(spelling);
      this.spellings.add(spelling);
      this.#hints.add(hint);
      this.#manyHints.add(hint);
    }
    const slug = slugify(value, value.length);
    getOrInsert(this.slugs, slug.slice(0, SLUG_START), () => []).push(slug);
  }

  mayBeIn(text: string): boolean {
    if (text.length < this.#shortest) return false;
    if (this.#hints.size > FEW_HINTS) return this.#hints.has("") || this.#manyHints.find(text).length > 0;
    this.#fewHints ??= new RegExp([...this.#hints].join("|"));
    return this.#fewHints.test(text);
  }
}

export const unmarked = (secret: string): string =>
  secret.startsWith(DOUBTFUL) ? secret.slice(DOUBTFUL.length) : secret;

/** Secrets that are known by their value: all that were declared, and the latest of those learned on the way. */
export class SecretValues {
  generation = 0;
  /** Each value, and whether it is doubtful. */
  readonly #declared = new Map<string, boolean>();
  readonly #learned = recentMap<string, boolean>(MAX_LEARNED);
  #index = new Index();
  readonly find: Finder = (text) => this.#index.spellings.find(text);

  get all(): string[] {
    return [...this.#declared.keys(), ...this.#learned.rkeys()];
  }

  get hasNumber(): boolean {
    return this.#index.hasNumber;
  }

  has(value: string): boolean {
    return this.#declared.has(value) || this.#learned.has(value);
  }

  isDeclared(value: string): boolean {
    return this.#declared.has(value);
  }

  /** Nothing for an unknown value. What was declared of a value outranks what was learned. */
  isDoubtful(value: string): boolean | undefined {
    return this.#declared.get(value) ?? this.#learned.peek(value);
  }

  declare(secret: string): void {
    const value = unmarked(secret);
    if (!this.has(value)) this.#add(value);
    this.#declared.set(value, value !== secret && this.#declared.get(value) !== false);
  }

  learn(secret: string): void {
    const value = unmarked(secret);
    if (this.#declared.has(value)) return;
    // Reading a value also makes it the latest.
    const wasDoubtful = this.#learned.get(value);
    const isDoubtful = value !== secret && wasDoubtful !== false;
    if (wasDoubtful === undefined) this.#add(value);
    if (isDoubtful !== wasDoubtful) this.#learned.set(value, isDoubtful);
  }

  mayBeIn(text: string): boolean {
    return this.#index.mayBeIn(text);
  }

  /** The slugs of those values whose start is in a name. */
  slugsStartingIn(name: string): string[] {
    const starts = new Set<string>();
    for (let at = 0; at < name.length; at++)
      for (let length = 1; length <= SLUG_START; length++) starts.add(name.slice(at, at + length));
    return [...starts].flatMap((start) => this.#index.slugs.get(start) ?? []);
  }

  #add(value: string): void {
    this.generation++;
    // The index cannot drop a forgotten value, so it is built anew once it holds many of them.
    if (this.#index.size >= this.#declared.size + 2 * MAX_LEARNED) {
      this.#index = new Index();
      for (const kept of this.all) this.#index.add(kept);
    }
    this.#index.add(value);
  }
}
