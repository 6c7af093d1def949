import { formatCost, formatSaved } from "../../core/dollars.js";
import { RespoolError } from "../../core/errors.js";
import type { Json } from "../../core/json/values.js";
import { plural } from "../../core/printable.js";
import type { Entry, Outcome } from "../../core/recording.js";
import type { Difference } from "../../matching/diff.js";
import { MemoryBudget, sizeOf } from "../memory-budget.js";
import { type Diagnosis, MissGroups } from "./misses.js";

export interface MissDetail {
  /** What counted of the request, as the key saw it. */
  received?: Json;
  /** Mode `accept` would answer it. */
  acceptable?: boolean;
  nearest?: { file: string; recorded?: Json; differences: Difference[] };
}

export class Miss extends RespoolError {
  constructor(
    message: string,
    readonly detail?: MissDetail,
    readonly diagnosis?: Diagnosis,
  ) {
    super("miss", message);
  }
}

/** Something that fails the run, whatever the app made of it. */
export interface Problem extends MissDetail {
  /** `miss`, `damaged_file`, `write_failed`, `callback_failed` and so on. */
  code: string;
  session: string;
  message: string;
}

export interface Spending {
  tokens?: number;
  costUsd?: number;
}

/** What the original of a replayed call took. */
export interface Saved {
  durationMs: number;
  isAccepted?: boolean;
  /** Called when the counts are next read, since pricing a reply takes long. It never throws. */
  spending?(): Spending;
  /** The memory that it holds on to until then. */
  bytes?: number;
}

export const noCounts = () => ({
  replayed: 0,
  /** The replays whose answers an earlier run accepted. */
  replayedAccepted: 0,
  accepted: 0,
  recorded: 0,
  derived: 0,
  stubbed: 0,
  passed: 0,
  missed: 0,
  failed: 0,
  faulted: 0,
  /** The calls in `passed` that the mode `capture` could not store. */
  uncaptured: 0,
  tokensSaved: 0,
  msSaved: 0,
  usdSaved: 0,
  /** The replays whose tokens have no price, and so are not in `usdSaved`. */
  unpriced: 0,
  tokensSpent: 0,
  usdSpent: 0,
  /** The live calls to models that have no price, and so are not in `usdSpent`. */
  unpricedLive: 0,
});

export type Counts = ReturnType<typeof noCounts>;

export const exchangeCount = (counts: Counts): number =>
  counts.replayed +
  counts.accepted +
  counts.recorded +
  counts.derived +
  counts.stubbed +
  counts.passed +
  counts.missed +
  counts.failed +
  counts.faulted;

const MAX_KEPT_PROBLEMS = 100;
const MAX_UNCOUNTED_BYTES = 8 * 1024 * 1024;
const MAX_DETAIL_SIZE = 16 * 1024 * 1024;

/** A miss holds two whole requests. Older ones keep only their message, wherever they are listed. */
const details = new MemoryBudget<Problem>(MAX_DETAIL_SIZE, (problem) => {
  problem.received = problem.nearest = undefined;
});

/** What happened in one run, in one suite's, or in all of a proxy's. Its size is bounded however long that lasts. */
export class Journal {
  readonly problems: Problem[] = [];
  /** Unlike `problems`, these count every miss. A run's own journal leaves them to those above it. */
  misses = new MissGroups();
  /** What each run with `liveFrom` had to say of its fork, for the summary. */
  readonly forks: string[] = [];
  readonly #counts = noCounts();
  /** Replays whose spending is not in the counts yet. Only the proxy's journal keeps them. */
  readonly #uncounted: { saved: Saved; journal: Journal }[] = [];
  #uncountedBytes = 0;

  constructor(readonly parent?: Journal) {}

  /** The counts without the wait for pricing, so tokens and dollars may be behind. */
  get tally(): Counts {
    return this.#counts;
  }

  get counts(): Counts {
    this.countSpending();
    return this.#counts;
  }

  /** Adds to a count, here and in the journals above. */
  count(name: keyof Counts, amount = 1): void {
    this.#counts[name] += amount;
    this.parent?.count(name, amount);
  }

  served(outcome: Exclude<Outcome, "miss"> | "faulted", saved?: Saved): void {
    this.count(outcome);
    if (saved?.isAccepted && outcome !== "accepted") this.count("replayedAccepted");
    if (saved) this.count("msSaved", saved.durationMs);
    if (saved?.spending) this.#root.#countLater(saved, this);
  }

