import type { Step } from "./step.js";

interface Offers {
  /** The first in the whole session, which may lie ahead. */
  first: Step;
  passed: Step[];
  /** Those of `passed` that nothing was known to continue when last asked. */
  open: Step[];
}

/** The steps that a later one might continue, by the keys under which each can be recognised. */
export class Candidates {
  readonly #offers = new Map<string, Offers>();
  readonly #keys = new Map<Step, Set<string>>();
  readonly #continued = new Set<Step>();

  offer(step: Step, keys: string[]): void {
    this.#keys.set(step, new Set(keys));
    for (const key of keys)
      if (!this.#offers.has(key)) this.#offers.set(key, { first: step, passed: [], open: [] });
  }

  offers(step: Step, key: string): boolean {
    return this.#keys.get(step)?.has(key) ?? false;
  }

  /** Steps are passed in the session's order, each once it has found what it continues. */
  pass(step: Step, parent: Step | undefined): void {
    if (parent) this.#continued.add(parent);
    for (const key of this.#keys.get(step) ?? []) {
      this.#offers.get(key)?.passed.push(step);
      this.#offers.get(key)?.open.push(step);
    }
  }

  /** The latest that nothing continues yet, so that identical dialogues pair up and do not fork. */
  open(key: string): Step | undefined {
    const open = this.#offers.get(key)?.open ?? [];
    for (let top = open.at(-1); top && this.#continued.has(top); top = open.at(-1)) open.pop();
    return open.at(-1);
  }

  best(key: string): Step | undefined {
    const offers = this.#offers.get(key);
    return offers && (this.open(key) ?? offers.passed.at(-1) ?? offers.first);
  }

  /** Newest first. */
  recent(key: string, count: number): Step[] {
    return this.#offers.get(key)?.passed.slice(-count).reverse() ?? [];
  }
}
