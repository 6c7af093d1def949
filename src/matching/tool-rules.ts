import { asObject, canonicalJson, type Json, ownField } from "../core/json/values.js";
import type { ToolResult } from "../core/recording.js";
import {
  callbackError,
  callKey,
  callUser,
  callVersion,
  type Rules,
  type SanitizableTool,
  type ToolRules,
} from "./rules.js";

// A tool's callbacks run where they were written: in the proxy for a config, in the app for `replayTool`.

export async function applyToolKey<Input, Context>(
  name: string,
  { key, version }: Pick<ToolRules<Input, never, Context>, "key" | "version">,
  args: Input,
  context: Context,
): Promise<{ key?: Json; version?: string }> {
  return {
    key: key && (await callKey(`${name} tool's key`, () => key(args, context))),
    version:
      typeof version === "function"
        ? await callVersion(`${name} tool's version`, () => version(args, context))
        : version,
  };
}

export type ToolContent = Partial<Pick<SanitizableTool, "input" | "output" | "error">> &
  Pick<ToolResult, "notifications">;

export async function applyToolSanitize(
  toolName: string,
  sanitize: (recording: SanitizableTool) => unknown,
  content: ToolContent,
): Promise<ToolContent> {
  const name = `${toolName} tool's sanitize`;
  const writtenAt = new Date().toISOString();
  const pass = async ({ input, output, error }: ToolContent): Promise<ToolContent> => {
    const given = structuredClone({ writtenAt, toolName, input: input ?? null, output, error, metadata: {} });
    const result = asObject(await callUser(name, () => sanitize(given)));
    if (!result || (result.error !== undefined && typeof asObject(result.error)?.message !== "string")) {
      throw callbackError(name, "must return the recording");
    }
    return { input: result.input, output: result.output, error: result.error as ToolContent["error"] };
  };
  const once = await pass(content);
  if (canonicalJson(await pass(once)) !== canonicalJson(once)) throw notIdempotent(name);
  return once;
}

export const notIdempotent = (name: string): Error =>
  callbackError(name, "is not idempotent: it changed its own output, so a replay could never match");

/** A tool's rules in the config. The name is the app's, so `constructor` must find nothing. */
export const toolRulesOf = ({ tools }: Rules, name: string): ToolRules => ownField(tools, name) ?? {};
