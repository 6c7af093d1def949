// A turn's `Setup` in the shapes of a row, which are those of chat completions.

import { withoutNulls } from "../../core/collections.js";
import {
  asNumber,
  asObject,
  asObjects,
  asString,
  type Json,
  type JsonObject,
  omit,
} from "../../core/json/values.js";
import type { EvaluationRow } from "./schema.js";

/** Moves an object's details under its type, unless they are there already. */
function nested(flat: JsonObject): JsonObject {
  const { type, ...details } = flat;
  return String(type) in details || Object.keys(details).length === 0
    ? flat
    : { type, [String(type)]: withoutNulls(details) };
}

/** Function and custom tools in chat format. A hosted tool has none, and stays as it is, less its credentials. */
export function rowTools(tool: JsonObject): JsonObject[] {
  const { type, name, description, parameters, strict } = tool;
  if (type === "namespace") return asObjects(tool.tools).flatMap(rowTools);
  if (type === "function") return [nested({ type, name, description, parameters, strict })];
  if (type !== "custom") return [omit(tool, ["authorization", "headers"])];
  const format = asObject(tool.format);
  return [nested({ type, name, description, format: format && nested(format) })];
}

function toolChoice(given: Json | undefined): Json | undefined {
  const choice = asObject(given);
  if (!choice) return given === "auto" ? undefined : given;
  if (choice.type === "function" || choice.type === "custom") return nested(choice);
  return choice.tools
    ? nested({ ...choice, tools: asObjects(choice.tools).map((tool) => toolChoice(tool) ?? null) })
    : choice;
}

/** The first nine are eval-protocol's, and are null when not set. The last two are absent then. */
export function completionParams(
  model: string | undefined,
  settings: JsonObject,
): EvaluationRow["input_metadata"]["completion_params"] {
  const number = (value: unknown): number | null => asNumber(value) ?? null;
  const reasoning = asObject(settings.reasoning);
  const format = asObject(asObject(settings.text)?.format ?? settings.response_format);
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
    ...withoutNulls({
      response_format: format && format.type !== "text" ? nested(format) : undefined,
      tool_choice: toolChoice(settings.tool_choice),
    }),
  };
}
