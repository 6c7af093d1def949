import { bodyOf, jsonResponse, type RecordedRequest } from "../../core/http/exchange.js";
import { formatFrame } from "../../core/http/sse.js";
import { asNumber, asObject, asObjects, type JsonObject, omit } from "../../core/json/values.js";
import {
  argumentsText,
  cannotExpress,
  type Draft,
  piecesOf,
  type ReplyWriter,
  STUB_TIME,
  streamResponse,
  stubId,
} from "../../core/reply-writer.js";
import { stylesOf } from "../styles.js";

export const CHAT = "/v1/chat/completions";
const MAX_CHOICES = 128;

/** The message's calls, under the field that is also the reason to stop. */
function callsOf(draft: Draft, { tools, functions }: JsonObject): JsonObject {
  const [first, second] = draft.toolCalls;
  if (!first) return {};
  if (functions && !tools) {
    if (second)
      throw cannotExpress("Chat Completions", "a request with `functions` gets one call. Give it one");
    return { function_call: { name: first.name, arguments: argumentsText(first.input) } };
  }
  const tool_calls = draft.toolCalls.map(({ name, input }, index) => ({
    id: stubId("call_", draft, index),
    ...(asObjects(tools).some(({ custom }) => asObject(custom)?.name === name)
      ? { type: "custom", custom: { name, input: argumentsText(input) } }
      : { type: "function", function: { name, arguments: argumentsText(input) } }),
  }));
  return { tool_calls };
}

function compose(draft: Draft, request: RecordedRequest): JsonObject {
  const body = bodyOf(request);
  const { text = null, refusal = null, reasoning, truncated, usage } = draft;
  const calls = callsOf(draft, body);
  const message = { role: "assistant", content: text, refusal, reasoning_content: reasoning, ...calls };
  const finish_reason = truncated ? "length" : (Object.keys(calls)[0] ?? "stop");
  const length = Math.min(asNumber(body.n) ?? 1, MAX_CHOICES);
  return {
    id: stubId("chatcmpl-", draft),
    object: "chat.completion",
    created: STUB_TIME,
    model: body.model ?? "stub",
    choices: Array.from({ length }, (_, index) => ({ index, message, finish_reason })),
    usage: {
      prompt_tokens: usage.inputTokens,
      completion_tokens: usage.outputTokens,
      total_tokens: usage.totalTokens,
      prompt_tokens_details: { cached_tokens: usage.cachedTokens },
      completion_tokens_details: { reasoning_tokens: usage.reasoningTokens },
    },
  };
}

function callDeltas(call: JsonObject, index: number): JsonObject[] {
  const [kind, field] = call.custom ? ["custom", "input"] : ["function", "arguments"];
  const called = asObject(call[kind]) ?? {};
  const pieces = piecesOf(called[field]);
  return [
    { ...call, [kind]: pieces.length > 0 ? { ...called, [field]: "" } : called },
    ...pieces.map((piece) => ({ [kind]: { [field]: piece } })),
  ].map((piece) => ({ tool_calls: [{ ...piece, index }] }));
}

/** Fields that OpenAI's SDK does not know come whole, since it would keep only their last piece. */
function messageDeltas({ tool_calls, ...message }: JsonObject): JsonObject[] {
  const texts = ["content", "refusal"].filter((field) => typeof message[field] === "string");
  return [
    { role: "assistant", ...message, ...Object.fromEntries(texts.map((field) => [field, ""])) },
    ...texts.flatMap((field) => piecesOf(message[field]).map((piece) => ({ [field]: piece }))),
    ...asObjects(tool_calls).flatMap(callDeltas),
  ];
}

function chunkFrames({ choices, usage, ...completion }: JsonObject, withUsage: boolean): string[] {
  const chunks: JsonObject[] = asObjects(choices)
    .flatMap(({ message, index = 0, ...ending }) => [
      ...messageDeltas(asObject(message) ?? {}).map((delta) => ({ index, delta, finish_reason: null })),
      { index, delta: {}, ...ending },
    ])
    .map((choice) => ({ choices: [{ logprobs: null, ...choice }], usage: withUsage ? null : undefined }));
  if (withUsage && usage) chunks.push({ choices: [], usage });
  return [
    ...chunks.map((chunk) => JSON.stringify({ ...completion, object: "chat.completion.chunk", ...chunk })),
    "[DONE]",
  ].map((data) => formatFrame(undefined, data));
}

export const chatWriter: ReplyWriter = {
  accepts: ({ method, path }) => method === "POST" && path === CHAT,
  compose,
  writeReply(reply, request) {
    const { stream, stream_options } = bodyOf(request);
    if (stream === true)
      return streamResponse(chunkFrames(reply, asObject(stream_options)?.include_usage === true));
    // A folded stream has its padding, and lacks the fields that were null throughout.
    const choices = asObjects(reply.choices).map((choice) => ({
      logprobs: null,
      ...choice,
      message: choice.message && { refusal: null, ...asObject(choice.message) },
    }));
    return jsonResponse(200, { ...omit(reply, ["obfuscation"]), choices });
  },
  styles(request) {
    // Folding a stream drops the one, and the other is encoded differently in a stream.
    const { logprobs, audio } = bodyOf(request);
    return logprobs || audio ? [] : stylesOf(request, [{ include_usage: true }, { include_usage: false }]);
  },
};
