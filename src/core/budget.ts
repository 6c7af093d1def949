// The one mechanism behind `maxCostUsd`, for a proxy, for `compare` and for an evaluation.

import { formatUsd } from "./dollars.js";
import { RespoolError } from "./errors.js";
import { asNumber, asObject, type Json } from "./json/values.js";
import { costOf, type Prices } from "./prices.js";
import { NO_USAGE } from "./turn.js";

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
  /** The reply's name for the model. An alias or a deployment may have a price only under that name. */
  model?: string;
  /** An earlier run paid for it. */
  isReplay?: boolean;
}

/** Ends a call's hold on the budget. A call with no bill, such as one that the provider refused, was free. */
export type Settle = (bill?: Bill) => void;

interface Claim {
  call: PlannedCall;
  /** The likely size of its input, and the most that it could be. */
  inputTokens: { likely: number; most: number };
  /** The most that the call is expected to cost. It is absent while the model has no price. */
  ceilingUsd?: number;
}

const CHARACTERS_PER_TOKEN = 4;
/** What a reply that was cut is taken to have cost. */
const LONG_ANSWER_TOKENS = 4096;
/** What is set aside for a call that sets no limit. Earlier short answers say nothing about the next one's length. */
const UNLIMITED_ANSWER_TOKENS = 32_768;
/** Digits, code and Chinese take far more tokens than English prose of the same size. */
const LEAST_BYTES_PER_TOKEN = 2;
/** What is set aside for input that a request holds as media or only points to, such as an image, a file or a history. */
const UNSEEN_INPUT_TOKENS = 32_768;
const UNSEEN_INPUT =
  /;base64,|"(data|\w*url|file_?id|file_?uri|previous_\w+_id|conversation|cached_?content)":["{]/i;
/** An image or a sound costs far fewer tokens than its length suggests. */
const MEDIA = /(?<=;base64,|"data":")[\w+/=-]+/g;
const RAISE = "Raise it (maxCostUsd, --max-cost-usd or RESPOOL_MAX_COST_USD)";

function claimFor(call: PlannedCall): Claim {
  const text = JSON.stringify(call.body ?? "").replace(MEDIA, "");
  const unseen = UNSEEN_INPUT.test(text) ? UNSEEN_INPUT_TOKENS : 0;
  const most = Buffer.byteLength(text) / LEAST_BYTES_PER_TOKEN + unseen;
  return { call, inputTokens: { likely: text.length / CHARACTERS_PER_TOKEN, most } };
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
  /** The model that answered, by the name that was asked for. */
  readonly #answeredBy = new Map<string, string>();
  readonly #inFlight = new Set<Claim>();
  #waiting: { claim: Claim; start(settle: Settle): void; refuse(error: RespoolError): void }[] = [];

  /** The calls of this budget also count toward the one that it lies `within`. */
  constructor(
    readonly maxCostUsd: number,
    readonly within?: Budget,
  ) {}

  /** Resolves when the call may start, and rejects when it may not. */
  async admit(call: PlannedCall): Promise<Settle> {
    const settle = await new Promise<Settle>((start, refuse) => {
      this.#waiting.push({ claim: claimFor(call), start, refuse });
      this.#advance();
    });
    const settleOuter = await this.within?.admit(call).catch((error: unknown) => {
      settle();
      throw error;
    });
    return (bill) => {
      settleOuter?.(bill);
      settle(bill);
    };
  }

  /** A sentence with the total, once that has reached the limit. */
  overspent(): string[] {
    return this.#spentUsd > 0 && this.#spentUsd >= this.maxCostUsd
      ? [
          `Live calls cost ${formatUsd(this.#spentUsd)} in all, and maxCostUsd is ${formatUsd(this.maxCostUsd)}.`,
        ]
      : (this.within?.overspent() ?? []);
  }

  /** What a call costs with so many tokens. */
  #guess(
    { model: askedModel, upstream, prices }: PlannedCall,
    input: number,
    output: number,
  ): number | undefined {
    const [inputTokens, outputTokens] = [Math.ceil(input), Math.ceil(output)];
    const totalTokens = inputTokens + outputTokens;
    const usage = { ...NO_USAGE, inputTokens, outputTokens, totalTokens };
    return costOf({ model: this.#answeredBy.get(askedModel), askedModel, upstream, usage }, prices)?.totalUsd;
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

  #whyRefused({ call, inputTokens }: Claim): string | undefined {
    const limit = formatUsd(this.maxCostUsd);
    if (this.#unpricedModel)
      return `maxCostUsd cannot be kept, because the cost of a call to ${this.#unpricedModel} is unknown, so no more calls were made. Add the model to prices in the config.`;
    if (this.#spentUsd >= this.maxCostUsd)
      return `Live calls have reached the maxCostUsd of ${limit}, so no more were made. ${RAISE} to go on.`;
    if (!call.mayReplay && (this.#guess(call, inputTokens.likely, 0) ?? 0) > this.maxCostUsd)
      return `A call to ${call.model} was not made, because its input alone would cost more than the maxCostUsd of ${limit}. ${RAISE}.`;
    return undefined;
  }

  #setAside(claim: Claim): number {
    const { call, inputTokens } = claim;
    const dearestUsd = this.#dearest.get(call.model);
    // A model's first call goes alone, because only its reply shows what such calls cost.
    if (dearestUsd === undefined) return Number.POSITIVE_INFINITY;
    const answers = asNumber(asObject(call.body)?.n) ?? 1;
    const outputTokens = answers * (call.maxOutputTokens ?? UNLIMITED_ANSWER_TOKENS);
    claim.ceilingUsd ??= this.#guess(call, inputTokens.most, outputTokens);
    return Math.max(claim.ceilingUsd ?? Number.POSITIVE_INFINITY, dearestUsd);
  }

  #hasRoomFor(claim: Claim): boolean {
    if (this.#inFlight.size === 0) return true;
    const committedUsd = [...this.#inFlight, claim].reduce(
      (sum, each) => sum + this.#setAside(each),
      this.#spentUsd,
    );
    return committedUsd <= this.maxCostUsd;
  }

  #settle(claim: Claim, bill: Bill | undefined): void {
    if (!this.#inFlight.delete(claim)) return;
    if (bill) this.#charge(claim, bill);
    this.#advance();
  }

  #charge({ call, inputTokens }: Claim, { costUsd, outputLength, isReplay, model: answeredBy }: Bill): void {
    const { model } = call;
    if (answeredBy) this.#answeredBy.set(model, answeredBy);
    const outputTokens =
      outputLength === undefined ? LONG_ANSWER_TOKENS : outputLength / CHARACTERS_PER_TOKEN;
    const usd = costUsd ?? this.#guess(call, inputTokens.likely, outputTokens);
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
