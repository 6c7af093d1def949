// Which values a run hides: the project's, those that any run of its proxy has met, and its own.
import { isDistinctive, MIN_SECRET_LENGTH } from "../core/credentials.js";
import { anyOf, type Finder } from "../matching/search.js";
import { canBeGuessed } from "./blanks.js";
import { isSecretWord } from "./plain-passwords.js";
import { SecretValues, unmarked } from "./secret-values.js";

function isSearchable(secret: string): boolean {
  const value = unmarked(secret);
  return value.length >= MIN_SECRET_LENGTH || isDistinctive(value);
}

export class KnownValues {
  readonly #own: SecretValues;
  readonly #layers: SecretValues[];
  readonly find: Finder;

  private constructor(
    /** Those of the settings and the environment. */
    private readonly project: SecretValues,
    /** Those of the traffic. */
    private readonly shared: SecretValues,
    private readonly role: "proxy" | "run" | "capture" | "reader",
  ) {
    this.#own = new SecretValues();
    this.#layers = [project, shared, this.#own];
    this.find = anyOf(this.#layers.map(({ find }) => find));
  }

  /** These values count at any length. */
  static of(secrets: readonly string[]): KnownValues {
    const project = new SecretValues();
    for (const secret of secrets) if (secret) project.declare(secret);
    return new KnownValues(project, new SecretValues(), "proxy");
  }

  forRun(): KnownValues {
    return this.role === "capture" ? this : new KnownValues(this.project, this.shared, "run");
  }

  /** A capture may last for weeks, so it keeps only the latest values that it has met. All its calls share them. */
  forCapture(): KnownValues {
    return new KnownValues(this.project, this.shared, "capture");
  }

  /** Knows all that this knows now and `more`, and keeps to itself what it learns. */
  forReader(more: readonly string[] = []): KnownValues {
    const reader = new KnownValues(this.project, this.shared, "reader");
    for (const secret of more) if (secret) reader.#own.declare(secret);
    for (const value of this.#own.all)
      if (this.#own.isDeclared(value)) reader.#own.declare(value);
      else reader.#own.learn(value);
    return reader;
  }

  withoutTraffic(): KnownValues {
    return new KnownValues(this.project, new SecretValues(), "reader");
  }

  get generation(): number {
    return this.project.generation + this.shared.generation + this.#own.generation;
  }

  get all(): string[] {
    return [...new Set(this.#layers.flatMap(({ all }) => all))];
  }

  get hasNumber(): boolean {
    return this.#layers.some(({ hasNumber }) => hasNumber);
  }

  has(value: string): boolean {
    return this.#layers.some((layer) => layer.has(value));
  }

  isDeclared(value: string): boolean {
    return this.#layers.some((layer) => layer.isDeclared(value));
  }

  /** What was declared of a value outranks what was learned, and a run's own knowledge outranks another's. */
  isDoubtful(value: string): boolean {
    const declaring = this.#layers.filter((layer) => layer.isDeclared(value));
    if (declaring.length > 0) return declaring.every((layer) => layer.isDoubtful(value));
    return this.#own.isDoubtful(value) ?? this.shared.isDoubtful(value) ?? false;
  }

  mayBeIn(text: string): boolean {
    return this.project.mayBeIn(text) || this.shared.mayBeIn(text) || this.#own.mayBeIn(text);
  }

  slugsStartingIn(name: string): string[] {
    return this.#layers.flatMap((layer) => layer.slugsStartingIn(name));
  }

  declare(secret: string): void {
    if (!isSearchable(secret) && !isSecretWord(secret)) return;
    if (this.role === "proxy") this.project.declare(secret);
    else this.#keep(secret, "declare", "learn");
  }

  /** A replay hands out a placeholder for an issued value, so every run must treat the two alike. */
  issue(secret: string): void {
    if (isSearchable(secret)) this.#keep(secret, "declare", "declare");
  }

  learn(secret: string): void {
    if (isSearchable(secret)) this.#keep(secret, "learn", "learn");
  }

  /** For a value that may be no secret at all. */
  learnPrivately(secret: string): void {
    if (isSearchable(secret)) this.#own.learn(secret);
  }

  /** A test must replay without the run that taught it a value, so only a value that it can then guess is shared. */
  #keep(secret: string, here: "declare" | "learn", elsewhere: "declare" | "learn"): void {
    const value = unmarked(secret);
    if (this.project.has(value)) return;
    this.#own[this.role === "capture" ? "learn" : here](secret);
    const shares = this.role === "proxy" || this.role === "run";
    // Every call brings its API key again, and a value that is shared has been judged before.
    if (shares && (this.shared.has(value) || canBeGuessed(value))) this.shared[elsewhere](secret);
  }
}
