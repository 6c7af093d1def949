// The one mechanism behind `maxCostUsd`, for a proxy, for `compare` and for an evaluation.

import { formatUsd } from "./dollars.js";
import { RespoolError } from "./errors.js";
import type { Json } from "./json/values.js";
import { costOf, type Prices } from "./prices.js";

/** A call to a model, as far as it is known before it is sent. */
export interface PlannedCall {
  model: string;
  upstream?: string;
  prices?: Prices;
  body: Json | object | undefined;
  /** The request's own limit. */
  maxOutputTokens?: number;
  /** A proxy further on may answer it for free. */
  mayReplay?: boolean;
}

/** How a call ended. */
export interface Bill {
  /** It is absent when the reply has no usage, or the model no price. */
  costUsd?: number;
  /** The length of the model's output, if the whole of it came. */
  outputLength?: number;
  /** An earlier run paid for it. */
  isReplay?: boolean;
}

/** Ends a call's hold on the budget. A call with no bill, such as one that the provider refused, was free. */
export type Settle = (bill?: Bill) => void;

interface Claim {
  call: PlannedCall;
  /** What the call costs with so many tokens of output, judging by the size of its request. */
  guess(outputTokens: number): number | undefined;
  /** What is set aside for it, unless its model has had a dearer call. */
  ceilingUsd: number;
}

const CHARACTERS_PER_TOKEN = 4;
/** What a reply that was cut is taken to have cost. */
const LONG_ANSWER_TOKENS = 4096;
/** What is set aside for a call that sets no limit. Earlier short answers say nothing about the next one's length. */
const UNLIMITED_ANSWER_TOKENS = 32_768;
/** An image or a sound costs far fewer tokens than its length suggests. */
const MEDIA = /(?<=;base64,|"data":")[\w+/=-]+/g;
const RAISE = "Raise it (maxCostUsd, --max-cost-usd or RESPOOL_MAX_COST_USD)";

function claimFor(call: PlannedCall): Claim {
  const { model, upstream, prices, body, maxOutputTokens = UNLIMITED_ANSWER_TOKENS } = call;
  const inputTokens = Math.ceil(JSON.stringify(body ?? "").replace(MEDIA, "").length / CHARACTERS_PER_TOKEN);
  const guess = (outputTokens: number): number | undefined => {
    const totalTokens = inputTokens + outputTokens;
    const usage = { inputTokens, outputTokens, totalTokens, cachedTokens: 0, reasoningTokens: 0 };
    return costOf({ model, upstream, usage }, prices)?.totalUsd;
  };
  return { call, guess, ceilingUsd: guess(maxOutputTokens) ?? 0 };
}

/**
 * Lets calls start together only while the budget covers them all. The others wait, and are refused once it is spent.
 * A call's cost is known only afterwards, so the last one may take the total past the limit.
 */
export class Budget {
  #spentUsd = 0;
  #unpricedModel: string | undefined;
  /** The dearest call so far, by model. */
  readonly #dearest = new Map<string, number>();
  readonly #inFlight = new Set<Claim>();
  #waiting: { claim: Claim; start(settle: Settle): void; refuse(error: RespoolError): void }[] = [];

  constructor(readonly maxCostUsd: number) {}

  /** Resolves when the call may start, and rejects when it may not. */
  admit(call: PlannedCall): Promise<Settle> {
    return new Promise((start, refuse) => {
      this.#waiting.push({ claim: claimFor(call), start, refuse });
      this.#advance();
    });
  }

  /** A sentence with the total, once that has reached the limit. */
  overspent(): string[] {
    return this.#spentUsd > 0 && this.#spentUsd >= this.maxCostUsd
      ? [
          `Live calls cost ${formatUsd(this.#spentUsd)} in all, and maxCostUsd is ${formatUsd(this.maxCostUsd)}.`,
        ]
      : [];
  }

  /** Calls start in the order of their arrival, so that a dear one does not wait for ever. */
  #advance(): void {
    for (let next = this.#waiting[0]; next; next = this.#waiting[0]) {
      const { claim, start, refuse } = next;
      const reason = this.#whyRefused(claim);
      if (!reason && !this.#hasRoomFor(claim)) return;
      this.#waiting.shift();
      if (reason) refuse(new RespoolError("over_budget", reason));
      else {
        this.#inFlight.add(claim);
        start((bill) => this.#settle(claim, bill));
      }
    }
  }

  #whyRefused({ call, guess }: Claim): string | undefined {
    const limit = formatUsd(this.maxCostUsd);
    if (this.#unpricedModel)
      return `maxCostUsd cannot be kept, because the cost of a call to ${this.#unpricedModel} is unknown, so no more calls were made. Add the model to prices in the config.`;
    if (this.#spentUsd >= this.maxCostUsd)
      return `Live calls have reached the maxCostUsd of ${limit}, so no more were made. ${RAISE} to go on.`;
    if (!call.mayReplay && (guess(0) ?? 0) > this.maxCostUsd)
      return `A call to ${call.model} was not made, because its input alone would cost more than the maxCostUsd of ${limit}. ${RAISE}.`;
    return undefined;
  }

  #hasRoomFor(claim: Claim): boolean {
    if (this.#inFlight.size === 0) return true;
    // A model's first call goes alone, because only its reply shows what such calls cost.
    const setAside = ({ call, ceilingUsd }: Claim): number =>
      Math.max(ceilingUsd, this.#dearest.get(call.model) ?? Number.POSITIVE_INFINITY);
    const committedUsd = [...this.#inFlight, claim].reduce(
      (sum, each) => sum + setAside(each),
      this.#spentUsd,
    );
    return committedUsd <= this.maxCostUsd;
  }

  #settle(claim: Claim, bill: Bill | undefined): void {
    if (!this.#inFlight.delete(claim)) return;
    if (bill) this.#charge(claim, bill);
    this.#advance();
  }

  #charge({ call: { model }, guess }: Claim, { costUsd, outputLength, isReplay }: Bill): void {
    const outputTokens =
      outputLength === undefined ? LONG_ANSWER_TOKENS : outputLength / CHARACTERS_PER_TOKEN;
    const usd = costUsd ?? guess(Math.ceil(outputTokens));
    if (usd !== undefined) this.#dearest.set(model, Math.max(usd, this.#dearest.get(model) ?? 0));
    if (isReplay) return;
    if (usd === undefined) this.#unpricedModel ??= model;
    else this.#spentUsd += usd;
  }
}

const shared = new Map<number, Budget>();

/** One budget for all in this process that have the same limit, such as the proxies of a Vitest workspace. */
export function sharedBudget(maxCostUsd: number | undefined): Budget | undefined {
  if (maxCostUsd === undefined) return undefined;
  if (!shared.has(maxCostUsd)) shared.set(maxCostUsd, new Budget(maxCostUsd));
  return shared.get(maxCostUsd);
}
