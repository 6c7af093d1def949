import { currentScope, type KeySwap } from "../client/scope.js";
import { RespoolError } from "../core/errors.js";

export function runningTest(caller: string): { proxy: string; runId: string; keys?: KeySwap } {
  const { proxy, runId, keys } = currentScope();
  if (proxy && runId) return { proxy, runId, keys };
  throw new RespoolError(
    "no_plugin",
    `${caller}() needs a test that runs under respool. Add respool() from "respool/vitest-plugin" to the plugins in vitest.config.ts.`,
  );
}
