import {
  ahaJudge,
  DynamicDataLoader,
  multiTurnAssistantToGroundTruth,
  OpenAIResponsesAdapter,
  SingleTurnRolloutProcessor,
} from "respool/evals";
import { evaluationTest } from "respool/vitest";

const capturedResponses = () =>
  new OpenAIResponsesAdapter().getEvaluationRows({ responseIds: ["resp_123", "resp_456", "resp_789"] });

evaluationTest(
  "llm-judge",
  {
    completionParams: [
      { model: "fireworks_ai/accounts/example/models/careful" },
      { model: "fireworks_ai/accounts/example/models/hasty" },
    ],
    dataLoaders: new DynamicDataLoader({ generators: [capturedResponses] }),
    rolloutProcessor: new SingleTurnRolloutProcessor(),
    preprocessFn: multiTurnAssistantToGroundTruth,
    maxConcurrentEvaluations: 2,
  },
  (row) => ahaJudge(row),
);
