import { Budget } from "../core/budget.js";
import { filterEntries, getOrInsert, recentMap } from "../core/collections.js";
import { RespoolError } from "../core/errors.js";
import { type Hints, hintsFor } from "../core/hints.js";
import { ignoresRecordings, isOff, isOffline } from "../core/modes.js";
import type { Prices } from "../core/prices.js";
import { printable, quoted } from "../core/printable.js";
import { openCatalog } from "../dialects/index.js";
import { key1EnvironmentValues } from "../format-1/key/secrets.js";
import type { Rules } from "../matching/rules.js";
import type { PersonalDataSettings } from "../redaction/personal-data/index.js";
import { type SecretSettings, type Secrets, secretsOf } from "../redaction/secrets.js";
import { TitleSecrets } from "../redaction/title-secrets.js";
import type { Catalog } from "../store/catalog/catalog.js";
import type { Store } from "../store/store.js";
import { withSafeNames } from "../transcript/safe-names.js";
import { EnclosingWrites } from "./enclosing-writes.js";
import { finishRun } from "./ending/finish.js";
import type { ForkComparer } from "./fork/finish.js";
import { checkMayFork, type Fork } from "./fork/fork.js";
import { MemoryBudget, shareOfHeap } from "./memory-budget.js";
import { type FinishOptions, type RunOptions, type RunSettings, runSettingsSchema } from "./options.js";
import { executionCache, type ReplyCache, replyCache } from "./reply-cache.js";
import { Journal, type RunReport, type TrafficEvent } from "./report/journal.js";
import type { Account } from "./report/meter.js";
import type { RunReporter } from "./report/run-reporter.js";
import { TrafficLog } from "./report/traffic-log.js";
import { Run } from "./run.js";
import { type SecretPlacesMemo, secretPlacesMemo } from "./secret-places.js";
import { Suite } from "./suite.js";

export interface EngineSettings
  extends Rules,
    SecretSettings,
    PersonalDataSettings,
    Omit<RunSettings, "toolMode"> {
  /** What key 1 takes for secrets in `.env` files. */
  key1Values?: readonly string[];
  /** The variables that have a value in a `.env` file which the app may load. */
  dotenvVariables?: readonly [name: string, value: string][];
  dir: string;

  hints?: Hints;
  prices?: Prices;
  maxCostUsd?: number;
  /** When absent, each run's tools follow that run's mode. */
  toolMode?: RunSettings["toolMode"];
}

export interface EngineHooks {
  log?: (line: string) => void;
  /** The command that a miss tells the user to run, unless its run names another. */
  remedy?: string;
  /** Values to redact beside those of the environment. */
  secrets?: readonly string[];
  /** The origin of the runs that requests open: that of the command or the caller that started the proxy. */
  origin?: string;
  /** A budget that others draw on too. Default: one of its own, from `maxCostUsd`. */
  budget?: Budget;
  /** Whoever started the proxy ends with a summary of its misses, so a miss need not repeat a difference. */
  summarizes?: boolean;
  /** Only a proxy has one. Other engines, such as that of `import`, ignore `liveFrom`. */
  compareFork?: ForkComparer;
}

const MAX_OPEN_RUNS = 2000;
const MAX_REMEMBERED_SUITES = 100;
const MAX_REMEMBERED_RUNS = 10_000;

/** A run's own mode outranks the proxy's, so no command records it while that mode is there. */
function ownModeAdvice({ mode, toolMode }: RunOptions): string {
  const own = [mode, toolMode].find((one) => one && isOffline(one));
  return own ? `\n  First remove the mode "${own}" from the code that opens this run.` : "";
}

/** The settings that a run takes from its proxy. */
const runSettingsIn = (settings: EngineSettings) =>
  Object.fromEntries(
    Object.entries(settings).filter(([name]) => name in runSettingsSchema.shape),
  ) as RunSettings;

/** The runs over one folder of recordings, and what they share. It has no socket of its own. */
export class Engine {
  readonly store: Store;
  readonly catalog: Catalog;
  readonly secrets: Secrets;
  readonly key1Values: readonly string[];
  /** The command that a miss names. A server sets it anew once it knows its port. */
  remedy: string | undefined;
  readonly startedAt = Date.now();
  readonly journal = new Journal();
  readonly enclosingWrites = new EnclosingWrites();
  readonly traffic = new TrafficLog();
  readonly replies: ReplyCache;
  readonly executions = executionCache();
  readonly secretPlaces: SecretPlacesMemo;
  readonly captures = new MemoryBudget<RunReporter>(shareOfHeap(1 / 4), (reporter) => reporter.dropCapture());

  /** The default of the run option of that name. */
  holdsChanges = false;

