import { asNumber, asObject, asString, type Json, type JsonObject } from "../core/json.js";
import type { Turn, TurnError, Usage } from "../core/turn.js";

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

export type ReplyFacts = Pick<Turn, "responseId" | "usage" | "status" | "finishReason" | "error">;

export function replyFacts(reply: JsonObject, httpStatus = 200): ReplyFacts {
  const error = readError(reply, httpStatus);
  return {
    responseId: asString(reply.id),
    usage: readUsage(reply.usage),
    status: asString(reply.status) ?? (error ? "failed" : "completed"),
    finishReason: asString(asObject(reply.incomplete_details)?.reason),
    error,
  };
}

/** The turns' usage, added up. A turn that branches share counts once. */
export function totalUsage(turns: Iterable<Turn>): Usage {
  const total: Usage = {
    inputTokens: 0,
    outputTokens: 0,
    totalTokens: 0,
    cachedTokens: 0,
    reasoningTokens: 0,
  };
  for (const { usage } of new Set(turns)) {
    for (const field of Object.keys(total) as (keyof Usage)[]) total[field] += usage?.[field] ?? 0;
  }
  return total;
}
