export { type Config, defineConfig } from "./config/schema.js";
export type { KeyRequest, Sanitizable, SanitizableTool, ToolRules } from "./matching/rules.js";
export { type ProxyOptions, type ProxySummary, type RunningProxy, startProxy } from "./proxy/start-proxy.js";
export { replayTool } from "./tools/replay-tool.js";
export { type LoadOptions, loadSession } from "./transcript/load.js";
export type { Conversation, Item, Part, Session, ToolCall, Turn, Usage } from "./transcript/model.js";
