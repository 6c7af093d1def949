import { randomUUID } from "node:crypto";
import type { LRUCache } from "lru-cache";
import { getOrInsert } from "../core/collections.js";
import { DOUBTFUL } from "../core/credentials.js";
import type { Dialect } from "../core/dialect.js";
import { RespoolError } from "../core/errors.js";
import type { Hints } from "../core/hints.js";
import type { RecordedResponse } from "../core/http/exchange.js";
import {
  appends,
  ignoresRecordings,
  isOffline,
  mayWrite,
  overwrites,
  POLICIES,
  type Policy,
  policyBeforeFork,
} from "../core/modes.js";
import { printable, quoted } from "../core/printable.js";
import { FORMAT_VERSION, type Recording } from "../core/recording.js";
import { dialectOf } from "../dialects/index.js";
import { ServerObjects } from "../dialects/server-objects.js";
import type { ListedDialect, ServerState } from "../dialects/server-state.js";
import { Format1Lookup } from "../format-1/candidates.js";
import { AnnouncedPaths } from "../matching/folders.js";
import type { Candidate, Identity } from "../matching/identity.js";
import { REDACTED } from "../matching/placeholders.js";
import { rewriteResponse } from "../matching/rewrite.js";
import type { Rules } from "../matching/rules.js";
import { TodaysValues } from "../matching/todays-values.js";
import { Scrubber, toolRequest } from "../redaction/scrubber.js";
import type { Catalog } from "../store/catalog/catalog.js";
import type { SessionStore, Store } from "../store/store.js";
import { AcceptedReplies } from "./accepted-replies.js";
import type { ApiLookup, Content } from "./call.js";
import type { Enclosure } from "./enclosing-writes.js";
import { Draft } from "./ending/draft.js";
import type { Engine } from "./engine.js";
import { EvaluationAccounts } from "./evaluation-account.js";
import { Fork } from "./fork/fork.js";
import type { FinishOptions, RunOptions, RunSettings } from "./options.js";
import { exchangeCount, Journal, type RunReport } from "./report/journal.js";
import type { Account } from "./report/meter.js";
import { RunReporter, type Served } from "./report/run-reporter.js";
import { StandingStreams } from "./standing-streams.js";
import { Stubs } from "./stubs.js";
import type { Suite } from "./suite.js";
import { Takes } from "./takes.js";
import { Witness } from "./witness.js";
import { Work } from "./work.js";

const RECENT_RECORDINGS = 20;

/** One pass over a session: which takes it has used, what it has learned, and how it went. */
export class Run {
  readonly id: string = randomUUID();
  readonly session: SessionStore;
  /** It is there when the run has `liveFrom`. `session` is then its view. */
  readonly fork: Fork | undefined;
  readonly draft: Draft;
  readonly account: Account;
  readonly evaluations: EvaluationAccounts;
  readonly store: Store;
  readonly rules: Rules;
  readonly catalog: Catalog;
  readonly takes: Takes;
  readonly scrubber: Scrubber;
  readonly objects = new ServerObjects();
  readonly todaysValues: TodaysValues;
  readonly stubs = new Stubs();
  readonly announced = new AnnouncedPaths();
  readonly work = new Work();
  readonly witness: Witness = new Witness(this);
  readonly enclosure: Enclosure;
  readonly acceptedReplies = new AcceptedReplies();
  readonly standingStreams = new StandingStreams();
  /** The lookups of requests that may come again, by `keyBasis`. */
  lookups: LRUCache<string, ApiLookup> | undefined;
  readonly format1: Format1Lookup;
  readonly suite: Suite | undefined;
  /** The work that `prepareSession` does before the first lookup. */
  preparation: Promise<void> | undefined;
  /** What that work found: the test had been moved, or the session may hold files from elsewhere. */
  found: "moved" | "mixed" | undefined;
  /** It is there once the mode `capture` has had a call to store. */
  appender: { written: number; flush(): Promise<void> } | undefined;
  readonly #journal: Journal;
  readonly #reporter: RunReporter;
  readonly #states = new Map<Dialect, ServerState>();

  #hasCycled = false;

