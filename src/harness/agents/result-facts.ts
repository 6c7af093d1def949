import { type JsonValue, normalizeMetadata } from "vitest-evals/harness";
import { asObject, asString } from "../../core/json/values.js";
import { asContent, withoutInlineData } from "./item-events.js";

export type ResultFacts = Record<string, JsonValue>;

const LISTS = [
  "interruptions",
  "rawResponses",
  "inputGuardrailResults",
  "outputGuardrailResults",
  "toolInputGuardrailResults",
  "toolOutputGuardrailResults",
];

/** A model is given by its name, or as an object that may know its name. */
export const modelNameOf = (model: unknown): string | undefined =>
  asString(model) || asString(asObject(model)?.modelId ?? asObject(model)?.id);

function agentFacts(value: unknown): object | undefined {
  const agent = asObject(value);
  return agent && { name: agent.name, model: modelNameOf(agent.model) };
}

/** What `session.metadata` tells of a runner's result. An agent appears only by name, since its model may hold a key. */
export function resultFacts(value: unknown): ResultFacts {
  const result = asObject(value) ?? {};
  const lists = LISTS.map((name) => [name, withoutInlineData(asContent(result[name]))]);
  const facts = normalizeMetadata({
    ...Object.fromEntries(lists),
    lastResponseId: result.lastResponseId,
    lastAgent: agentFacts(result.lastAgent),
    activeAgent: agentFacts(result.activeAgent),
  });
  return facts ?? {};
}
