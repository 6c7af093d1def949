export { openaiAgentsHarness } from "./harness.js";
export { type OpenAiAgentsJudgeHarnessConfig, openaiAgentsJudgeHarness } from "./judge.js";
export type {
  OpenAiAgentsCreateAgentArgs,
  OpenAiAgentsHarnessOptions,
  OpenAiAgentsHarnessResultArgs,
  OpenAiAgentsHarnessRunArgs,
  OpenAiAgentsReplayMode,
  OpenAiAgentsRunner,
  OpenAiAgentsRunOptions,
  OpenAiAgentsRuntime,
  OpenAiAgentsRuntimeContext,
  OpenAiAgentsTool,
  OpenAiAgentsToolContext,
  OpenAiAgentsToolRecording,
  OpenAiAgentsToolReplayConfig,
  OpenAiAgentsToolReplayPolicies,
  OpenAiAgentsToolReplayPolicy,
} from "./options.js";
