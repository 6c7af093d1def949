import type { Rewriter } from "../matching/rewrite.js";
import { type Bindings, pairBindings, substitution } from "../matching/variables.js";
import type { Recording } from "../store/format.js";

const MAX_REMEMBERED = 1000;

const changed = (pairs: Iterable<[string, string]>): Map<string, string> =>
  new Map([...pairs].filter(([recorded, today]) => recorded !== today));

/** Which of today's values stands for which recorded one, as far as a run has seen. */
export class Rebinding {
  readonly #today = new Map<string, string>();

  get isEmpty(): boolean {
    return this.#today.size === 0;
  }

  /**
   * What puts today's values into a replay, or nothing when its bytes can stay. With `fromEarlierCalls`
   * the reply may also name values that its request does not: a chained turn, a read, a tool's result.
   */
  forReplay(
    { kind, variables, aliases }: Pick<Recording, "kind" | "variables" | "aliases">,
    today: Bindings | undefined,
    fromEarlierCalls: boolean,
  ): Rewriter | undefined {
    if (!variables && !aliases && this.isEmpty) return undefined;
    const own = pairBindings(variables, today);
    for (const [recorded, value] of own) {
      this.#today.delete(recorded);
      if (recorded !== value) this.#today.set(recorded, value);
    }
    for (const oldest of [...this.#today.keys()].slice(0, -MAX_REMEMBERED)) this.#today.delete(oldest);
    const aliased = Object.entries(aliases ?? {}).map(([alias, first]): [string, string] => [
      alias,
      this.#today.get(first) ?? first,
    ]);
    const pairs = changed(new Map([...(fromEarlierCalls ? this.#today : []), ...aliased, ...own]));
    return pairs.size ? substitution(pairs, kind === "http") : undefined;
  }

  /** For a new recording among replayed ones: today's values in `text`, each with the recorded value it stands for. */
  aliasesIn(text: () => string): Record<string, string> | undefined {
    if (this.isEmpty) return undefined;
    const written = text();
    const found = [...this.#today].filter(([, today]) =>
      written.includes(JSON.stringify(today).slice(1, -1)),
    );
    return found.length ? Object.fromEntries(found.map(([recorded, today]) => [today, recorded])) : undefined;
  }
}