  readonly listeners = new Set<(event: TrafficEvent) => void>();
  readonly finishListeners = new Set<(run: Run) => void>();
  /** The one that was used longest ago comes first. */
  readonly #open = new Map<string, Run>();
  /** The run that a request naming only its session joins. */
  readonly #current = new Map<string, Run>();
  readonly #budget: Budget | undefined;
  readonly #suites = recentMap<string, Suite>(MAX_REMEMBERED_SUITES);
  readonly #titleSecrets = new TitleSecrets();
  /** The open runs that take requests which name neither a run nor a session. The latest comes last. */
  readonly #claimants = new Set<Run>();
  readonly #implicit = new Set<Run>();
  /** The open runs that belong to one evaluation each, by its header and the session. */
  readonly #ofEvaluations = new Map<string, Run>();
  readonly #finished = recentMap<string, { session: string; wasEvicted?: true }>(MAX_REMEMBERED_RUNS);

  constructor(
    readonly settings: EngineSettings,
    private readonly hooks: EngineHooks = {},
  ) {
    this.remedy = hooks.remedy;
    this.catalog = openCatalog(settings.dir);
    this.secrets = secretsOf(settings, hooks.secrets);
    this.key1Values = [...key1EnvironmentValues(process.env), ...(settings.key1Values ?? [])];
    this.store = withSafeNames(this.catalog.store, this.secrets, this.#titleSecrets);
    this.replies = replyCache(settings.prices);
    this.secretPlaces = secretPlacesMemo(settings);
    const { maxCostUsd } = settings;
    this.#budget = hooks.budget ?? (maxCostUsd === undefined ? undefined : new Budget(maxCostUsd));
  }

  get hints(): Hints {
    return this.settings.hints ?? hintsFor();
  }

  /** A suite has a journal of its own where the proxy outlives it, as `respool serve` does. */
  suiteJournal(suite: string | undefined): Journal | undefined {
    return suite === undefined || this.hooks.summarizes ? undefined : this.suite(suite).journal;
  }

  /** Where the runs of a suite, or those of none, are counted. */
  accountOf(suite?: string): Account {
    return {
      journal: this.suiteJournal(suite) ?? this.journal,
      budget: this.#budget,
      prices: this.settings.prices,
    };
  }

  /** The journal that is summed up after a suite, or after the runs of none. There may be no summary. */
  summaryOf(suite: string | undefined): Journal | undefined {
    return this.hooks.summarizes ? this.journal : this.suiteJournal(suite);
  }

  suite(id: string): Suite {
    const begin = () => new Suite(this.store, this.secrets, new Journal(this.journal), this.#titleSecrets);
    return getOrInsert<string, Suite>(this.#suites, id, begin);
  }

  log(line: string): void {
    this.hooks.log?.(this.secrets.text(line));
  }

  announce(event: TrafficEvent): void {
    this.traffic.add(event);
    for (const listener of this.listeners) listener(event);
  }

  /** Opens a run, which requests that name only its session will join. */
  open(options: RunOptions = {}): Run {
    const run = this.#openApart(options);
    this.#current.set(run.namedSession.name, run);
    return run;
  }

  #openApart(options: RunOptions): Run {
    const { settings, holdsChanges } = this;
    const chosen: RunOptions = filterEntries(options, (value) => value !== undefined);
    this.secrets.declare(options.secrets ?? []);
    const run = new Run(this, {
      ...runSettingsIn(settings),
      toolMode: settings.toolMode ?? options.mode ?? settings.mode,
      remedy: this.remedy && this.remedy + ownModeAdvice(options),
      holdsChanges,
      ...chosen,
      liveFrom: this.#liveFromOf(options),
    });
    this.#claim(run);
    if (this.#open.size >= MAX_OPEN_RUNS) this.#evictOne();
    this.#open.set(run.id, run);
    return run;
  }

  /** A test that is switched off has nothing to fork, so the command's `liveFrom` passes it by. */
  #liveFromOf({ liveFrom: own, mode = this.settings.mode }: RunOptions): number | undefined {
    const liveFrom = own ?? (isOff(mode) ? undefined : this.settings.liveFrom);
    if (!this.hooks.compareFork) return undefined;
    checkMayFork(liveFrom, mode);
    return liveFrom;
  }

  #claim(run: Run): void {
    const { claim } = run.options;
    // One caller's runs nest. Without a tag, a second claim is another test whose requests cannot be told apart.
    const holder = claim === true && this.#claimant();
    if (holder) {
      const message =
        `The run of session ${quoted(holder.session.name)} has claimed this proxy's requests and is still open. ` +
        "Run such tests one at a time, or give each worker a proxy and a backend of its own. If that test has crashed, restart the proxy.";
      throw new RespoolError("claimed", printable(message), 409);
    }
    if (claim) this.#claimants.add(run);
  }

  #claimant(tag?: string): Run | undefined {
    const holding = (claim: string | true): Run | undefined =>
      [...this.#claimants].findLast(({ options }) => options.claim === claim);
    return (tag ? holding(tag) : undefined) ?? holding(true);
  }

  /** A client that never finishes its runs must not fill the memory. */
  #evictOne(): void {
    for (const run of this.#open.values()) {
      if (!run.work.isIdle) continue;
      void this.finish(run, {});
      this.#finished.set(run.id, { session: run.session.name, wasEvicted: true });
      return;
    }
  }

