import * as z from "zod";
import { Budget } from "../core/budget.js";
import { RespoolError } from "../core/errors.js";
import { EVALUATION_HEADER } from "../core/evaluation-header.js";
import type { RequestHeaders } from "../core/http/request.js";
import { pricesSchema } from "../core/prices.js";
import type { Account } from "./report/meter.js";

/** What the header holds, as URL-encoded JSON. */
const markSchema = z.object({
  /** It is new each time that an evaluation starts. */
  id: z.string(),
  maxCostUsd: z.number().positive().optional(),
  prices: pricesSchema.optional(),
});
export type EvaluationMark = z.infer<typeof markSchema>;

function readMark(header: string): EvaluationMark {
  try {
    return markSchema.parse(JSON.parse(decodeURIComponent(header)));
  } catch {
    throw new RespoolError(
      "bad_config",
      `Only an evaluation sends the header ${EVALUATION_HEADER}. Remove it.`,
    );
  }
}

/** The evaluations that have used one run. Each is known by the header that it sends. */
export class EvaluationAccounts {
  readonly #byHeader = new Map<unknown, Account>();

  constructor(private readonly ofRun: Account) {}

  get isEmpty(): boolean {
    return this.#byHeader.size === 0;
  }

  /** Gives an evaluation the run's account with its own limit and prices. The proxy also sees the calls of the user's own clients. */
  add(header: string): void {
    if (this.#byHeader.has(header)) return;
    const { ofRun } = this;
    const { maxCostUsd, prices } = readMark(header);
    const budget = maxCostUsd === undefined ? ofRun.budget : new Budget(maxCostUsd, ofRun.budget);
    this.#byHeader.set(header, { ...ofRun, budget, prices: { ...ofRun.prices, ...prices } });
  }

  /** Who pays for a request with these headers. */
  accountFor(headers: RequestHeaders): Account {
    return this.#byHeader.get(headers[EVALUATION_HEADER]) ?? this.ofRun;
  }
}
