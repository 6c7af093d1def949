// What a runner that is not the SDK's returned. No hook saw it run, and it may have filled in only some fields.

import { asObject, asObjects, type JsonObject } from "../../core/json/values.js";
import { isResultItem } from "./item-events.js";
import type { Progress } from "./observation.js";

/** `output` and `history` may be the app's own fields, so they count only where they are plainly the SDK's. */
function runItemsOf({ newItems, output, history, finalOutput }: JsonObject): JsonObject[] {
  const items = [newItems, output].map((list) => asObjects(list).filter(({ rawItem }) => rawItem));
  const past = finalOutput === undefined ? [] : asObjects(history);
  const generated = past
    .slice(past.findLastIndex(({ role }) => role === "user") + 1)
    .map((rawItem) => ({ type: isResultItem(rawItem) ? "tool_call_output_item" : rawItem.type, rawItem }));
  return items.find(({ length }) => length > 0) ?? generated;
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

/** Nothing when the result shows no run. */
export function progressOfStub(given: unknown, agentModel: unknown): Progress | undefined {
  const result = asObject(given) ?? {};
  const [newItems, stated] = [runItemsOf(result), asObjects(result.rawResponses)];
  const replies = stated.some(({ output }) => asObjects(output).length > 0) ? [] : repliesIn(newItems);
  const usage = asObject(result.state)?.usage;
  const model = asObject(result.lastAgent)?.model ?? agentModel;
  const rawResponses = Array.from({ length: Math.max(stated.length, replies.length) }, (_, index) => {
    const response = stated[index] ?? {};
    return {
      responseId: response.responseId ?? response.id,
      output: replies[index] ?? asObjects(response.output),
      // The whole run's usage counts once.
      usage: index === 0 && !stated.some((each) => each.usage) ? usage : response.usage,
      providerData: { model, ...asObject(response.providerData) },
    };
  });
  return rawResponses.length > 0
    ? ({ input: result.input, newItems, rawResponses } as unknown as Progress)
    : undefined;
}