  #use(run: Run): Run {
    this.#open.delete(run.id);
    this.#open.set(run.id, run);
    return run;
  }

  /** The run for a request that names neither a run nor a session. */
  runOfCaller(tag: string | undefined): Run {
    const holder = this.#claimant(tag);
    return holder ? this.#use(holder) : this.runOf();
  }

  /** The session's latest open run. The first request opens one when there is none. */
  runOf(session = this.settings.session): Run {
    let run = this.#current.get(session) ?? this.#current.get(this.store.session(session).name);
    if (!run) {
      run = this.open({ session, origin: this.hooks.origin });
      this.#implicit.add(run);
    }
    return this.#use(run);
  }

  /**
   * The run of an evaluation that no test's run surrounds. It starts at the first takes, whatever the proxy has served
   * before. A proxy that makes one pass for a command or a script has such a run already, which also judges the session.
   */
  runOfEvaluation(evaluation: string, named: string | undefined): Run {
    const holder = named === undefined ? this.#claimant() : undefined;
    if (holder) return this.#use(holder);
    const session = named ?? this.settings.session;
    if (this.hooks.origin !== undefined && this.settings.repeat !== "cycle") return this.runOf(session);
    const key = `${evaluation} ${session}`;
    const run = getOrInsert(this.#ofEvaluations, key, () => this.#openApart({ session, pool: true }));
    this.#implicit.add(run);
    return this.#use(run);
  }

  /** Finds the run that a request would join, but neither opens one nor minds that it has finished. */
  findRun({ runId, session, tag }: { runId?: string; session?: string; tag?: string }): Run | undefined {
    if (runId) return this.#open.get(runId);
    const holder = session === undefined ? this.#claimant(tag) : undefined;
    return holder ?? this.#current.get(this.store.session(session ?? this.settings.session).name);
  }

  /** Whether a run is open that somebody opened on purpose, such as a test's. */
  get hasOpenedRuns(): boolean {
    return this.#open.size > this.#implicit.size;
  }

  runWithId(id: string): Run {
    const run = this.#open.get(id);
    if (run) return this.#use(run);
    const { session, wasEvicted } = this.#finished.get(id) ?? {};
    if (session === undefined) {
      throw new RespoolError("unknown_run", "No run has this id. Open one with POST /_respool/runs.", 404);
    }
    const message = printable(
      `A request came for session ${JSON.stringify(session)} after its run had finished. ` +
        (wasEvicted
          ? `It was the longest idle of ${MAX_OPEN_RUNS} open runs, which is the limit. Finish each run when its test ends.`
          : "Await every call before the test ends, and do not share a queue, a capped connection pool or a socket between tests."),
    );
    const problem = { code: "run_finished", session, message };
    this.journal.failed(problem);
    this.announce({ session, outcome: "miss", label: "late request", problem });
    throw new RespoolError(problem.code, message);
  }

  finish(run: Run, options: FinishOptions): Promise<RunReport> {
    this.#open.delete(run.id);
    this.#implicit.delete(run);
    for (const [key, other] of this.#ofEvaluations) if (other === run) this.#ofEvaluations.delete(key);
    for (const listener of this.finishListeners) listener(run);
    this.#claimants.delete(run);
    this.#finished.set(run.id, { session: run.session.name });
    const { name } = run.namedSession;
    if (this.#current.get(name) === run) this.#current.delete(name);
    const { compareFork } = this.hooks;
    return run.fork && compareFork
      ? this.#finishFork(run, run.fork, options, compareFork)
      : finishRun(run, options);
  }

  async #finishFork(run: Run, fork: Fork, options: FinishOptions, compare: ForkComparer): Promise<RunReport> {
    const { finishFork } = await import("./fork/finish.js");
    const report = await finishFork(run, fork, options, compare);
    const summary = this.summaryOf(run.options.suite);
    if (report.fork && summary) summary.forks.push(report.fork);
    else if (report.fork) this.log(report.fork);
    return report;
  }

  /** Makes the end of every open run quick, at the cost of replies that are still arriving. */
  hurry(): void {
    for (const run of this.#open.values()) run.work.hurry();
  }

  /** Ends the runs that requests opened with `options`, and any other that is still open as failed. */
  finishAll(options: FinishOptions): Promise<RunReport[]> {
    const { failOnUnused, mode, liveFrom } = this.settings;
    // An app that made no call at all used nothing. That run is strict, so that it marks nothing.
    if (failOnUnused && !liveFrom && !ignoresRecordings(mode) && this.#open.size + this.#finished.size === 0)
      return Promise.all([this.finish(this.open({ mode: "strict", toolMode: "strict" }), options)]);
    return Promise.all(
      [...this.#open.values()].map((run) => {
        const reportsOnSession = this.#implicit.has(run) && run.hasTraffic;
        return this.finish(run, reportsOnSession ? options : {});
      }),
    );
  }
}
