import { asNumber, asObject, asObjects, asString, type JsonObject, omit } from "../../core/json.js";
import type { EvaluationRow } from "./schema.js";

const withoutNulls = (object: JsonObject): JsonObject =>
  Object.fromEntries(Object.entries(object).filter(([, value]) => value != null));

/** Function and custom tools in chat format. A hosted tool has none, and stays as it is, less its credentials. */
export function chatTools(tool: JsonObject): JsonObject[] {
  const { type, name, description, parameters, strict } = tool;
  if (type === "namespace") return asObjects(tool.tools).flatMap(chatTools);
  if (type === "function")
    return [{ type, function: withoutNulls({ name, description, parameters, strict }) }];
  if (type !== "custom") return [omit(tool, ["authorization", "headers"])];
  const given = asObject(tool.format);
  const format = given?.definition ? { type: given.type, grammar: omit(given, ["type"]) } : given;
  return [{ type, custom: withoutNulls({ name, description, format }) }];
}

/** Under the Responses API's names, also for a chat request. What was not set is null. */
export function completionParams(
  model: string | undefined,
  settings: JsonObject,
): EvaluationRow["input_metadata"]["completion_params"] {
  const number = (value: unknown): number | null => asNumber(value) ?? null;

  const reasoning = asObject(settings.reasoning);
  return {
    model: model ?? null,
    temperature: number(settings.temperature),
    max_output_tokens: number(settings.max_output_tokens),
    max_tool_calls: number(settings.max_tool_calls),
    parallel_tool_calls: settings.parallel_tool_calls ?? null,
    reasoning: reasoning
      ? { effort: asString(reasoning.effort) ?? null, summary: asString(reasoning.summary) ?? null }
      : null,
    top_logprobs: number(settings.top_logprobs),
    truncation: settings.truncation ?? null,
    top_p: number(settings.top_p),
  };
}
