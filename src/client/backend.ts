import type { ToolBegin, ToolDecision, ToolEnd } from "../pipeline/tool-messages.js";
import { callProxy } from "./proxy.js";

/** Where a wrapped tool's executions are looked up and stored. */
export interface ToolBackend {
  begin(call: ToolBegin): Promise<ToolDecision>;
  end(end: ToolEnd): Promise<{ file?: string }>;
}

export const proxyBackend = (proxy: string): ToolBackend => ({
  begin: (call) => callProxy(proxy, "tools/begin", call),
  end: (end) => callProxy(proxy, "tools/end", end),
});