  get #root(): Journal {
    return this.parent ? this.parent.#root : this;
  }

  #countLater(saved: Saved, journal: Journal): void {
    this.#uncounted.push({ saved, journal });
    this.#uncountedBytes += saved.bytes ?? 0;
    if (this.#uncountedBytes < MAX_UNCOUNTED_BYTES) return;
    this.#uncountedBytes = 0;
    setImmediate(() => this.countSpending());
  }

  countSpending(): void {
    this.parent?.countSpending();
    this.#uncountedBytes = 0;
    for (const { saved, journal } of this.#uncounted.splice(0)) {
      const { tokens = 0, costUsd } = saved.spending?.() ?? {};
      journal.count("tokensSaved", tokens);
      journal.count("usdSaved", costUsd ?? 0);
      if (tokens && costUsd === undefined) journal.count("unpriced");
    }
  }

  paid({ tokens = 0, costUsd }: Spending): void {
    this.count("tokensSpent", tokens);
    this.count("usdSpent", costUsd ?? 0);
    if (costUsd === undefined) this.count("unpricedLive");
  }

  failed(problem: Problem, diagnosis?: Diagnosis): void {
    this.#counts[problem.code === "miss" ? "missed" : "failed"]++;
    if (this.problems.length < MAX_KEPT_PROBLEMS) this.problems.push(problem);
    if (diagnosis) this.parent?.misses.add(problem, diagnosis);
    if (this.parent) this.parent.failed(problem, diagnosis);
    else if (problem.received || problem.nearest) details.add(problem, sizeOf(problem));
  }
}

export interface RunReport {
  id: string;
  session: string;
  /** A sentence that names the session and its folder, for a runner to show with a failed test. */
  whereabouts: string;
  counts: Counts;
  /** The first hundred. */
  problems: Problem[];
  /** The files that the run replayed or wrote, in order. */
  used: string[];
  /** After a passing run: the session's other files. */
  obsolete: string[];
  /** Those of `obsolete` that were deleted. */
  pruned: string[];
  /** A message for each stub that is not used up. They become problems when the run ends. */
  unusedStubs: string[];
  /** With `liveFrom`: how the fork differs from the original, or why there is none. */
  fork?: string;
  /** With `capture`: every exchange, sanitized like a recording. */
  entries?: Entry[];
}

/** One line of live traffic. */
export interface TrafficEvent {
  session: string;
  outcome: Outcome | "faulted";
  /** `POST /v1/responses`, or `tool <name>`. */
  label: string;
  file?: string;
  /** Of a live API call. Absent when the app left before the upstream had answered. */
  status?: number;
  /** Why a call that was passed on has no recording, such as `answered 429`. */
  notStored?: string;
  /** The kind of fault that took a replay's place. */
  fault?: string;
  problem?: Problem;
  /** For a log: the problem's message, less the differences that the proxy has shown before. */
  brief?: string;
}

/** Such as `spent $0.02 and 1200 tokens`. It is empty when no live call asked a model. */
export function describeSpent({ tokensSpent, usdSpent, unpricedLive }: Counts): string[] {
  if (tokensSpent + unpricedLive === 0) return [];
  const dollars = formatCost({ costUsd: usdSpent || (unpricedLive ? undefined : 0), unpriced: unpricedLive });
  const spent = [dollars ?? [], plural(tokensSpent, "token")].flat().join(" and ");
  return [`spent ${spent}${unpricedLive ? ` (${plural(unpricedLive, "call")} had no price)` : ""}`];
}

function describeSaved(counts: Counts): string[] {
  if (counts.tokensSaved + counts.msSaved === 0) return [];
  const saved = [formatSaved(counts) ?? [], plural(counts.tokensSaved, "token")].flat();
  return [`saved ${saved.join(", ")} and ${(counts.msSaved / 1000).toFixed(1)} seconds`];
}

export function describeCounts(counts: Counts): string {
  const optional = (count: number, label: string): string[] => (count ? [`${count} ${label}`] : []);
  const tally = [
    `${counts.replayed} replayed${counts.replayedAccepted ? ` (${counts.replayedAccepted} accepted earlier)` : ""}`,
    ...optional(counts.accepted, "accepted"),
    ...optional(counts.derived, "derived"),
    ...optional(counts.stubbed, "stubbed"),
    `${counts.recorded} recorded`,
    ...optional(counts.passed - counts.uncaptured, "passed through"),
    ...optional(counts.uncaptured, "not captured"),
    `${counts.missed} missed`,
    ...optional(counts.failed, "failed"),
    ...optional(counts.faulted, "failed on purpose"),
  ];
  return [tally.join(", "), ...describeSpent(counts), ...describeSaved(counts)].join("; ");
}
