import { recentMap } from "../core/collections.js";
import { type Finder, substringFinder } from "../matching/search.js";

const MAX_LEARNED = 1000;
const HINT_LENGTH = 12;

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

interface Index {
  find: Finder;
  shortest: number;
  hint: RegExp;
}

/** Secrets that are known by their value: all that were declared, and the latest of those learned on the way. */
export class SecretValues {
  generation = 0;
  readonly #declared: Set<string>;
  readonly #learned = recentMap<string, true>(MAX_LEARNED);
  #index?: Index;
  readonly find: Finder = (text) => this.#indexed().find(text);

  constructor(declared: readonly string[]) {
    this.#declared = new Set(declared.filter(Boolean));
  }

  get all(): string[] {
    return [...this.#declared, ...this.#learned.rkeys()];
  }

  has(value: string): boolean {
    return this.#declared.has(value) || this.#learned.has(value);
  }

  isDeclared(value: string): boolean {
    return this.#declared.has(value);
  }

  declare(value: string): void {
    if (!this.has(value)) this.#changed();
    this.#declared.add(value);
  }

  learn(value: string): void {
    if (this.#declared.has(value)) return;
    if (!this.#learned.has(value)) this.#changed();
    this.#learned.set(value, true);
  }

  mayBeIn(text: string): boolean {
    const { shortest, hint } = this.#indexed();
    return text.length >= shortest && hint.test(text);
  }

  #changed(): void {
    this.#index = undefined;
    this.generation++;
  }

  #indexed(): Index {
    if (!this.#index) {
      const spellings = [...new Set(this.all.flatMap(spellingsOf))];
      this.#index = {
        find: substringFinder("value", spellings),
        shortest: Math.min(...spellings.map(({ length }) => length)),
        hint: new RegExp([...new Set(spellings.map(hintOf))].join("|")),
      };
    }
    return this.#index;
  }
}
