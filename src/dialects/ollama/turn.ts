// Ollama's messages are those of chat completions in another spelling. So a call is translated, and read as one of those.
import { bodyOf, type Exchange, jsonResponse } from "../../core/http/exchange.js";
import {
  asNumber,
  asObject,
  asObjects,
  asString,
  isObject,
  type Json,
  type JsonObject,
  omit,
  stringsOf,
} from "../../core/json/values.js";
import type { TurnReading } from "../../core/turn.js";
import { readChatTurn } from "../chat/turn.js";
import { dataUrl } from "../message-items.js";
import { readOtherCall, unreadableReply } from "../openai/replies.js";
import { asksModel } from "./routes.js";
import { foldLines } from "./stream.js";

/** A picture comes as bare base64, whose first letters tell its kind. */
const IMAGE_TYPES: Record<string, string> = { "/9j/": "image/jpeg", R0lG: "image/gif", UklG: "image/webp" };

const imagePart = (base64: string): JsonObject => ({
  type: "image_url",
  image_url: { url: dataUrl(IMAGE_TYPES[base64.slice(0, 4)] ?? "image/png", base64) },
});

function chatMessage({ images, thinking, tool_name, ...message }: JsonObject): JsonObject {
  const pictures = stringsOf(images).map(imagePart);
  return {
    ...message,
    ...(pictures.length > 0 && { content: [{ type: "text", text: message.content ?? "" }, ...pictures] }),
    ...(thinking && { reasoning: thinking }),
    ...(tool_name && { name: tool_name }),
  };
}

/** What either route gives the model to read. */
export function messagesOf(body: Json | undefined): JsonObject[] {
  const { messages, system, prompt, images } = asObject(body) ?? {};
  if (prompt === undefined) return asObjects(messages);
  return [
    ...(system ? [{ role: "system", content: system }] : []),
    { role: "user", content: prompt, images },
  ];
}

function chatRequest(body: JsonObject): JsonObject {
  const { model, tools, format, think } = body;
  const { temperature, top_p, num_predict } = asObject(body.options) ?? {};
  const json = isObject(format)
    ? { type: "json_schema", json_schema: { name: "output", schema: format } }
    : { type: "json_object" };
  return {
    model,
    messages: messagesOf(body).map(chatMessage),
    tools,
    temperature,
    top_p,
    // A negative number stands for no limit.
    max_tokens: (asNumber(num_predict) ?? 0) > 0 ? num_predict : undefined,
    reasoning_effort: asString(think),
    response_format: format ? json : undefined,
  };
}

function usageOf({ prompt_eval_count, eval_count }: JsonObject): JsonObject | undefined {
  const [input, output] = [asNumber(prompt_eval_count) ?? 0, asNumber(eval_count) ?? 0];
  return input + output > 0
    ? { prompt_tokens: input, completion_tokens: output, total_tokens: input + output }
    : undefined;
}

function completionOf(reply: JsonObject): JsonObject {
  const { model, error, response, thinking, done_reason } = reply;
  const message =
    asObject(reply.message) ?? (response === undefined ? undefined : { content: response, thinking });
  const choices = message && [{ message: chatMessage(message), finish_reason: done_reason }];
  return { model, error, choices, usage: usageOf(reply) };
}

export function readOllamaTurn({ request, response }: Exchange): TurnReading {
  const [body, reply] = [bodyOf(request), foldLines(response)];
  if (!asksModel(request)) return readOtherCall({ request, response }, completionOf(reply ?? {}));
  const completion = reply ? completionOf(reply) : unreadableReply(response);
  const reading = readChatTurn(
    { request: { ...request, body: chatRequest(body) }, response: jsonResponse(response.status, completion) },
    true,
  );
  const params = omit(body, ["messages", "system", "prompt", "images", "tools"]);
  return { ...reading, turn: { ...reading.turn, api: "ollama", params } };
}
