// Lists what a replay of some conversations needs, in the order in which it will be needed.

import { isSameJson } from "../../core/json/values.js";
import { type Entry, FORMAT_VERSION, httpRecordingOf, type ToolRecording } from "../../core/recording.js";
import type { Conversation, ResultItem, ToolCall, Turn } from "../../core/turn.js";
import { dialectOf } from "../../dialects/index.js";
import { isHandoff } from "../../dialects/items/facts.js";
import { inferResult } from "../../dialects/items/tool-results.js";
import { summarizeTool } from "../../transcript/summary.js";

export const startOf = (entry: Entry | undefined): number => Date.parse(entry?.recording.recordedAt ?? "");

export function hasFailed({ status, entry }: Turn): boolean {
  const { request, response } = httpRecordingOf(entry) ?? {};
  const isCut = request && response && dialectOf(request).replies.outcome(response, request) === "cut";
  return status === "failed" || isCut === true;
}

/** Whether a turn failed, and a retry among `others` succeeded. A replay needs only the retry. */
export function isMadeGood(turn: Turn, others: Turn[]): boolean {
  const bodyOf = ({ entry }: Turn) => httpRecordingOf(entry)?.request.body;
  const isRetry = (other: Turn): boolean =>
    startOf(other.entry) >= startOf(turn.entry) && isSameJson(bodyOf(other), bodyOf(turn));
  return hasFailed(turn) && others.some((other) => isRetry(other) && !hasFailed(other));
}

/** Whether the app ran something for the call. */
export const ranInApp = ({ tool, name, call, result }: ToolCall): boolean =>
  (tool === "function" || tool === "custom") &&
  call.origin === "output" &&
  result !== undefined &&
  !isHandoff(name);

/** A trace may know of a failure that the wording of the result does not show. */
function withTracedFailure(toolCall: ToolCall, turns: Turn[]): ToolCall {
  const { id, result, error } = toolCall;
  const isFailure = turns.some(({ entry }) => httpRecordingOf(entry)?.traced?.failedCalls?.includes(id));
  return isFailure && result && !error ? { ...toolCall, error: { message: result.text } } : toolCall;
}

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
 * of the session have brought, so that what branches share is listed once.
 */
export function gather(
  { turns, toolCalls }: Conversation,
  others: Entry[],
  listed: Set<string | undefined>,
): Entry[] {
  const entries: Entry[] = [];
  const add = (entry: Entry | undefined, name = entry?.file): void => {
    if (entry && !listed.has(name)) entries.push(entry);
    listed.add(name);
  };
  const waiting = others.toSorted((a, b) => startOf(a) - startOf(b));
  const kept = turns.filter((turn) => !isMadeGood(turn, turns));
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
          { recording: inferredRecording(withTracedFailure(toolCall, turns), result, turn) },
          `${turn.entry?.file} ${turn.choice} ${place}`,
        );
    }
  }
  for (const entry of waiting) add(entry);
  return entries;
}
