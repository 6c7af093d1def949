import { digest } from "../core/digest.js";
import { canonicalJson, type Json } from "../core/json.js";
import { parseText } from "../core/json-text.js";
import type { Entry } from "../core/recording.js";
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
function likeness(value: Json | undefined): string {
  const parsed = typeof value === "string" ? parseText(value) : undefined;
  return digest(canonicalJson(parsed === undefined ? value : parsed));
}

const plain = (name: string): string => name.replace(/[\W_]+/g, "_");

/** Agents respell an MCP tool's name for the model, and may put its server's before it: `mcp__maps__get_route`. */
function nameForModel({ toolName, remote }: ToolEntry["recording"], names: string[]): string {
  if (!remote) return toolName;
  const fitting = names.filter((name) => `_${plain(name)}`.endsWith(`_${plain(toolName)}`));
  const ofItsServer = fitting.find((name) => plain(name).endsWith(plain(`${remote.server}_${toolName}`)));
  return ofItsServer ?? fitting.sort((a, b) => a.length - b.length)[0] ?? toolName;
}

/**
 * Gives each call that a model made the recorded execution of that tool that fits it best. The name alone
 * is the last resort, for a schema may fill in defaults and `sanitize` may change what is stored.
 */
export function joinExecutions(
  calls: Map<CallItem, ResultItem | undefined>,
  entries: Entry[],
): Map<CallItem, ToolEntry> {
  const joined = new Map<CallItem, ToolEntry>();
  const free = new Set(
    entries.filter(
      (entry): entry is ToolEntry => entry.recording.kind === "tool" && ranTool(entry.recording),
    ),
  );
  const made = [...calls].filter(([call]) => call.origin === "output" && !ranAtProvider(call));
  const names = [...new Set(made.map(([call]) => call.name))];
  for (const fields of [["input", "output"], ["input"], ["output"], []] as const) {
    if (free.size === 0) break;
    const keyOf = (name: string, values: { input?: Json; output?: Json }): string =>
      [name, ...fields.map((field) => likeness(values[field]))].join();
    const waiting = new Map<string, ToolEntry[]>();
    for (const entry of [...free].reverse()) {
      const key = keyOf(nameForModel(entry.recording, names), entry.recording);
      if (!waiting.has(key)) waiting.set(key, []);
      waiting.get(key)?.push(entry);
    }
    for (const [call, result] of made) {
      if (joined.has(call)) continue;
      const entry = waiting.get(keyOf(call.name, { input: inputOf(call), output: result?.text }))?.pop();
      if (!entry) continue;
      joined.set(call, entry);
      free.delete(entry);
    }
  }
  return joined;
}
