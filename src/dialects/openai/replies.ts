import { bodyOf, type Exchange, type RecordedResponse } from "../../core/http/exchange.js";
import {
  asNumber,
  asObject,
  asObjects,
  asString,
  type Json,
  type JsonObject,
} from "../../core/json/values.js";
import type { Billing, Setup, Turn, TurnError, TurnReading, Usage } from "../../core/turn.js";
import { folding } from "../folding.js";
import { inputItems, readItems, textOf } from "../items/read.js";

/** Reads the Responses names or the chat ones. */
export function readUsage(value: Json | undefined): Usage | undefined {
  const usage = asObject(value);
  if (!usage) return undefined;
  const inputTokens = asNumber(usage.input_tokens ?? usage.prompt_tokens) ?? 0;
  const outputTokens = asNumber(usage.output_tokens ?? usage.completion_tokens) ?? 0;
  const input = asObject(usage.input_tokens_details ?? usage.prompt_tokens_details);
  const output = asObject(usage.output_tokens_details ?? usage.completion_tokens_details);
  return {
    inputTokens,
    outputTokens,
    totalTokens: asNumber(usage.total_tokens) ?? inputTokens + outputTokens,
    cachedTokens: asNumber(input?.cached_tokens) ?? 0,
    reasoningTokens: asNumber(output?.reasoning_tokens) ?? 0,
  };
}

/** Each of OpenAI's APIs names its counts in its own way, and a compatible server may use any of them on any route. */
function billingOf({ object, usage, service_tier }: JsonObject): Billing | undefined {
  const counts = asObject(usage);
  if (!counts) return undefined;
  const as = (flavor: string, reply: JsonObject = { usage, service_tier }): Billing => ({
    provider: "openai",
    flavor,
    reply,
  });
  if ("prompt_tokens" in counts) return as("completion_tokens" in counts ? "chat" : "embeddings");
  // A transcription counts its audio as the Realtime API does.
  if (counts.input_token_details) return as("realtime", { response: { usage } });
  const isImage = object !== "response" && asObject(counts.input_tokens_details)?.image_tokens !== undefined;
  return as(isImage ? "images" : "responses");
}

function readError(reply: JsonObject, httpStatus: number): TurnError | undefined {
  const status = httpStatus >= 400 ? httpStatus : undefined;
  if (!reply.error && !status && reply.status !== "failed") return undefined;
  const { message, type, code } = asObject(reply.error) ?? { message: reply.error };
  return {
    message: asString(message) || (status ? `HTTP ${status}` : "The response failed."),
    type: asString(type),
    code: asString(code),
    status,
  };
}

export type ReplyFacts = Pick<Turn, "responseId" | "usage" | "billing" | "status" | "finishReason" | "error">;

export function replyFacts(reply: JsonObject, httpStatus = 200): ReplyFacts {
  const error = readError(reply, httpStatus);
  return {
    responseId: asString(reply.id),
    usage: readUsage(reply.usage),
    billing: billingOf(reply),
    status: asString(reply.status) ?? (error ? "failed" : "completed"),
    finishReason: asString(asObject(reply.incomplete_details)?.reason),
    error,
  };
}

export function foldResponseEvents(events: JsonObject[]): JsonObject | undefined {
  const streamed = new Map<number, JsonObject>();
  let response: JsonObject | undefined;
  let error: JsonObject | undefined;
  for (const event of events) {
    response = asObject(event.response) ?? response;
    if (event.type === "error") error = asObject(event.error) ?? event;
    const item = asObject(event.item);
    if (item) streamed.set(asNumber(event.output_index) ?? streamed.size, item);
  }
  if (!response) return error ? { error } : events.at(-1);
  // Some servers end with an empty `output` and leave the items to their own events.
  const final = asObjects(response.output);
  const output = final.length ? final : [...streamed].sort(([a], [b]) => a - b).map(([, item]) => item);
  return { ...response, output, ...(error && !response.error && { status: "failed", error }) };
}

// Nearly all of a stream, and of no use in folding it.
const DELTA_FRAME = /^event: response\.[\w.]+\.delta\r?\n/;

export const foldResponse = folding(foldResponseEvents, DELTA_FRAME);

/** Stands in for a reply that could not be folded. */
export const unreadableReply = ({ status }: RecordedResponse): JsonObject => ({
  error: { message: `The reply (HTTP ${status}) is neither a JSON object nor an event stream.` },
});

export function setupOf(turn: TurnReading["turn"], reply: JsonObject): Setup {
  // A response repeats its request's settings with the defaults filled in. A spread is several times slower here.
  const settings: JsonObject = Object.assign({}, turn.params, reply);
  const { instructions } = reply;
  const texts = Array.isArray(instructions)
    ? asObjects(instructions).map(({ content }) => textOf(content))
    : [turn.instructions];
  const tools = asObjects(reply.tools);
  const format = asObject(asObject(turn.params.text)?.format ?? turn.params.response_format)?.type;
  const created = asNumber(reply.created_at ?? reply.created);
  const effort = settings.reasoning_effort;
  return {
    instructions: texts.flatMap((text) => text || []),
    tools: tools.length > 0 ? tools : turn.tools,
    settings: {
      ...settings,
      max_output_tokens: settings.max_output_tokens ?? settings.max_completion_tokens ?? settings.max_tokens,
      reasoning: asObject(settings.reasoning) ?? (effort ? { effort } : undefined),
    },
    wantsJson: asString(format)?.startsWith("json") ?? false,
    createdAt: created === undefined ? undefined : created * 1000,
  };
}

/** What a call that is no part of a conversation, such as an embedding, shows of a turn. */
export function readOtherCall({ request, response }: Exchange, reply: JsonObject = {}): TurnReading {
  const body = bodyOf(request);
  const turn: TurnReading["turn"] = {
    api: "responses",
    model: asString(reply.model) ?? asString(body.model),
    tools: [],
    params: body,
    ...replyFacts(reply, response.status),
    ...(asObject(reply.usage)?.total_tokens === undefined && { usage: undefined }),
  };
  const input = readItems(inputItems(body.input ?? body.messages ?? body.prompt), "input");
  const output = readItems(asObjects(reply.output), "output");
  return {
    turn,
    input,
    output,
    isDialogue: false,
    isGenerated: false,
    otherChoices: [],
    setup: setupOf(turn, reply),
  };
}
