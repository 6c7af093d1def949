import { substringFinder } from "../matching/search.js";

const MAX_LEARNED = 1000;
const HINT_LENGTH = 12;

/** A value as it stands in plain text, in a URL, and in JSON that is cut short or one to a line. */
const spellingsOf = (value: string): string[] => [
  value,
  encodeURIComponent(value.toWellFormed()),
  JSON.stringify(value).slice(1, -1),
];

/** The end of the longest part that no JSON writer escapes. */
const hintOf = (spelling: string): string =>
  spelling
    .split(/[^\w-]+/)
    .reduce((longest, part) => (part.length > longest.length ? part : longest))
    .slice(-HINT_LENGTH);

interface Index {
  spellings: string[];
  shortest: number;
  hint: RegExp;
}

/** Secrets that are known by their value: a fixed list, and the latest of those learned on the way. */
export class SecretValues {
  readonly #learned = new Set<string>();
  #index?: Index;
  readonly find = substringFinder("value", () => this.#indexed().spellings);

  constructor(private readonly fixed: readonly string[]) {}

  /** Returns whether the value is new. */
  learn(value: string): boolean {
    if (this.#learned.has(value)) return false;
    if (this.#learned.size >= MAX_LEARNED) this.#learned.delete(this.#learned.values().next().value ?? "");
    this.#learned.add(value);
    this.#index = undefined;
    return true;
  }

  mayBeIn(text: string): boolean {
    const { shortest, hint } = this.#indexed();
    return text.length >= shortest && hint.test(text);
  }

  #indexed(): Index {
    if (!this.#index) {
      const spellings = [...new Set([...this.fixed, ...this.#learned].flatMap(spellingsOf))];
      this.#index = {
        spellings,
        shortest: Math.min(...spellings.map(({ length }) => length)),
        hint: new RegExp([...new Set(spellings.map(hintOf))].join("|")),
      };
    }
    return this.#index;
  }
}
