import { groupBy } from "../core/collections.js";
import { digest } from "../core/digest.js";
import { parseText } from "../core/json/text.js";
import { canonicalJson, type Json } from "../core/json/values.js";
import type { Recording } from "../core/recording.js";
import type { CallItem, ResultItem, ToolCall, ToolEntry } from "../core/turn.js";
import { ownResult, ranAtProvider, reportedError } from "../dialects/items/facts.js";
import { failureOf, ranTool } from "../dialects/mcp/execution.js";

function inputOf(call: CallItem): Json {
  const parsed = call.tool === "custom" ? undefined : parseText(call.arguments || "{}");
  return parsed === undefined ? call.arguments : parsed;
}

export function toolCall(call: CallItem, result?: ResultItem, execution?: ToolEntry): ToolCall {
  const ran = execution?.recording;
  const error = (ran && failureOf(ran)) ?? reportedError(call, result);
  const own = ownResult(call);
  return {
    id: call.callId,
    tool: call.tool,
    name: call.name,
    input: inputOf(call),
    status: error ? "error" : result || ran || ranAtProvider(call) ? "ok" : "pending",
    output: result ? result.output : (own ?? ran?.output),
    error,
    call,
    result,
    execution,
  };
}

/** A value and its JSON text are alike, because frameworks hand a tool one or the other. */
function digestOf(value: Json | undefined): string {
  const parsed = typeof value === "string" ? parseText(value) : undefined;
  return digest(canonicalJson(parsed === undefined ? value : parsed));
}

/** What a call and an execution are paired by. `input` and `output` are digests. */
export interface Likeness {
  name: string;
  /** For an execution of an MCP tool. */
  server?: string;
  input: string;
  output: string;
}

/** Nothing for a call that no model made here, or that the provider ran. */
export const callLikeness = (call: CallItem, result: ResultItem | undefined): Likeness | undefined =>
  call.origin === "output" && !ranAtProvider(call)
    ? { name: call.name, input: digestOf(inputOf(call)), output: digestOf(result?.text) }
    : undefined;

/** Nothing unless a tool ran. */
export function executionLikeness(recording: Recording): Likeness | undefined {
  if (recording.kind !== "tool" || !ranTool(recording)) return undefined;
  const { toolName: name, remote, input, output } = recording;
  return { name, server: remote?.server, input: digestOf(input), output: digestOf(output) };
}

const plain = (name: string): string => name.replace(/[\W_]+/g, "_");

/** Agents respell an MCP tool's name for the model, and may put its server's before it: `mcp__maps__get_route`. */
export function nameForModel(
  { name: toolName, server }: Pick<Likeness, "name" | "server">,
  names: string[],
): string {
  if (server === undefined) return toolName;
  const fitting = names.filter((name) => `_${plain(name)}`.endsWith(`_${plain(toolName)}`));
  const ofItsServer = fitting.find((name) => plain(name).endsWith(plain(`${server}_${toolName}`)));
  return ofItsServer ?? fitting.sort((a, b) => a.length - b.length)[0] ?? toolName;
}

/**
 * For each call, the recorded execution of that tool that fits it best. The name alone
 * is the last resort, for a schema may fill in defaults and `sanitize` may change what is stored.
 */
export function joinExecutions<T extends { execution?: Likeness }>(
  calls: (Likeness | undefined)[],
  entries: T[],
): (T | undefined)[] {
  const executions = new Map(entries.flatMap((entry) => (entry.execution ? [[entry.execution, entry]] : [])));
  const joined = calls.map((): T | undefined => undefined);
  const free = new Set(executions.keys());
  const names = [...new Set(calls.flatMap((call) => call?.name ?? []))];
  for (const fields of [["input", "output"], ["input"], ["output"], []] as const) {
    if (free.size === 0) break;
    const keyOf = (name: string, values: Likeness): string =>
      [name, ...fields.map((field) => values[field])].join();
    const waiting = groupBy([...free].reverse(), (ran) => keyOf(nameForModel(ran, names), ran));
    for (const [index, call] of calls.entries()) {
      const ran = call && !joined[index] && waiting.get(keyOf(call.name, call))?.pop();
      if (!ran) continue;
      joined[index] = executions.get(ran);
      free.delete(ran);
    }
  }
  return joined;
}
