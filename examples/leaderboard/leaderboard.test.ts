import { ahaJudge, CaptureDataLoader, multiTurnAssistantToGroundTruth } from "respool/evals";
import { evaluationTest } from "respool/vitest";

const models = ["fireworks_ai/accounts/example/models/careful", "fireworks_ai/accounts/example/models/hasty"];
// Puts the cheaper model in production, which the gate then catches.
if (process.env.SWAP_MODELS) models.reverse();

evaluationTest(
  "llm-judge",
  {
    dataLoaders: new CaptureDataLoader({ sessions: "leaderboard-traffic", metadata: { channel: "shop" } }),
    preprocessFn: multiTurnAssistantToGroundTruth,
    completionParams: [
      { label: "production", model: models[0] },
      { label: "challenger", model: models[1] },
    ],
    baseline: true,
    maxCostUsd: 1,
  },
  (row) => ahaJudge(row),
);
