export { multiTurnAssistantToGroundTruth } from "../rows/ground-truth.js";
export { EvaluationRow, type EvaluationRowInput, type Message } from "../rows/schema.js";
export { ahaJudge } from "./aha-judge.js";
export { type DataLoader, DynamicDataLoader } from "./dataset.js";
export type { EvaluationOptions } from "./options.js";
export type { CompletionParams } from "./provider.js";
export { type RolloutProcessor, SingleTurnRolloutProcessor } from "./rollout.js";
export { readRows, writeRows } from "./row-files.js";
