// An evaluation marks its requests, so that any proxy which they reach gives it a run and keeps its budget.

import type { Prices } from "./prices.js";

export const EVALUATION_HEADER = "x-respool-evaluation";

/** What the header holds, as URL-encoded JSON. */
export interface EvaluationMark {
  /** It is new each time that an evaluation starts. */
  id: string;
  maxCostUsd?: number;
  prices?: Prices;
}
