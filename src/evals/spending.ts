import { AsyncLocalStorage } from "node:async_hooks";
import { processWide, withScope } from "../client/scope.js";
import { formatUsd } from "../core/dollars.js";
import { RespoolError } from "../core/errors.js";
import type { Cost, Prices } from "../core/prices.js";
import type { Usage } from "../core/turn.js";

/** A call that was paid for, now or when it was recorded, whatever came of it. */
export interface PaidCall {
  usage?: Usage;
  cost?: Cost;
}

/** What an evaluation's live calls have cost, and whether it may make more. */
export class Spending {
  #spentUsd = 0;
  #unpricedModel: string | undefined;

  constructor(
    readonly prices: Prices,
    private readonly maxCostUsd?: number,
  ) {}

  addLiveCall(model: string, cost: Cost | undefined): void {
    if (cost) this.#spentUsd += cost.totalUsd;
    else this.#unpricedModel ??= model;
  }

  /** Ask once all calls have ended, since those under way at the limit still add to it. */
  overspent(): string[] {
    return this.maxCostUsd !== undefined && this.#spentUsd >= this.maxCostUsd
      ? [
          `Live calls cost ${formatUsd(this.#spentUsd)} in all, and maxCostUsd is ${formatUsd(this.maxCostUsd)}.`,
        ]
      : [];
  }

  /** Throws when no further call may start. */
  check(): void {
    if (this.maxCostUsd === undefined) return;
    if (this.#unpricedModel)
      throw new RespoolError(
        "over_budget",
        `maxCostUsd cannot be kept, because the cost of a call to ${this.#unpricedModel} is unknown. Add the model to prices, and check that its replies have usage.`,
      );
    if (this.#spentUsd >= this.maxCostUsd)
      throw new RespoolError(
        "over_budget",
        `Live calls have reached the maxCostUsd of ${formatUsd(this.maxCostUsd)}, so no more were made. Raise it, or run again: what was recorded replays for free.`,
      );
  }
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
