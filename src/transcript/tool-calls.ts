import { asObject, asString, canonicalJson, type Json } from "../core/json.js";
import type { CallItem, ResultItem, ToolCall, ToolEntry } from "../core/turn.js";
import { OWN_RESULT_FIELDS } from "../dialects/responses/items.js";
import { parseText } from "../dialects/responses/parts.js";
import type { Entry } from "../store/entries.js";
import type { ToolError } from "../store/format.js";
import { digest } from "./likeness.js";

function inputOf(call: CallItem): Json {
  const parsed = call.tool === "custom" ? undefined : parseText(call.arguments || "{}");
  return parsed === undefined ? call.arguments : parsed;
}

// All that the wire shows of an exception inside the Agents SDK.
const AGENTS_TOOL_FAILURE = /^An error occurred while running the tool\. Please try again\.(?: Error: )?/;

function reportedError({ raw, name }: CallItem, result: ResultItem | undefined): ToolError | undefined {
  if (raw.error) {
    const { message, type } = asObject(raw.error) ?? { message: raw.error };
    return { message: asString(message) ?? JSON.stringify(raw.error), type: asString(type) };
  }
  if (raw.status === "failed" || result?.raw.status === "failed")
    return { message: result?.text || `${name} failed.` };
  if (result && AGENTS_TOOL_FAILURE.test(result.text))
    return { message: result.text.replace(AGENTS_TOOL_FAILURE, "") || result.text };
  return undefined;
}

/** A built-in tool that OpenAI runs gets no result item, and so has no `call_id` to match one. */
function ranAtOpenAi({ tool, raw }: CallItem): boolean {
  if (tool === "function" || tool === "custom" || raw.call_id) return false;
  return (
    raw.result != null || !["in_progress", "searching", "calling", "incomplete"].includes(String(raw.status))
  );
}

export function toolCall(call: CallItem, result?: ResultItem, execution?: ToolEntry): ToolCall {
  const ran = execution?.recording;
  const error = ran?.error ?? reportedError(call, result);
  const own = OWN_RESULT_FIELDS.map((field) => call.raw[field]).find((value) => value != null);
  return {
    id: call.callId,
    tool: call.tool,
    name: call.name,
    input: inputOf(call),
    status: error ? "error" : result || ran || ranAtOpenAi(call) ? "ok" : "pending",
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

/**
 * Gives each call that a model made the recorded execution of that tool that fits it best. The name alone
 * is the last resort, for a schema may fill in defaults and `sanitize` may change what is stored.
 */
export function joinExecutions(
  calls: Map<CallItem, ResultItem | undefined>,
  entries: Entry[],
): Map<CallItem, ToolEntry> {
  const joined = new Map<CallItem, ToolEntry>();
  const free = new Set(entries.filter((entry): entry is ToolEntry => entry.recording.kind === "tool"));
  const made = [...calls].filter(([call]) => call.origin === "output" && !ranAtOpenAi(call));
  for (const fields of [["input", "output"], ["input"], ["output"], []] as const) {
    if (free.size === 0) break;
    const keyOf = (name: string, values: { input?: Json; output?: Json }): string =>
      [name, ...fields.map((field) => likeness(values[field]))].join();
    const waiting = new Map<string, ToolEntry[]>();
    for (const entry of [...free].reverse()) {
      const key = keyOf(entry.recording.toolName, entry.recording);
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
