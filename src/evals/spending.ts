import { AsyncLocalStorage } from "node:async_hooks";
import { announcedRun } from "../client/current-run.js";
import { processWide, withScope } from "../client/scope.js";
import { configFromEnvironment } from "../config/environment.js";
import type { Config } from "../config/schema.js";
import { Budget, sharedBudget } from "../core/budget.js";
import type { Cost, Prices } from "../core/prices.js";
import type { Usage } from "../core/turn.js";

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
  if (own.maxCostUsd !== undefined) return { prices, budget: new Budget(own.maxCostUsd) };
  if (announcedRun()) return { prices };
  return { prices, budget: sharedBudget(configFromEnvironment(process.env).maxCostUsd ?? config.maxCostUsd) };
}

/** What the calls made for one sample share with the rest of their evaluation. */
export interface SharedByCalls {
  spending: Spending;
  signal?: AbortSignal;
  /** The judge's verdicts in this run number, by request. */
  verdicts: Map<string, { verdict: Promise<unknown>; paid: Set<PaidCall> }>;
  /** Collects the calls of this one rollout or judgment. */
  paid: Set<PaidCall>;
}

const evaluations = processWide("evaluations", () => new AsyncLocalStorage<SharedByCalls>());

/** Marks the calls of `fn` as an evaluation's own, so that they are not later taken for captured traffic. */
export const withTag = <T>(tag: string, fn: () => T): T => withScope({ tag, tagsLoopback: true }, fn);

export const currentEvaluation = (): SharedByCalls | undefined => evaluations.getStore();
export const inEvaluation = <T>(evaluation: SharedByCalls, fn: () => T): T => evaluations.run(evaluation, fn);