  constructor(
    readonly engine: Engine,
    readonly options: Readonly<RunSettings & RunOptions>,
  ) {
    const account = engine.accountOf(options.suite);
    this.#journal = new Journal(account.journal);
    this.account = { ...account, journal: this.#journal };
    this.evaluations = new EvaluationAccounts(this.account);
    this.#reporter = new RunReporter(engine, this, this.#journal);
    this.enclosure = engine.enclosingWrites.open(options);
    this.store = engine.store;
    this.rules = engine.settings;
    this.catalog = engine.catalog;
    this.suite = options.suite === undefined ? undefined : engine.suite(options.suite);
    const { session: name, liveFrom } = options;
    const named = this.suite?.session(name, this.mayWrite && !liveFrom) ?? engine.store.session(name);
    this.fork = liveFrom ? new Fork(engine.store, named, liveFrom) : undefined;
    this.draft = new Draft(this.fork?.view ?? named);
    this.session =
      isOffline(options.mode) && !overwrites(options.toolMode) ? this.draft.session : this.draft.view;
    this.takes = new Takes(this.draft, this.mayWrite, options.origin);
    const secrets = appends(options.mode) ? engine.secrets.forCapture() : engine.secrets;
    this.scrubber = new Scrubber(this.rules, secrets, dialectOf, () =>
      this.takes
        .usedFiles()
        .slice(-RECENT_RECORDINGS)
        .flatMap((file) => this.session.readIfSound(file) ?? []),
    );
    this.todaysValues = new TodaysValues(this.scrubber.placeholders, (line) => this.log(line));
    this.format1 = new Format1Lookup(this, [...engine.key1Values, ...(options.key1Values ?? [])]);
  }

  /** The session that the user named. It differs from `session` only in a run that forks. */
  get namedSession(): SessionStore {
    return this.fork?.original ?? this.session;
  }

  get hints(): Hints {
    return this.engine.hints;
  }

  /** The values that this machine has from its environment and its `.env` files, and that another may lack. */
  machineValues(): string[] {
    const { foundSecrets = [] } = this.engine.settings;
    const named = this.machineVariables().map(([, value]) => value);
    return [...named, ...foundSecrets, ...(this.options.secrets ?? [])].map((value) =>
      value.replace(DOUBTFUL, ""),
    );
  }

  machineVariables(): [name: string, value: string][] {
    const inShell = Object.entries(process.env).map(([name, value = ""]): [string, string] => [name, value]);
    return [...inShell, ...(this.engine.settings.dotenvVariables ?? [])];
  }

  /** Whether it may change anything in its session. */
  get mayWrite(): boolean {
    const { mode, toolMode } = this.options;
    return mayWrite(ignoresRecordings(mode) ? toolMode : mode);
  }

  policyFor(kind: Recording["kind"]): Policy {
    const mode = kind === "tool" ? this.options.toolMode : this.options.mode;
    return this.fork ? policyBeforeFork(mode) : POLICIES[mode];
  }

  /** Nothing for a protocol whose server remembers nothing. */
  stateOf(dialect: ListedDialect): ServerState | undefined {
    const known = this.#states.get(dialect);
    if (known || !dialect.openState) return known;
    const { replays } = this.policyFor("http");
    const { stubs, takes, options } = this;
    const goesLive = !isOffline(options.mode);
    const state = dialect.openState({
      session: this.session,
      catalog: this.catalog,
      goesLive,
      isFork: this.fork !== undefined,
      get mixesReplays() {
        return goesLive && (replays || stubs.haveAnswered || takes.haveReplayed);
      },
      get mayResend() {
        return this.mixesReplays && options.resend;
      },
      usedFiles: () => this.takes.usedFiles(),
      consult: (file) => this.takes.consult(file),
      todaysValues: (recording) => this.todaysValues.forConsulted(recording, dialect),
      hasNewValues: () => this.todaysValues.hasNewValues,
      log: (line) => this.log(line),
    });
    this.#states.set(dialect, state);
    return state;
  }

  /** Takes in what a call and its chosen candidates show. True when that changes the call's own key. */
  learnFrom({ announced }: Identity, candidates: readonly Candidate[]): boolean {
    this.announced.addAll(announced);
    const { secrets } = this.scrubber;
    const before = secrets.generation;
    for (const candidate of candidates) {
      secrets.learn(candidate.secrets ?? []);
      if (candidate.ids) this.todaysValues.noteIds(candidate.ids);
    }
    return secrets.generation !== before || candidates.some(({ ids }) => ids);
  }

  /** Whether takes start over once they are used up. An evaluation repeats a request to get another sample, so its takes never do. */
  get cycles(): boolean {
    return this.options.repeat === "cycle" && this.evaluations.isEmpty;
  }

  /** A key has used up its takes and begins again, so the app is probably being run a second time. */
  startOver(label: string, stem: string): void {
    for (const state of this.#states.values()) state.startOver?.();
    if (!this.#hasCycled)
      this.log(
        `${label} used up its takes of ${stem}; starting over from the first, as other repeats will (--repeat cycle).`,
      );
    this.#hasCycled = true;
  }

  /** Only the app may get the result. What the run keeps of a reply has placeholders. */
  withSecretsBack(response: RecordedResponse, dialect: Dialect): RecordedResponse {
    const rewriter = this.scrubber.placeholders.forApp(dialect);
    return rewriter ? rewriteResponse(response, rewriter) : response;
  }

  /** Adds the fields that every recording starts with. */
  complete(
    { summary, ...content }: Content,
    startedAt = Date.now(),
    durationMs = 0,
    scrubber = this.scrubber,
  ): Recording {
    const { secrets, placeholders } = scrubber;
    const note = secrets.text(this.options.note) || undefined;
    const hidden = content.variables?.[REDACTED]?.map((placeholder) => placeholders.secretOf(placeholder));
    const recordedAt = new Date(startedAt).toISOString();
    return {
      respool: FORMAT_VERSION,
      summary,
      note,
      session: secrets.text(this.session.name),
      recordedAt,
      durationMs,
      presets: this.rules.presets?.length ? [...this.rules.presets] : undefined,
      secretForms:
        hidden &&
        scrubber.formsOf(
          hidden,
          content.kind === "tool" ? toolRequest(content.toolName, content.input) : content.request,
        ),
      ...content,
    };
  }

  log(line: string): void {
    this.#reporter.log(line);
  }

  served(call: Served): void {
    if (call.outcome === "replayed") this.standingStreams.replayed(call.label);
    this.#reporter.served(call);
  }

  /** Fails the run, and returns the error in words that are safe to show. */
  fail(error: unknown, label: string): RespoolError {
    return this.#reporter.fail(error, label);
  }

  get hasTraffic(): boolean {
    return exchangeCount(this.#journal.tally) > 0;
  }

  /** Whether it has written a recording, of a live answer or of an accepted one. */
  get hasRecorded(): boolean {
    const { recorded, accepted } = this.#journal.tally;
    return recorded + accepted > (this.appender?.written ?? 0);
  }

  report(): RunReport {
    const journal = this.#journal;
    return {
      id: this.id,
      session: this.session.name,
      whereabouts: printable(
        `The calls of session ${quoted(this.session.name)} are in ${this.session.shown()}`,
      ),
      // Only a reader of the counts waits for the pricing.
      get counts() {
        return journal.counts;
      },
      problems: journal.problems,
      used: this.takes.usedOrConsulted(),
      obsolete: [],
      pruned: [],
      unusedStubs: this.#unusedStubs(),
      entries: this.#reporter.entries(),
    };
  }

  /** Waits for the run's calls, and fails it for the stubs that it should have used. */
  async settle({ skipped }: FinishOptions): Promise<void> {
    await this.work.settle();
    await this.appender?.flush();
    this.stubs.close(skipped);
    for (const message of this.#unusedStubs()) this.fail(new RespoolError("unused_stub", message), "stub");
    this.engine.captures.forget(this.#reporter);
  }

  #unusedStubs(): string[] {
    return this.stubs.describeUnused((text) => this.#reporter.safe(text));
  }
}

/** Gives a module state of its own for each run. `create` makes it on first use, and it goes when the run does. */
export function perRun<Part extends {}>(create: (run: Run) => Part): (run: Run) => Part {
  const parts = new WeakMap<Run, Part>();
  return (run) => getOrInsert(parts, run, () => create(run));
}
