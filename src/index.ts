export { replayTool } from "./client/replay-tool.js";
export { type StubOptions, type StubReply, stub } from "./client/stub.js";
export { type SessionOptions, withSession } from "./client/with-session.js";
export { type Config, defineConfig } from "./config/schema.js";
export type { Conversation, Item, Part, Session, ToolCall, Turn, Usage } from "./core/turn.js";
export type { KeyRequest, Sanitizable, SanitizableTool, ToolRules } from "./matching/rules.js";
export { type ProxyOptions, type ProxySummary, type RunningProxy, startProxy } from "./server/start-proxy.js";
export { type LoadOptions, loadSession } from "./transcript/session.js";
