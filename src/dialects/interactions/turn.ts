import { bodyOf, type Exchange } from "../../core/http/exchange.js";
import {
  asList,
  asObject,
  asObjects,
  asString,
  type Json,
  type JsonObject,
  omit,
} from "../../core/json/values.js";
import { isUnfinished, type Setup, type TurnReading } from "../../core/turn.js";
import { readItems } from "../items/read.js";
import { jsonFormat, translatedSetup, translatedUsage, type UsagePaths } from "../items/setup.js";
import { replyFacts, unreadableReply } from "../openai/replies.js";
import { creates, previousOf } from "./routes.js";
import { inputSteps, itemsOf } from "./steps.js";
import { foldInteraction } from "./stream.js";

const USAGE: UsagePaths = {
  inputTokens: ["total_input_tokens", "total_tool_use_tokens"],
  outputTokens: ["total_output_tokens", "total_thought_tokens"],
  totalTokens: ["total_tokens"],
  cachedTokens: ["total_cached_tokens"],
  reasoningTokens: ["total_thought_tokens"],
};

function toolChoiceOf(choice: Json | undefined): Json | undefined {
  const { mode = asString(choice), tools } = asObject(asObject(choice)?.allowed_tools) ?? {};
  const demand = mode === "any" ? "required" : mode === "none" ? "none" : undefined;
  if (!Array.isArray(tools) || demand === "none") return demand;
  return {
    type: "allowed_tools",
    mode: demand ?? "auto",
    tools: tools.map((name) => ({ type: "function", name })),
  };
}

function setupOf(body: JsonObject, turn: TurnReading["turn"]): Setup {
  const { temperature, top_p, max_output_tokens, thinking_level, tool_choice } =
    asObject(body.generation_config) ?? {};
  const { schema, mime_type } =
    asObjects(asList(body.response_format)).find(({ type }) => type === "text") ?? {};
  const wantsJson = (mime_type ?? body.response_mime_type) === "application/json";
  return translatedSetup(turn, {
    temperature,
    top_p,
    max_output_tokens,
    effort: thinking_level,
    tool_choice: toolChoiceOf(tool_choice),
    format: wantsJson ? jsonFormat(schema) : undefined,
  });
}

/** The statuses for which OpenAI has another word. */
const STATUSES = new Map([
  ["requires_action", "completed"],
  ["idle", "completed"],
  ["budget_exceeded", "incomplete"],
  ["requires_continuation", "incomplete"],
]);

export function readInteractionTurn({ request, response }: Exchange): TurnReading {
  const body = bodyOf(request);
  const isDialogue = creates(request);
  const reply = foldInteraction(response) ?? (isDialogue ? unreadableReply(response) : {});
  const own = asString(reply.status);
  const error = reply.error ?? (own === "failed" ? asObjects(reply.errors)[0] : undefined);
  const turn: TurnReading["turn"] = {
    api: "interactions",
    model: [reply.model, body.model, body.agent].map(asString).find(Boolean),
    instructions: asString(body.system_instruction),
    tools: asObjects(body.tools),
    params: omit(body, ["input", "system_instruction", "tools", "previous_interaction_id"]),
    ...replyFacts({ id: reply.id, error, status: STATUSES.get(own ?? "") ?? own }, response.status),
    usage: translatedUsage(reply.usage, USAGE),
    finishReason: isUnfinished(own) ? undefined : own,
  };
  return {
    turn,
    input: readItems(inputSteps(body.input).flatMap(itemsOf), "input"),
    output: readItems(outputSteps(reply).flatMap(itemsOf), "output"),
    previousId: previousOf(request),
    isDialogue,
    isGenerated: reply.id !== undefined || reply.steps !== undefined,
    otherChoices: [],
    setup: setupOf(body, turn),
  };
}

/** A fetched interaction may list its input among its steps. */
export function outputSteps({ steps }: JsonObject): JsonObject[] {
  const all = asObjects(steps);
  return all.slice(all.findLastIndex(({ type }) => type === "user_input" || type === "function_result") + 1);
}
