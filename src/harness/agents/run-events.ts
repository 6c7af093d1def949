import type { RunItem } from "@openai/agents";
import {
  type JsonValue,
  normalizeContent,
  normalizeMetadata,
  type TranscriptEvent,
} from "vitest-evals/harness";
import { groupBy } from "../../core/collections.js";
import { asObject, asString, omit } from "../../core/json/values.js";
import { replayMetadata } from "../build-run.js";
import {
  asArguments,
  asContent,
  type CallEvent,
  callIdOf,
  itemEvents,
  itemMetadata,
  type ResultEvent,
  replyEvents,
  resultEvent,
} from "./item-events.js";
import { type AgentRun, type Observation, responsesOf, type ToolUse, timingFor } from "./observation.js";

const userMessage = (content: unknown): TranscriptEvent => ({
  type: "message",
  role: "user",
  content: normalizeContent(content),
});

const signatureOf = (event: TranscriptEvent): string =>
  JSON.stringify(
    event.type === "message"
      ? [event.role, event.content]
      : [event.type, "id" in event ? event.id : event.toolCallId],
  );

/**
 * The events of a harness run, in order. They come from the model's responses, which hold the calls of a turn
 * that failed and keep what a handoff's filter removes. A nested run gives its tool calls but not its messages.
 */
export function runEvents({ runs, uses }: Observation, harnessInput: unknown): TranscriptEvent[] {
  const events: TranscriptEvent[] = [];
  const outputs = runs
    .flatMap((run) => run.progress?.newItems ?? [])
    .filter(({ type }) => type === "tool_call_output_item" || type === "handoff_output_item");
  // Lists, because a scripted model may give every call the same id.
  const usesById = groupBy(uses, (use) => use.callId);
  const outputsById = groupBy([...new Set(outputs)], (item) => callIdOf(asObject(item.rawItem) ?? {}));
  const nestedRuns = groupBy(runs, (run) => run.inside ?? run.parent);
  /** What a later run repeats when it is given the history as its input. */
  const history: string[] = [];
  let instructions: string | undefined;

  function add(event: TranscriptEvent, isTopLevel: boolean): void {
    if (isTopLevel) history.push(signatureOf(event));
    if (isTopLevel || event.type !== "message") events.push(event);
  }

  function addInstructions(content: string | undefined): void {
    if (content && content !== instructions) events.push({ type: "message", role: "system", content });
    instructions = content;
  }

  function addRun(run: AgentRun, isTopLevel: boolean): void {
    if (isTopLevel && run.progress && (run.earlierResponses === 0 || events.length === 0)) {
      addInstructions(run.modelCalls[run.earlierResponses]?.instructions);
      const { input } = run.progress;
      const given = Array.isArray(input)
        ? input.flatMap((item) => itemEvents(item))
        : [userMessage(input ?? harnessInput)];
      const repeatsHistory = history.every(
        (shown, index) => given[index] && signatureOf(given[index]) === shown,
      );
      for (const event of given.slice(repeatsHistory ? history.length : 0)) add(event, true);
    }
    for (const { response, modelCall } of responsesOf(run)) {
      if (isTopLevel) addInstructions(modelCall?.instructions);
      addReply(response.output.flatMap(replyEvents), modelCall?.agent ?? run.agent, isTopLevel);
    }
    for (const guardrail of nestedRuns.get(run) ?? []) addRun(guardrail, false);
  }

  /** One response's events, then the results of the calls that it left to the app. */
  function addReply(reply: TranscriptEvent[], agent: string | undefined, isTopLevel: boolean): void {
    const answered = new Set(
      reply.flatMap((event) => (event.type === "tool_result" ? event.toolCallId : [])),
    );
    const calls: { call: CallEvent; use?: ToolUse; item?: RunItem }[] = [];
    for (const event of reply) {
      if (agent) event.metadata = { ...event.metadata, agent };
      add(event, isTopLevel);
      if (event.type === "tool_call" && !answered.has(event.id))
        calls.push({
          call: event,
          use: usesById.get(event.id)?.shift(),
          item: outputsById.get(event.id)?.shift(),
        });
    }
    for (const { call, use, item } of calls) {
      for (const nested of (use && nestedRuns.get(use)) ?? []) addRun(nested, false);
      if (use) Object.assign(call, timingFor(use));
      if (use?.served) call.metadata = { ...call.metadata, replay: replayMetadata(use.served) as JsonValue };
      if (item?.type === "handoff_output_item")
        call.metadata = { ...call.metadata, itemType: "handoff_call_item", handoff: item.targetAgent?.name };
      const outputStatus = asString(asObject(item?.rawItem)?.status);
      if (outputStatus) call.metadata = { ...call.metadata, outputStatus };
      if (item || use?.finishedAt) add(resultOf(call, use, item), isTopLevel);
    }
  }

  const topLevel = nestedRuns.get(undefined) ?? [];
  if (!topLevel.some((run) => run.progress)) events.push(userMessage(harnessInput));
  for (const run of topLevel) addRun(run, true);
  // Called by the app itself, or approved before this harness run began.
  for (const { callId, name, arguments: args } of uses) {
    const call: CallEvent = { type: "tool_call", id: callId, name, arguments: asArguments(args) };
    if (usesById.get(callId)?.length) addReply([call], undefined, true);
  }
  return events;
}

/** The content comes from the SDK's item, since a guardrail or a timeout may have replaced the tool's own. */
function resultOf(
  { id, name, metadata: ofCall = {} }: CallEvent,
  use?: ToolUse,
  item?: RunItem,
): ResultEvent {
  const raw = asObject(item?.rawItem) ?? {};
  const shared = omit(ofCall, ["id", "status", "outputStatus", "itemType", "rawType", "providerData"]);
  const metadata = normalizeMetadata({ ...shared, ...itemMetadata(raw, item?.type) });
  const given = item?.type === "tool_call_output_item" ? item.output : undefined;
  const stated = resultEvent(raw, id, given);
  if (!use) return { ...stated, name, metadata };
  const error = use.error ? { message: use.error.message, type: use.error.type ?? "Error" } : stated.error;
  return {
    ...stated,
    name,
    content: asContent(given === undefined ? use.output : given),
    error,
    metadata,
    ...timingFor(use),
  };
}
