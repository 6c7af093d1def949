import { bodyOf, jsonResponse, type RecordedRequest } from "../../core/http/exchange.js";
import { asObject, type JsonObject } from "../../core/json/values.js";
import {
  cannotExpress,
  type Draft,
  parsedCalls,
  piecesOf,
  type ReplyWriter,
  STUB_TIME,
} from "../../core/reply-writer.js";
import { asksModel, CHAT, isStreamed } from "./routes.js";

const API = "Ollama's API";

function compose(draft: Draft, request: RecordedRequest): JsonObject {
  const { reasoning: thinking, text = "", refusal = "", toolCalls, truncated, usage } = draft;
  const isChat = request.path === CHAT;
  if (!isChat && toolCalls.length > 0) throw cannotExpress(API, "only its chat calls tools");
  const calls = parsedCalls(draft, "call_", API).map(({ id, name, input }, index) => ({
    id,
    function: { index, name, arguments: input },
  }));
  // A local model refuses in ordinary words.
  const said = text + refusal;
  const message = {
    role: "assistant",
    content: said,
    thinking,
    tool_calls: calls.length > 0 ? calls : undefined,
  };
  return {
    model: bodyOf(request).model ?? "stub",
    created_at: new Date(STUB_TIME * 1000).toISOString(),
    ...(isChat ? { message } : { response: said, thinking }),
    done: true,
    done_reason: truncated ? "length" : "stop",
    prompt_eval_count: usage.inputTokens,
    eval_count: usage.outputTokens,
  };
}

/** Tool calls come whole, on a line before the last. */
function linesOf({ message, response, thinking, ...ending }: JsonObject): JsonObject[] {
  const said = asObject(message) ?? { content: response, thinking };
  const shaped = ({ content = "", ...rest }: JsonObject): JsonObject =>
    message ? { message: { role: "assistant", content, ...rest } } : { response: content, ...rest };
  const pieces = [
    ...piecesOf(said.thinking).map((piece) => ({ thinking: piece })),
    ...piecesOf(said.content).map((piece) => ({ content: piece })),
    ...(said.tool_calls ? [{ tool_calls: said.tool_calls }] : []),
  ];
  const { model, created_at } = ending;
  return [
    ...pieces.map((piece) => ({ model, created_at, ...shaped(piece), done: false })),
    { ...ending, ...shaped({}) },
  ];
}

export const ollamaWriter: ReplyWriter = {
  accepts: asksModel,
  compose,
  writeReply(reply, request) {
    if (!isStreamed(request)) return jsonResponse(200, reply);
    const body = linesOf(reply).map((line) => `${JSON.stringify(line)}\n`);
    return { status: 200, headers: { "content-type": "application/x-ndjson" }, body };
  },
  styles: (request) => [false, true].map((stream) => ({ ...request, body: { ...bodyOf(request), stream } })),
};
