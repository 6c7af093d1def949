import { runningTest } from "./running-test.js";

/** `process.env` with base URLs that lead to the running test's session, for a child process or a worker thread. */
export function childEnvironment(): NodeJS.ProcessEnv & { OPENAI_BASE_URL: string } {
  const { proxy, runId, keys } = runningTest("childEnvironment");
  const url = `${proxy}/r/${runId}/v1`;
  return {
    ...process.env,
    OPENAI_BASE_URL: url,
    OPENAI_API_BASE: url,
    ...(process.env.OPENAI_WEBSOCKET_BASE_URL && { OPENAI_WEBSOCKET_BASE_URL: url.replace(/^http/, "ws") }),
    ...(keys && { OPENAI_API_KEY: keys.real }),
  };
}
