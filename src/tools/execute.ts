import type { SanitizableTool, ToolRules } from "../matching/rules.js";
import { environmentSecrets } from "../matching/secrets.js";
import { applyToolKey, applyToolSanitize } from "../matching/tool-rules.js";
import { messageOf } from "../protocol/errors.js";
import type { Json } from "../protocol/json.js";
import type { ToolResult } from "../recordings/format.js";
import type { ToolCall, ToolEnd } from "../replay/tool-exchange.js";
import type { ToolBackend } from "./backend.js";
import { findNonJson } from "./json-safety.js";
import { recordThrown, replayThrown } from "./thrown.js";

export interface ToolExecution {
  name: string;
  /** What is stored as the tool's input, and what counts when there is no `key`. */
  input: unknown;
  /** What `key` and `version` are called with. */
  args: unknown;
  context: unknown;
  rules: ToolRules<unknown, Json, unknown>;
  run(): unknown;
}

async function describeCall({ name, input, args, context, rules }: ToolExecution): Promise<ToolCall> {
  const secrets = environmentSecrets(process.env);
  const nonJson = input === undefined ? undefined : findNonJson(input, "input");
  if (nonJson && !rules.key) {
    return {
      name,
      problem: `The ${name} tool cannot be recorded: ${nonJson}, which JSON cannot hold. Give it a key callback that says what counts.`,
    };
  }
  try {
    // A copy, because the tool may change its arguments.
    const stored = nonJson ? undefined : structuredClone(input as Json | undefined);
    return { name, input: stored, secrets, ...(await applyToolKey(name, rules, args, context)) };
  } catch (error) {
    return { name, secrets, problem: messageOf(error) };
  }
}

async function describeEnd(
  { name, rules }: ToolExecution,
  input: Json | undefined,
  result: ToolResult,
): Promise<Omit<ToolEnd, "ticket">> {
  const nonJson = result.output === undefined ? undefined : findNonJson(result.output, "result");
  if (nonJson)
    return {
      problem: `The ${name} tool cannot be recorded: ${nonJson}, which JSON cannot hold. Return plain data from it.`,
    };
  if (!rules.sanitize) return result;
  try {
    const sanitize = (recording: SanitizableTool): unknown => rules.sanitize?.(recording);
    return { ...result, sanitized: await applyToolSanitize(name, sanitize, { input, ...result }) };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

/** Replays one execution, or runs and records it. The caller gets the real result while recording. */
export async function executeTool(backend: ToolBackend, execution: ToolExecution): Promise<unknown> {
  const call = await describeCall(execution);
  const decision = await backend.begin(call);
  if (decision.action === "replay") {
    if (decision.error) throw replayThrown(decision.error);
    return decision.output;
  }
  const end = async (result: ToolResult): Promise<unknown> =>
    backend.end({ ticket: decision.ticket, ...(await describeEnd(execution, call.input, result)) });
  let output: unknown;
  try {
    output = await execution.run();
  } catch (error) {
    await end({ error: recordThrown(error) });
    throw error;
  }
  await end({ output: output as Json | undefined });
  return output;
}
