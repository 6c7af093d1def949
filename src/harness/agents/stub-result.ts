// What a runner that is not the SDK's returned. No hook saw it run, and it may have filled in only some fields.

import type { Agent } from "@openai/agents";
import { normalizeMetadata, type UsageSummary } from "vitest-evals/harness";
import { asNumber, asObject, asObjects, asString, type JsonObject } from "../../core/json/values.js";
import { callIdOf, isResultItem } from "./item-events.js";
import type { AgentRun, Progress } from "./observation.js";
import { modelNameOf } from "./result-facts.js";
import { isNativeResult } from "./run-agent.js";

const asRunItem = (rawItem: JsonObject): JsonObject => ({
  type: isResultItem(rawItem) ? "tool_call_output_item" : rawItem.type,
  rawItem,
});

/** A call's id may stand on the item around it. */
function withCallId(item: JsonObject): JsonObject {
  const rawItem = asObject(item.rawItem) ?? {};
  return { ...item, rawItem: { ...rawItem, callId: callIdOf(rawItem) ?? callIdOf(item) } };
}

/** `output` and `history` may be the app's own fields, so they count only where they are plainly the SDK's. */
function runItemsOf(result: JsonObject): JsonObject[] {
  const { newItems, output, history, input } = result;
  const items = [newItems, output].map((list) => asObjects(list).filter(({ rawItem }) => rawItem));
  const past = input !== undefined && isNativeResult(result) ? asObjects(history) : [];
  const generated = past.slice(past.findLastIndex(({ role }) => role === "user") + 1).map(asRunItem);
  return items.find(({ length }) => length > 0)?.map(withCallId) ?? generated;
}

/** A tool's result ends one reply of the model's. */
function repliesIn(items: JsonObject[]): JsonObject[][] {
  const replies: JsonObject[][] = [[]];
  for (const { rawItem } of items) {
    const item = asObject(rawItem) ?? {};
    if (isResultItem(item)) replies.push([]);
    else replies.at(-1)?.push(item);
  }
  return replies.filter(({ length }) => length > 0);
}

const modelOf = ({ model, lastAgent }: JsonObject): string | undefined =>
  modelNameOf(model) ?? modelNameOf(asObject(lastAgent)?.model);

/** The run that the result shows, if it shows one. */
export function stubRun(given: unknown, agent: Agent, startedAt: number): AgentRun[] {
  const result = asObject(given) ?? {};
  const [newItems, stated] = [runItemsOf(result), asObjects(result.rawResponses)];
  const replies = stated.some(({ output }) => asObjects(output).length > 0) ? [] : repliesIn(newItems);
  const model = modelOf(result) ?? modelNameOf(agent.model);
  const rawResponses = Array.from({ length: Math.max(stated.length, replies.length) }, (_, index) => {
    const response = stated[index] ?? {};
    return {
      responseId: response.responseId ?? response.id,
      output: replies[index] ?? asObjects(response.output),
      usage: response.usage,
      providerData: { model: modelNameOf(response.model) ?? model, ...asObject(response.providerData) },
    };
  });
  if (rawResponses.length === 0) return [];
  const progress = { input: result.input, newItems, rawResponses } as unknown as Progress;
  return [{ agent: agent.name, progress, earlierResponses: 0, modelCalls: [], startedAt }];
}

/** The totals that the result states, without those that it leaves out. */
export function usageOfStub(given: unknown): UsageSummary {
  const result = asObject(given) ?? {};
  const usage =
    asObject(asObject(result.state)?.usage ?? asObject(result.runContext)?.usage ?? result.usage) ?? {};
  const counts = ["inputTokens", "outputTokens", "reasoningTokens", "totalTokens", "retries"];
  const stated = normalizeMetadata({
    ...Object.fromEntries(counts.map((name) => [name, asNumber(usage[name])])),
    provider: asString(result.provider ?? asObject(result.model)?.provider),
    model: modelOf(result),
    metadata: normalizeMetadata({ requests: usage.requests }),
  });
  return stated ?? {};
}
