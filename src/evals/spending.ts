import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { announcedRun } from "../client/current-run.js";
import { processWide, withRunScope, withScope } from "../client/scope.js";
import { configFromEnvironment } from "../config/environment.js";
import type { Config } from "../config/schema.js";
import { Budget, sharedBudget } from "../core/budget.js";
import { getOrInsert } from "../core/collections.js";
import type { Cost, Prices } from "../core/prices.js";
import type { Usage } from "../core/turn.js";
import type { EvaluationMark } from "../runs/evaluation-account.js";

/** A call that was paid for, now or when it was recorded, whatever came of it. */
export interface PaidCall {
  usage?: Usage;
  cost?: Cost;
}

/** How an evaluation prices its calls, and what they may cost. */
export interface Spending {
  prices: Prices;
  budget?: Budget;
}

/** A proxy keeps the budget of the whole suite. Where there is none, the suite's evaluations keep it together. */
export function spendingFor(own: Pick<Config, "prices" | "maxCostUsd">, config: Config): Spending {
  const prices = { ...config.prices, ...own.prices };
  const suites = announcedRun()
    ? undefined
    : sharedBudget(configFromEnvironment(process.env).maxCostUsd ?? config.maxCostUsd);
  return { prices, budget: own.maxCostUsd === undefined ? suites : new Budget(own.maxCostUsd, suites) };
}

/** What the calls made for one sample share with the rest of their evaluation. */
export interface SharedByCalls {
  spending: Spending;
  signal?: AbortSignal;
  /** What `sharedInEvaluation` has made, by its key. */
  shared: Map<string, unknown>;
  /** Whose answer is being scored, and in which run number. */
  sample: { entrant: string; run: number };
  /** Collects the calls of this one rollout or judgment. */
  paid: Set<PaidCall>;
}

const evaluations = processWide("evaluations", () => new AsyncLocalStorage<SharedByCalls>());

/** Marks the calls of `fn` as an evaluation's own, so that they are not later taken for captured traffic. */
export const withTag = <T>(tag: string, fn: () => T): T => withScope({ tag, tagsLoopback: true }, fn);

/** Marks the requests of `fn` as one evaluation's, for whichever proxy they reach. */
export function asOneEvaluation<T>({ maxCostUsd, prices }: Omit<EvaluationMark, "id">, fn: () => T): T {
  const mark: EvaluationMark = { id: randomUUID(), maxCostUsd, prices };
  return withRunScope({ evaluation: encodeURIComponent(JSON.stringify(mark)) }, fn);
}

export const currentEvaluation = (): SharedByCalls | undefined => evaluations.getStore();
export const inEvaluation = <T>(evaluation: SharedByCalls, fn: () => T): T => evaluations.run(evaluation, fn);

/** Makes one value for all calls of the current evaluation. Outside an evaluation, each call gets its own. */
export const sharedInEvaluation = <T>(key: string, create: () => T): T =>
  getOrInsert(currentEvaluation()?.shared ?? new Map(), key, create);
