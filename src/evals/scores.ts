import type { EvaluationRow } from "./rows/schema.js";

/** Python requires a number, so it is 0. Nothing here counts it. */
export const withInvalidScore = (row: EvaluationRow, reason: string): EvaluationRow => ({
  ...row,
  evaluation_result: { score: 0, is_score_valid: false, reason, error: reason },
});

export const validScore = ({ evaluation_result: result }: EvaluationRow): number | undefined =>
  result && result.is_score_valid !== false ? result.score : undefined;
