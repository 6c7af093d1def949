// The evaluation that bench/evals.ts measures: rollouts, prices, scores, statistics, the gate and the files.
import { runEvaluation } from "../../dist/evals/index.js";

const inputRows = Array.from({ length: Number(process.argv[2]) }, (_, index) => ({
  messages: [{ role: "user", content: `Question ${index}. ${"Some context for it. ".repeat(20)}` }],
  input_metadata: { cluster_id: `conversation ${index >> 2}` },
}));
const completionParams = ["gpt-4.1", "gpt-4.1-mini", "gpt-4.1-nano"].map((model) => ({ model }));
const isEven = (row) => ({
  ...row,
  evaluation_result: { score: Number(/[02468]/.test(row.messages.at(-1).content)) },
});

await runEvaluation({ inputRows, completionParams, baseline: true }, isEven, { log() {} });
