export { openaiAgentsHarness } from "./harness.js";
export { type OpenAiAgentsJudgeHarnessConfig, openaiAgentsJudgeHarness } from "./judge.js";
export type {
  OpenAiAgentsCreateAgentArgs,
  OpenAiAgentsHarnessOptions,
  OpenAiAgentsHarnessResultArgs,
  OpenAiAgentsHarnessRunArgs,
  OpenAiAgentsRunOptions,
  OpenAiAgentsRuntimeContext,
  OpenAiAgentsToolContext,
  OpenAiAgentsToolReplayConfig,
  OpenAiAgentsToolReplayPolicies,
} from "./options.js";
