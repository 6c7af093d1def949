import type { FingerprintedStep } from "./likeness.js";

/** A step may continue any that offers a key which it seeks. */
export interface Keys<Key = string> {
  offers: Key[];
  seeks: Key[];
  /** Sought only when nothing offers `unless`. */
  fallback?: { unless: Key; seeks: Key[] };
}

interface Offers {
  /** The first in the whole session, which may lie ahead. */
  first: FingerprintedStep;
  visited: FingerprintedStep[];
  /** Visited steps with no child yet. Pruned lazily. */
  open: FingerprintedStep[];
}

/** The steps that a later one might continue, by the keys under which each can be recognised. */
export class ParentIndex {
  readonly #offers = new Map<string, Offers>();
  readonly #keys = new Map<FingerprintedStep, Set<string>>();
  readonly #continued = new Set<FingerprintedStep>();

  offer(step: FingerprintedStep, keys: string[]): void {
    this.#keys.set(step, new Set(keys));
    for (const key of keys)
      if (!this.#offers.has(key)) this.#offers.set(key, { first: step, visited: [], open: [] });
  }

  offers(step: FingerprintedStep, key: string): boolean {
    return this.#keys.get(step)?.has(key) ?? false;
  }

  /** Steps are visited in the session's order, each once it has found what it continues. */
  visit(step: FingerprintedStep, parent: FingerprintedStep | undefined): void {
    if (parent) this.#continued.add(parent);
    for (const key of this.#keys.get(step) ?? []) {
      this.#offers.get(key)?.visited.push(step);
      this.#offers.get(key)?.open.push(step);
    }
  }

  /** The latest that nothing continues yet, so that identical dialogues pair up and do not fork. */
  open(key: string): FingerprintedStep | undefined {
    const open = this.#offers.get(key)?.open ?? [];
    for (let top = open.at(-1); top && this.#continued.has(top); top = open.at(-1)) open.pop();
    return open.at(-1);
  }

  best(key: string): FingerprintedStep | undefined {
    const offers = this.#offers.get(key);
    return offers && (this.open(key) ?? offers.visited.at(-1) ?? offers.first);
  }

  /** Newest first. */
  recent(key: string, count: number): FingerprintedStep[] {
    return this.#offers.get(key)?.visited.slice(-count).reverse() ?? [];
  }
}
