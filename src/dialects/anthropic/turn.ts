import { bodyOf, type Exchange, type RecordedRequest } from "../../core/http/exchange.js";
import { asObject, asObjects, asString, type Json, type JsonObject, omit } from "../../core/json/values.js";
import type { Billing, Setup, TurnReading } from "../../core/turn.js";
import { paragraphsOf, readItems } from "../items/read.js";
import { translatedSetup, translatedUsage, type UsagePaths } from "../items/setup.js";
import { replyFacts, unreadableReply } from "../openai/replies.js";
import { blocksOf, itemsOf } from "./blocks.js";
import { foldMessage } from "./stream.js";

export const createsMessage = ({ method, path }: RecordedRequest): boolean =>
  method === "POST" && path.endsWith("/v1/messages");

/** In a thread the server holds the history, and a request names the message that it carries on from. */
export const previousMessageOf = (request: RecordedRequest): string | undefined =>
  asString(asObject(bodyOf(request).thread)?.previous_message_id);

const USAGE: UsagePaths = {
  // `input_tokens` is only what came after the last cache breakpoint.
  inputTokens: ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"],
  cacheWriteTokens: ["cache_creation_input_tokens"],
  outputTokens: ["output_tokens"],
  cachedTokens: ["cache_read_input_tokens"],
  reasoningTokens: ["output_tokens_details.thinking_tokens"],
};

/** The reply's totals leave out the work of a compaction and of an advisor, which is paid for as well. */
function billingOf({ usage }: JsonObject): Billing {
  const extras = asObjects(asObject(usage)?.iterations)
    .filter(({ type }) => type === "compaction" || type === "advisor_message")
    .map((iteration) => ({ model: iteration.model, usage: iteration }));
  return { provider: "anthropic", reply: { usage }, extras };
}

function toolOf({ input_schema, ...tool }: JsonObject): JsonObject {
  const rest = omit(tool, ["cache_control"]);
  return input_schema ? { ...rest, type: "function", parameters: input_schema } : rest;
}

function toolChoiceOf({ type, name }: JsonObject): Json | undefined {
  if (type === "tool") return { type: "function", name };
  return type === "any" ? "required" : type;
}

function setupOf(body: JsonObject, turn: TurnReading["turn"]): Setup {
  const { effort, format = body.output_format } = asObject(body.output_config) ?? {};
  const choice = asObject(body.tool_choice) ?? {};
  const json = asObject(format);
  return translatedSetup(turn, {
    temperature: body.temperature,
    top_p: body.top_p,
    max_output_tokens: body.max_tokens,
    effort,
    tool_choice: toolChoiceOf(choice),
    parallel_tool_calls: choice.disable_parallel_tool_use ? false : undefined,
    format: json && { name: "output", ...json },
  });
}

const STOPPED_EARLY = new Set([
  "max_tokens",
  "model_context_window_exceeded",
  "refusal",
  "schema_enforcement_failed",
  "server_timeout",
  "pause_turn",
  "compaction",
]);

export function readMessageTurn({ request, response }: Exchange): TurnReading {
  const body = bodyOf(request);
  const isDialogue = createsMessage(request);
  const reply = foldMessage(response) ?? (isDialogue ? unreadableReply(response) : {});
  const finishReason = asString(reply.stop_reason);
  const turn: TurnReading["turn"] = {
    api: "anthropic",
    model: asString(reply.model) ?? asString(body.model),
    instructions: paragraphsOf(blocksOf(body.system)) || undefined,
    tools: asObjects(body.tools).map(toolOf),
    params: omit(body, ["messages", "system", "tools", "thread"]),
    ...replyFacts({ id: reply.id, error: reply.error }, response.status),
    usage: translatedUsage(reply.usage, USAGE),
    billing: billingOf(reply),
    finishReason,
    ...(STOPPED_EARLY.has(finishReason ?? "") && { status: "incomplete" }),
  };
  const asked = body.prompt ? [{ content: body.prompt }] : asObjects(body.messages);
  return {
    turn,
    input: readItems(asked.flatMap(itemsOf), "input"),
    output: readItems(itemsOf({ role: "assistant", content: reply.content ?? reply.completion }), "output"),
    previousId: previousMessageOf(request),
    isDialogue,
    isGenerated: reply.content !== undefined,
    otherChoices: [],
    setup: setupOf(body, turn),
  };
}
