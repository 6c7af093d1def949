import { recentMap } from "../core/collections.js";
import type { Dialect } from "../core/dialect.js";
import { quoted } from "../core/printable.js";
import type { Recording } from "../core/recording.js";
import { type Placeholders, REDACTED, replacingInReply } from "./placeholders.js";
import type { WireRewriter } from "./rewrite.js";
import { heldBy } from "./search.js";
import { type Bindings, PATH_PREFIX, substitution } from "./variables.js";

const MAX_REMEMBERED = 10_000;
const MAX_WARNINGS = 10;
const PLAIN_WORD = /^\p{L}{1,15}$/u;

/** What a recorded value was: a variable's value, a path that a preset found, a secret's placeholder or a server's id. */
type Kind = "variable" | "path" | "secret" | "id";

interface Row {
  kind: Kind;
  today: string;
}

/** For each recorded value, the value that has its place today. */
export type Pairs = ReadonlyMap<string, string>;

type Recorded = Pick<Recording, "variables" | "aliases">;

function kindOf(variable: string): Kind {
  if (variable === REDACTED) return "secret";
  return variable.startsWith(PATH_PREFIX) ? "path" : "variable";
}

/** Pairs the values of a recorded request with those in the same places of today's. */
function rowsOf(recorded: Bindings = {}, today: Bindings = {}): [string, Row][] {
  return Object.entries(recorded).flatMap(([name, values]) =>
    values.flatMap((value, index): [string, Row][] => {
      const kind = kindOf(name);
      const counterpart = today[name]?.[index];
      if (kind === "secret" && counterpart === undefined) return [];
      return [[value, { kind, today: counterpart ?? value }]];
    }),
  );
}

function pairsOf(rows: Iterable<[string, Row]>, ...kinds: Kind[]): Pairs {
  const pairs = new Map<string, string>();
  for (const [recorded, { kind, today }] of rows) if (kinds.includes(kind)) pairs.set(recorded, today);
  return pairs;
}

const changed = (pairs: Pairs): Pairs =>
  new Map([...pairs].filter(([recorded, today]) => recorded !== today));

/** One run's table of which of today's values stands for which recorded one. Replays get today's values from it. */
export class TodaysValues {
  /** Goes up with each swap of ids, so that keys made before can be told apart. */
  idSwaps = 0;
  readonly #table = recentMap<string, Row>(MAX_REMEMBERED);
  readonly #warned = new Set<string>();

  constructor(
    private readonly placeholders: Placeholders,
    private readonly warn: (line: string) => void,
  ) {}

  get hasNewValues(): boolean {
    return this.#newValues().size > 0;
  }

  /** The server ids that the app holds in the place of recorded ones. */
  get ids(): Pairs {
    return pairsOf(this.#rows(), "id");
  }

  noteIds(ids: Pairs): void {
    this.idSwaps++;
    for (const [recorded, today] of ids) this.#table.set(recorded, { kind: "id", today });
  }

  /**
   * Notes the values of a request that is being replayed, and gives what puts today's into its reply. With
   * `fromEarlierCalls` the reply may also name values that its request does not: a chained turn, a read, a tool's result.
   */
  forReplay(
    recorded: Recorded,
    today: Bindings | undefined,
    dialect: Dialect,
    fromEarlierCalls: boolean,
  ): WireRewriter[] {
    const own = rowsOf(recorded.variables, today);
    for (const [value, row] of own) this.#table.set(value, row);
    const rewriters = [
      this.#forSecrets(fromEarlierCalls ? this.#table : new Map(own), dialect),
      this.#forVariables(fromEarlierCalls ? this.#rows() : [], own, recorded, dialect),
    ];
    return rewriters.filter((rewriter) => rewriter !== undefined);
  }

  /** What puts today's values into a recording that is only consulted. Nothing when it can stay as it is. */
  forConsulted(recorded: Recorded, dialect: Dialect): WireRewriter | undefined {
    return this.#forVariables(this.#rows(), [], recorded, dialect);
  }

  /** For a new recording among replayed ones: today's values in `text`, each with the recorded value it stands for. */
  aliasesIn(text: () => string): Record<string, string> | undefined {
    const values = this.#newValues();
    if (values.size === 0) return undefined;
    const held = heldBy(text(), [...values.values()]);
    const found = [...values].filter(([, today]) => held.has(today));
    return found.length ? Object.fromEntries(found.map(([recorded, today]) => [today, recorded])) : undefined;
  }

  /** Oldest first. */
  #rows(): Iterable<[string, Row]> {
    return this.#table.rentries() as Iterable<[string, Row]>;
  }

  #newValues(): Pairs {
    return changed(pairsOf(this.#rows(), "variable", "path"));
  }

  /** A secret that the request does not hold gets a number that this run has not given out. */
  #forSecrets(rows: { get(recorded: string): Row | undefined }, dialect: Dialect): WireRewriter | undefined {
    if (this.placeholders.isEmpty) return undefined;
    return replacingInReply(
      (recorded) => rows.get(recorded)?.today ?? this.placeholders.for(recorded),
      dialect,
    );
  }

  /** The request's own values outrank its aliases, and those outrank what earlier calls showed. */
  #forVariables(
    earlier: Iterable<[string, Row]>,
    own: [string, Row][],
    { aliases = {} }: Recorded,
    dialect: Dialect,
  ): WireRewriter | undefined {
    const aliased = Object.entries(aliases).map(
      ([alias, first]) => [alias, this.#table.peek(first)?.today ?? first] as const,
    );
    const pairs = changed(
      new Map([...pairsOf(earlier, "variable", "path"), ...aliased, ...pairsOf(own, "variable", "path")]),
    );
    if (pairs.size === 0) return undefined;
    const paths = [...pairs.keys()].filter((value) => this.#table.peek(value)?.kind === "path");
    const rewriter = substitution(pairs, dialect, new Set(paths));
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
}
