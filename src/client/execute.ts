import { randomUUID } from "node:crypto";
import { messageOf } from "../core/errors.js";
import type { Json } from "../core/json/values.js";
import type { ToolResult } from "../core/recording.js";
import type { SanitizableTool, ToolRules } from "../matching/rules.js";
import { applyToolKey, applyToolSanitize } from "../matching/tool-rules.js";
import type { ToolBegin, ToolEnd } from "../replay/tools/tool-messages.js";
import { valuesOfEnvironment } from "./environment-values.js";
import { currentHost, type ToolBackend, withHost } from "./host.js";
import { copyJson, findNonJson } from "./json-safety.js";

export interface ToolExecution {
  name: string;
  /** What is stored as the tool's input, and what counts when there is no `key`. */
  input: unknown;
  /** What `key` and `version` get after the input. */
  context?: unknown;
  rules: ToolRules<unknown, Json, unknown>;
  /** Finds a result that another recorder stored. */
  fallback?(call: ToolBegin): Promise<ToolBegin["fallback"]>;
}

/** A process id would not do, since it is the same in every run of a container. */
const caller = randomUUID();

const cannotRecord = (name: string, nonJson: string, remedy: string): { problem: string } => ({
  problem: `The ${name} tool cannot be recorded: ${nonJson}, which JSON cannot hold. ${remedy}`,
});

async function describeCall({
  name,
  input,
  context,
  rules,
}: ToolExecution): Promise<Omit<ToolBegin, "name">> {
  const nonJson = input === undefined ? undefined : findNonJson(input, "input");
  if (nonJson && !rules.key)
    return cannotRecord(name, nonJson, "Give it a key callback that says what counts.");
  try {
    // A copy, because the tool may change its arguments.
    const stored = nonJson ? undefined : copyJson(input);
    return { input: stored, ...(await applyToolKey(name, rules, input, context)) };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

async function describeEnd(
  { name, rules }: ToolExecution,
  input: Json | undefined,
  result: ToolResult,
): Promise<Omit<ToolEnd, "ticket">> {
  const nonJson = result.output === undefined ? undefined : findNonJson(result.output, "result");
  if (nonJson) return cannotRecord(name, nonJson, "Return plain data from it.");
  if (!rules.sanitize) return result;
  try {
    const sanitize = (recording: SanitizableTool): unknown => rules.sanitize?.(recording);
    return { ...result, sanitized: await applyToolSanitize(name, sanitize, { input, ...result }) };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

export interface RunningTool {
  action: "run";
  /** Calls the tool. */
  within<T>(fn: () => T): T;
  finish(result: ToolResult): Promise<void>;
  /** Ends the execution without a recording. */
  cancel(): Promise<void>;
}

/** Looks one execution up. Unless it is replayed, the caller runs the tool and then reports how that went. */
export async function beginTool(
  backend: ToolBackend,
  execution: ToolExecution,
): Promise<(ToolResult & { action: "replay" }) | RunningTool> {
  const { name } = execution;
  const { onFailure, onServed } = currentHost();
  const fail = (error: unknown): never => {
    onFailure?.(error);
    throw error;
  };
  const call = { name, ...valuesOfEnvironment(process.env), ...(await describeCall(execution)) };
  const decision = await backend
    .begin({ ...call, caller, fallback: await execution.fallback?.(call) })
    .catch(fail);
  if (decision.action === "replay") {
    if (decision.file) onServed?.(name, { status: "replayed", file: decision.file });
    return decision;
  }
  const recording = { name, running: true };
  const end = async (how: Omit<ToolEnd, "ticket">): Promise<void> => {
    recording.running = false;
    const { file } = await backend.end({ ticket: decision.ticket, ...how }).catch(fail);
    if (file) onServed?.(name, { status: "recorded", file });
  };
  return {
    action: "run",
    within: (fn) => withHost({ recording }, fn),
    finish: async (result) => end(await describeEnd(execution, call.input, result)),
    cancel: () => end({ cancelled: true }),
  };
}
