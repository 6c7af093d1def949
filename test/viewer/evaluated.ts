// Runs evaluations whose models and scores are scripted, with no provider.
import { runEvaluation } from "../../src/evals/index.ts";
import { asks } from "../support/evaluation.ts";

export const orders = (count) =>
  Array.from({ length: count }, (_, order) =>
    asks(`Order ${order} came ${order % 20} days late. Can I get a refund?`, {
      ground_truth: "Yes.",
      input_metadata: { row_id: `order-${order}` },
    }),
  );

const rolloutProcessor = {
  rollout: (row, { model }) => ({
    ...row,
    messages: [...row.messages, { role: "assistant", content: `${model} says yes.` }],
    execution_metadata: { duration_seconds: 1.2, cost_metrics: { total_cost_dollar: model.length / 1e4 } },
  }),
};

export const INVALID = { score: 0, is_score_valid: false, error: "The judge timed out." };

/** `scoreOf(model, order, run)` gives a score or a whole result. This gives the leaderboard, if the run came to one. */
export async function evaluateIn(root, { name = "refunds", models, rows = 12, scoreOf, ...options }) {
  let leaderboard = null;
  const completionParams = models.map((model) => (typeof model === "string" ? { model } : model));
  const evaluate = (row) => {
    const { row_id: id, completion_params: params } = row.input_metadata;
    const result = scoreOf(params.model, Number(/\d+/.exec(id)), Number(row.execution_metadata.run_id));
    return { ...row, evaluation_result: typeof result === "number" ? { score: result } : result };
  };
  const onResults = (results) => {
    leaderboard = results.leaderboard;
  };
  await runEvaluation({ inputRows: orders(rows), completionParams, rolloutProcessor, ...options }, evaluate, {
    root,
    name,
    onResults,
    log() {},
  }).catch(() => {});
  return leaderboard;
}
