// Lists what a replay of some conversations needs, in the order in which it will be needed.
import { isSameJson } from "../../core/json/values.js";
import { type Entry, FORMAT_VERSION, httpRecordingOf, type ToolRecording } from "../../core/recording.js";
import type { Conversation, ResultItem, ToolCall, Turn } from "../../core/turn.js";
import { inferResult } from "../../dialects/items/tool-results.js";
import { summarizeTool } from "../../transcript/summary.js";

export const startOf = (entry: Entry | undefined): number => Date.parse(entry?.recording.recordedAt ?? "");

export const hasFailed = ({ status }: Turn): boolean => status === "failed";

/** A failure that a retry made good is left out, so that a replay has no need to retry. */
function withoutRetried(turns: Turn[]): Turn[] {
  const bodyOf = ({ entry }: Turn) => httpRecordingOf(entry)?.request.body;
  const isMadeGood = (turn: Turn, index: number): boolean =>
    turns.slice(index + 1).some((later) => !hasFailed(later) && isSameJson(bodyOf(later), bodyOf(turn)));
  return turns.filter((turn, index) => !hasFailed(turn) || !isMadeGood(turn, index));
}

/** Whether the app ran something for the call. The Agents SDK answers a handoff itself. */
export const ranInApp = ({ tool, name, call, result }: ToolCall): boolean =>
  (tool === "function" || tool === "custom") &&
  call.origin === "output" &&
  result !== undefined &&
  !name.startsWith("transfer_to_");

function inferredRecording(toolCall: ToolCall, result: ResultItem, turn: Turn): ToolRecording {
  const { name, input } = toolCall;
  const given = inferResult(toolCall, result, turn.api);
  return {
    respool: FORMAT_VERSION,
    summary: summarizeTool(name, input, given),
    note: turn.entry?.recording.note,
    session: "",
    recordedAt: new Date(startOf(turn.entry) + (turn.durationMs ?? 0)).toISOString(),
    durationMs: 0,
    kind: "tool",
    toolName: name,
    inferred: true,
    input,
    ...given,
  };
}

/**
 * `others` are the entries beside the conversation's turns that belong to it. `listed` names what earlier conversations
 * of the session have brought, so that what branches share is listed once. `retried` counts the failed attempts left out.
 */
export function gather(
  { turns, toolCalls }: Conversation,
  others: Entry[],
  listed: Set<string | undefined>,
): { entries: Entry[]; retried: number } {
  const entries: Entry[] = [];
  const add = (entry: Entry | undefined, name = entry?.file): void => {
    if (entry && !listed.has(name)) entries.push(entry);
    listed.add(name);
  };
  const waiting = others.toSorted((a, b) => startOf(a) - startOf(b));
  const kept = withoutRetried(turns);
  for (const turn of kept) {
    while (waiting[0] && startOf(waiting[0]) <= startOf(turn.entry)) add(waiting.shift());
    add(turn.entry);
    for (const toolCall of toolCalls) {
      const { call, result, execution } = toolCall;
      const place = turn.output.indexOf(call);
      if (place === -1) continue;
      if (execution) add(execution);
      else if (result && ranInApp(toolCall))
        add(
          { recording: inferredRecording(toolCall, result, turn) },
          `${turn.entry?.file} ${turn.choice} ${place}`,
        );
    }
  }
  for (const entry of waiting) add(entry);
  return { entries, retried: turns.length - kept.length };
}
