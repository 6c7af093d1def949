import type { Dialect } from "../core/dialect.js";
import { quoted } from "../core/printable.js";
import type { Recording } from "../core/recording.js";
import type { WireRewriter } from "./rewrite.js";
import { heldBy } from "./search.js";
import { type Bindings, PATH_PREFIX, pairBindings, substitution } from "./variables.js";

const MAX_REMEMBERED = 1000;
const MAX_WARNINGS = 10;
const PLAIN_WORD = /^\p{L}{1,15}$/u;

const changed = (pairs: Iterable<[string, string]>): Map<string, string> =>
  new Map([...pairs].filter(([recorded, today]) => recorded !== today));

/** Which of today's values stands for which recorded one, as far as a run has seen. */
export class TodaysValues {
  readonly #today = new Map<string, string>();

  readonly #paths = new Set<string>();
  readonly #warned = new Set<string>();

  constructor(private readonly warn: (line: string) => void) {}

  get isEmpty(): boolean {
    return this.#today.size === 0;
  }

  /**
   * What puts today's values into a replay, or nothing when its bytes can stay. With `fromEarlierCalls`
   * the reply may also name values that its request does not: a chained turn, a read, a tool's result.
   */
  forReplay(
    { variables, aliases }: Pick<Recording, "variables" | "aliases">,
    dialect: Dialect,
    today: Bindings | undefined,
    fromEarlierCalls: boolean,
  ): WireRewriter | undefined {
    if (!variables && !aliases && this.isEmpty) return undefined;
    const own = pairBindings(variables, today);
    for (const [recorded, value] of own) {
      this.#today.delete(recorded);
      if (recorded !== value) this.#today.set(recorded, value);
    }
    for (const [name, paths] of Object.entries(variables ?? {}))
      if (name.startsWith(PATH_PREFIX)) for (const path of paths) this.#paths.add(path);
    for (const known of [this.#today, this.#paths])
      for (const oldest of [...known.keys()].slice(0, -MAX_REMEMBERED)) known.delete(oldest);
    const aliased = Object.entries(aliases ?? {}).map(([alias, first]): [string, string] => [
      alias,
      this.#today.get(first) ?? first,
    ]);
    const pairs = changed(new Map([...(fromEarlierCalls ? this.#today : []), ...aliased, ...own]));
    if (pairs.size === 0) return undefined;
    const rewriter = substitution(pairs, dialect, this.#paths);
    return { ...rewriter, replace: (match) => this.#noting(match.value, rewriter.replace(match)) };
  }

  /** A login such as `node` is also the word in `node app.js`, and nothing can tell which one a reply means. */
  #noting(recorded: string, today: string): string {
    if (PLAIN_WORD.test(recorded) && this.#warned.size < MAX_WARNINGS && !this.#warned.has(recorded)) {
      this.#warned.add(recorded);
      this.warn(
        `A replay has ${quoted(today)} wherever it was recorded with ${quoted(recorded)}, a variable's value. If that word can mean something else, give the variable a longer value, such as a whole path.`,
      );
    }
    return today;
  }

  /** For a new recording among replayed ones: today's values in `text`, each with the recorded value it stands for. */
  aliasesIn(text: () => string): Record<string, string> | undefined {
    if (this.isEmpty) return undefined;
    const held = heldBy(text(), [...this.#today.values()]);
    const found = [...this.#today].filter(([, today]) => held.has(today));
    return found.length ? Object.fromEntries(found.map(([recorded, today]) => [today, recorded])) : undefined;
  }
}
