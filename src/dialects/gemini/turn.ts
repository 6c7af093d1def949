import { bodyOf, type Exchange } from "../../core/http/exchange.js";
import {
  asObject,
  asObjects,
  asString,
  fieldsOf,
  type Json,
  type JsonObject,
  omit,
} from "../../core/json/values.js";
import type { Setup, TurnReading, TurnStep } from "../../core/turn.js";
import { paragraphsOf, readItems } from "../items/read.js";
import { jsonFormat, translatedSetup, translatedUsage, type UsagePaths } from "../items/setup.js";
import { replyFacts, unreadableReply } from "../openai/replies.js";
import { generatesContent, listOf, methodRoute } from "./fields.js";
import { candidateItems, itemsOf } from "./parts.js";
import { foldContent, joinChunks } from "./stream.js";

const USAGE: UsagePaths = {
  inputTokens: ["promptTokenCount", "toolUsePromptTokenCount"],
  outputTokens: ["candidatesTokenCount", "thoughtsTokenCount"],
  totalTokens: ["totalTokenCount"],
  cachedTokens: ["cachedContentTokenCount"],
  reasoningTokens: ["thoughtsTokenCount"],
};

/** Gemini's own schemas have their types in capitals, which no other provider takes. */
function jsonSchema(schema: Json | undefined): Json | undefined {
  const lower = (name: string, value: Json): Json =>
    name === "type" && typeof value === "string" ? value.toLowerCase() : value;
  return schema && JSON.parse(JSON.stringify(schema, lower));
}

function toolsOf({ functionDeclarations, ...builtIn }: JsonObject): JsonObject[] {
  return [
    ...listOf(functionDeclarations).map(({ name, description, parameters, parametersJsonSchema }) => ({
      type: "function",
      name,
      description,
      parameters: parametersJsonSchema ?? jsonSchema(parameters),
    })),
    ...Object.entries(builtIn).map(([type, settings]) => ({ ...asObject(settings), type })),
  ];
}

function toolChoiceOf({ mode, allowedFunctionNames: names }: JsonObject): Json | undefined {
  if (mode !== "ANY") return mode === "NONE" ? "none" : undefined;
  return Array.isArray(names) && names.length === 1 ? { type: "function", name: names[0] } : "required";
}

function setupOf(body: JsonObject, turn: TurnReading["turn"]): Setup {
  const config = fieldsOf(body.generationConfig);
  const effort = asString(fieldsOf(config.thinkingConfig).thinkingLevel)?.toLowerCase();
  const wantsJson = config.responseMimeType === "application/json";
  const schema = config.responseJsonSchema ?? jsonSchema(config.responseSchema);
  return translatedSetup(turn, {
    temperature: config.temperature,
    top_p: config.topP,
    max_output_tokens: config.maxOutputTokens,
    effort,
    tool_choice: toolChoiceOf(fieldsOf(fieldsOf(body.toolConfig).functionCallingConfig)),
    format: wantsJson ? jsonFormat(schema) : undefined,
  });
}

/** What a request of any method gives the model to read. */
export function contentsOf(value: Json | undefined): JsonObject[] {
  const { contents, content, generateContentRequest, requests } = fieldsOf(value);
  return [...listOf(contents ?? content), ...listOf(generateContentRequest ?? requests).flatMap(contentsOf)];
}

export function readContentTurn({ request, response }: Exchange): TurnReading {
  const body = fieldsOf(bodyOf(request));
  const isDialogue = generatesContent(request.path);
  const reply = foldContent(response) ?? (isDialogue ? unreadableReply(response) : {});
  const { model } = methodRoute(request.path);
  const blockReason = asObject(reply.promptFeedback)?.blockReason;
  const error = asObject(reply.error);
  const facts = replyFacts(
    { id: reply.responseId, error: error && { message: error.message, type: error.status } },
    response.status,
  );
  const stepOf = (candidate: JsonObject, index: number): TurnStep => {
    const finishReason = asString(candidate.finishReason ?? blockReason);
    return {
      turn: {
        api: "gemini",
        model: asString(reply.modelVersion) ?? model,
        instructions: paragraphsOf(listOf(fieldsOf(body.systemInstruction).parts)) || undefined,
        tools: listOf(body.tools).flatMap(toolsOf),
        params: { model, ...omit(body, ["contents", "systemInstruction", "tools"]) },
        ...facts,
        usage: index === 0 && isDialogue ? translatedUsage(reply.usageMetadata, USAGE) : undefined,
        billing: { provider: "google", reply: { usageMetadata: reply.usageMetadata } },
        finishReason,
        ...(finishReason && finishReason !== "STOP" && { status: "incomplete" }),
        ...(index > 0 && { choice: index }),
      },
      input: readItems(
        joinChunks(contentsOf(body)).flatMap((content) => itemsOf(content)),
        "input",
      ),
      output: readItems(candidateItems(candidate), "output"),
    };
  };
  const [first = stepOf({}, 0), ...otherChoices] = asObjects(reply.candidates).map(stepOf);
  return {
    ...first,
    isDialogue,
    isGenerated: reply.candidates !== undefined || blockReason !== undefined,
    otherChoices,
    setup: setupOf(body, first.turn),
  };
}
