import * as z from "zod";
import { Budget } from "../core/budget.js";
import { RespoolError } from "../core/errors.js";
import { EVALUATION_HEADER, type EvaluationMark } from "../core/evaluation-header.js";
import { pricesSchema } from "../core/prices.js";
import type { Account } from "./report/meter.js";

const markSchema = z.object({
  id: z.string(),
  maxCostUsd: z.number().positive().optional(),
  prices: pricesSchema.optional(),
});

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

/** The run's account with an evaluation's own limit and prices. The proxy also sees the calls of the user's own clients. */
export function evaluationAccount(ofRun: Account, header: string): Account {
  const { maxCostUsd, prices } = readMark(header);
  const budget = maxCostUsd === undefined ? ofRun.budget : new Budget(maxCostUsd, ofRun.budget);
  return { ...ofRun, budget, prices: { ...ofRun.prices, ...prices } };
}
