// What an MCP server must have said, worked out from what its client told the model.

import { asObject, asString, type Json, type JsonObject } from "../../core/json/values.js";
import type { Remote, ToolResult } from "../../core/recording.js";
import { isHandoff } from "../items/facts.js";
import { METHOD_NOT_FOUND, PROBE } from "./messages.js";

const BLOCK_TYPES = ["text", "image", "audio", "resource", "resource_link"];

const isBlock = (value: Json | undefined): boolean => {
  const { type, text, data, uri, resource } = asObject(value) ?? {};
  return BLOCK_TYPES.includes(String(type)) && (text ?? data ?? uri ?? resource) !== undefined;
};
const isContent = (value: Json | undefined): value is Json[] =>
  Array.isArray(value) && value.length > 0 && value.every(isBlock);

/** A client tells the model the whole result, its blocks, its only block, or just the text, which is `text` here. */
export function asCallResult({ output = null, error }: ToolResult, text: string | undefined): ToolResult {
  if (isContent(asObject(output)?.content)) return { output };
  const blocks = isBlock(output) ? [output] : output;
  const content = isContent(blocks)
    ? blocks
    : [{ type: "text", text: text ?? asString(output) ?? JSON.stringify(output) }];
  return { output: { content, ...(error && { isError: true }) } };
}

/** Some clients put the server before a tool's name, as in `mcp__maps__route`. Otherwise any tool may be the server's. */
function toolsOf(server: string, offered: JsonObject[]): JsonObject[] {
  return offered.flatMap(({ name, description, parameters }) => {
    const [, owner = server, own = String(name)] = /^mcp__?(.+?)__(.+)$/.exec(String(name)) ?? [];
    const isOurs = owner.replaceAll("-", "_") === server.replaceAll("-", "_") && !isHandoff(own);
    return isOurs
      ? { name: own, description: description ?? undefined, inputSchema: parameters ?? { type: "object" } }
      : [];
  });
}

/** Answers what a client asks before it calls a tool. `offered` are the functions that the model was offered. */
export function setUpResult(
  { server, method, context }: Remote,
  offered: JsonObject[],
): ToolResult | undefined {
  switch (method) {
    case PROBE:
      return { error: { code: METHOD_NOT_FOUND, message: "Method not found" } };
    case "initialize": {
      const serverInfo = { name: server, version: "0" };
      return { output: { protocolVersion: context.protocol, capabilities: { tools: {} }, serverInfo } };
    }
    case "tools/list":
      return { output: { tools: toolsOf(server, offered) } };
    default:
      return undefined;
  }
}
