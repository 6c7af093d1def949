// What a trace holds as a call's input or output may be messages alone, or all of a request or a reply.
import {
  asList,
  asObject,
  asObjects,
  asString,
  fieldsOf,
  isObject,
  type Json,
  type JsonObject,
} from "../../core/json/values.js";
import { textOf } from "../items/read.js";
import { itemsIn, parsed } from "./messages.js";

/** A request in the terms of the Responses API. */
export interface Prompt {
  instructions?: string;
  items: JsonObject[];
  tools: JsonObject[];
  /** The object that holds the request's parameters, under whatever names the library gave them. */
  parameters: JsonObject;
}

export interface Reply {
  items: JsonObject[];
  id?: string;
  model?: string;
  finishReason?: string;
  /** The trace holds the provider's own reply. If that has no items, the model said nothing, and nothing was lost. */
  isWhole?: boolean;
}

function toolsOf(given: Json | undefined): JsonObject[] {
  const tool = asObject(parsed(given));
  if (!tool) return [];
  const declared = tool.function_declarations ?? tool.functionDeclarations;
  if (declared) return toolsIn(declared);
  const { name, description, strict, ...rest } = asObject(tool.function) ?? tool;
  const parameters =
    rest.parameters ?? rest.inputSchema ?? rest.input_schema ?? fieldsOf(rest).parametersJsonSchema;
  // A tool that the provider runs has a shape of its own.
  if (!name || (tool.type && tool.type !== "function" && !parameters)) return [tool];
  return [{ type: "function", name, description, parameters: parsed(parameters), strict }];
}

/** Reads tools' definitions, each of which may be JSON text. */
export const toolsIn = (value: Json | undefined): JsonObject[] => asList(parsed(value)).flatMap(toolsOf);

export const instructionsIn = (value: Json | undefined): string | undefined =>
  itemsIn(value, "system")
    .map(({ content }) => textOf(content))
    .join("\n\n") || undefined;

/** Langfuse's handler for LangChain lists the tools' definitions among the messages. */
const isDefinition = (message: Json): boolean =>
  isObject(message) && message.role === "tool" && asObject(message.content)?.type === "function";

export function readPrompt(value: Json | undefined): Prompt {
  const request = isObject(value) && !value.role ? value : {};
  const config = fieldsOf(request.config);
  const messages = asList(request.messages ?? request.contents ?? request.input ?? request.prompt ?? value);
  const items = itemsIn(
    messages.filter((message) => !isDefinition(message)),
    "user",
  );
  const given = instructionsIn(
    request.instructions ?? request.system ?? config.systemInstruction ?? fieldsOf(request).systemInstruction,
  );
  const lead = given === undefined && items[0]?.role === "system" ? items.shift() : undefined;
  const definitions = asObjects(messages.filter(isDefinition)).map(({ content }) => content ?? null);
  return {
    instructions: given ?? instructionsIn(lead),
    items,
    tools: toolsIn(request.tools ?? config.tools ?? definitions),
    parameters: { ...request, ...config, ...fieldsOf(fieldsOf(request).generationConfig) },
  };
}

export function readReply(value: Json | undefined): Reply {
  const reply = asObject(value) ?? {};
  const [choice] = asObjects(asList(reply.choices ?? reply.candidates ?? reply.generations).flat());
  const holder = choice ?? reply;
  // Gemini's libraries put the message under `content`, where other messages have their parts.
  const content = asObject(holder.content)?.parts ? holder.content : undefined;
  const said = holder.message ?? content ?? choice?.text ?? reply.output ?? reply.messages ?? value;
  const ending = fieldsOf(choice ?? asObjects(asList(value)).at(-1));
  return {
    items: itemsIn(said, "assistant"),
    isWhole: choice?.message !== undefined || Array.isArray(reply.output),
    id: asString(reply.id ?? fieldsOf(reply).responseId),
    model: asString(reply.model ?? fieldsOf(reply).modelVersion),
    finishReason: asString(
      ending.finishReason ?? reply.stop_reason ?? asObject(reply.incomplete_details)?.reason,
    ),
  };
}

/** The fields of a Responses reply that Langfuse's wrapper copies into its metadata, always with the first two. */
export const COPIED_FIELDS = [
  "status",
  "tools",
  "instructions",
  "reasoning",
  "incomplete_details",
  "previous_response_id",
];

export const namesEarlierResponse = (parameters: JsonObject): boolean =>
  Boolean(parameters.previous_response_id);

const numberIn = (value: Json | undefined): number | undefined =>
  typeof value === "number" || (typeof value === "string" && /^-?\d+(\.\d+)?$/.test(value))
    ? Number(value)
    : undefined;

/** Picks the first of the values that is a number, or a number's text. */
export const firstNumber = (...values: (Json | undefined)[]): number | undefined =>
  values.map(numberIn).find((number) => number !== undefined);

function toolChoiceIn(value: Json | undefined): Json | undefined {
  const choice = asObject(parsed(value));
  if (!choice) return asString(value);
  const name = choice.toolName ?? (asObject(choice.function) ?? choice).name;
  return name ? { type: "function", name } : choice.type === "any" ? "required" : choice.type;
}

function formatIn({ responseFormat, text }: JsonObject): Json | undefined {
  const format = asObject(parsed(responseFormat) ?? asObject(parsed(text))?.format);
  if (!format || format.type === "text") return undefined;
  return { type: format.type, ...(asObject(format.json_schema) ?? format) };
}

/** Picks the settings that shape an answer, and gives them the Responses API's names. A client's own options stay behind. */
export function settingsIn(parameters: JsonObject): JsonObject {
  const given = fieldsOf(parameters);
  const [format, effort] = [
    formatIn(given),
    given.reasoningEffort ?? asObject(parsed(given.reasoning))?.effort,
  ];
  const parallel = given.parallelToolCalls;
  return {
    temperature: firstNumber(given.temperature),
    top_p: firstNumber(given.topP),
    max_output_tokens: firstNumber(given.maxOutputTokens, given.maxCompletionTokens, given.maxTokens),
    tool_choice: toolChoiceIn(given.toolChoice),
    parallel_tool_calls: parallel == null ? undefined : String(parallel) === "true",
    reasoning: effort ? { effort } : undefined,
    text: format && { format },
  };
}
