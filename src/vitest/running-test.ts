import { currentScope } from "../client/scope.js";
import type { KeySwap } from "../config/app-environment.js";
import { pathVariable } from "../config/path-address.js";
import { RespoolError } from "../core/errors.js";
import { callerVariables } from "../core/http/interception.js";

export function runningTest(caller: string): { proxy: string; runId: string; keys?: KeySwap[] } {
  const { proxy, runId, keys } = currentScope();
  if (proxy && runId) return { proxy, runId, keys };
  throw new RespoolError(
    "no_plugin",
    `${caller}() needs a test that runs under respool. Add respool() from "respool/vitest-plugin" to the plugins in vitest.config.ts.`,
  );
}

/** `process.env` with base URLs that lead to the running test's session, for a child process or a worker thread. */
export function childEnvironment(): NodeJS.ProcessEnv & { OPENAI_BASE_URL: string } {
  const { proxy, runId, keys } = runningTest("childEnvironment");
  const url = `${proxy}/r/${runId}/v1`;
  const ofProviders = Object.entries(process.env).flatMap(([name, value]) =>
    value?.startsWith(`${proxy}/u/`) ? [[name, `${proxy}/r/${runId}${value.slice(proxy.length)}`]] : [],
  );
  return {
    ...process.env,
    ...pathVariable(`${proxy}/r/${runId}`, process.env),
    ...Object.fromEntries(ofProviders),
    ...callerVariables(process.env, { runId }),
    RESPOOL_URL: `${proxy}/r/${runId}`,
    OPENAI_BASE_URL: url,
    OPENAI_API_BASE: url,
    ...(process.env.OPENAI_WEBSOCKET_BASE_URL && { OPENAI_WEBSOCKET_BASE_URL: url.replace(/^http/, "ws") }),
    ...Object.fromEntries(keys?.map(({ variable, real }) => [variable, real]) ?? []),
  };
}
