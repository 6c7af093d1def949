import { jsonResponse } from "../../core/http/exchange.js";
import { formatFrame } from "../../core/http/sse.js";
import { asObject, asObjects, type JsonObject } from "../../core/json/values.js";
import {
  argumentsText,
  type Draft,
  parsedCalls,
  piecesOf,
  type ReplyWriter,
  stopOf,
  stubId,
} from "../../core/reply-writer.js";
import { messageWriter } from "../anthropic/writer.js";
import { chunkFrame, framedResponse } from "./frames.js";
import { asMessagesRequest, converses, invokesClaude, isStreamed, withRoute } from "./routes.js";
import { contentOf } from "./stream.js";

const API = "Bedrock's Converse API";
const STOP_REASONS = { refusal: "content_filtered", truncated: "max_tokens" };

function composeConverse(draft: Draft): JsonObject {
  const { reasoning, text, refusal, toolCalls } = draft;
  const { inputTokens, outputTokens, totalTokens } = draft.usage;
  const stop = stopOf(draft, API);
  const thought = { reasoningContent: { reasoningText: { text: reasoning, signature: stubId("", draft) } } };
  const content = [
    ...(reasoning === undefined ? [] : [thought]),
    ...[text, refusal].filter(Boolean).map((text) => ({ text })),
    ...parsedCalls(draft, "tooluse_", API).map(({ id, ...call }) => ({
      toolUse: { toolUseId: id, ...call },
    })),
  ];
  return {
    output: { message: { role: "assistant", content } },
    stopReason: stop ? STOP_REASONS[stop] : toolCalls.length > 0 ? "tool_use" : "end_turn",
    usage: { inputTokens, outputTokens, totalTokens },
    metrics: { latencyMs: 0 },
  };
}

/** What opens a block, if anything does, and the deltas that fill it in. */
function streamed(block: JsonObject): { start?: JsonObject; deltas: JsonObject[] } {
  if (block.toolUse) {
    const { input = {}, ...toolUse } = asObject(block.toolUse) ?? {};
    return {
      start: { toolUse },
      deltas: piecesOf(argumentsText(input)).map((input) => ({ toolUse: { input } })),
    };
  }
  if (block.toolResult) {
    const { content, ...toolResult } = asObject(block.toolResult) ?? {};
    return { start: { toolResult }, deltas: [{ toolResult: content }] };
  }
  if (block.citationsContent) {
    const { content, citations } = asObject(block.citationsContent) ?? {};
    return { deltas: [...asObjects(content), ...asObjects(citations).map((citation) => ({ citation }))] };
  }
  const reasoning = asObject(asObject(block.reasoningContent)?.reasoningText);
  if (reasoning) {
    const { text, signature } = reasoning;
    const parts = [...piecesOf(text).map((text) => ({ text })), ...(signature ? [{ signature }] : [])];
    return { deltas: parts.map((reasoningContent) => ({ reasoningContent })) };
  }
  return { deltas: block.text ? piecesOf(block.text).map((text) => ({ text })) : [block] };
}

function converseFrames(reply: JsonObject): string[] {
  const { output: _output, stopReason, additionalModelResponseFields, ...metadata } = reply;
  const frame = (name: string, event: JsonObject): string => formatFrame(name, JSON.stringify(event));
  const blockFrames = (block: JsonObject, contentBlockIndex: number): string[] => {
    const { start, deltas } = streamed(block);
    return [
      ...(start ? [frame("contentBlockStart", { contentBlockIndex, start })] : []),
      ...deltas.map((delta) => frame("contentBlockDelta", { contentBlockIndex, delta })),
      frame("contentBlockStop", { contentBlockIndex }),
    ];
  };
  return [
    frame("messageStart", { role: "assistant" }),
    ...contentOf(reply).flatMap(blockFrames),
    frame("messageStop", { stopReason, additionalModelResponseFields }),
    frame("metadata", metadata),
  ];
}

export const bedrockWriter: ReplyWriter = {
  accepts: (request) => request.method === "POST" && (converses(request) || invokesClaude(request)),
  compose: (draft, request) =>
    converses(request) ? composeConverse(draft) : messageWriter.compose(draft, asMessagesRequest(request)),
  writeReply(reply, request) {
    if (!isStreamed(request)) return jsonResponse(200, reply);
    if (converses(request)) return framedResponse(converseFrames(reply));
    return framedResponse(messageWriter.writeReply(reply, asMessagesRequest(request)).body.map(chunkFrame));
  },
  styles: (request) =>
    (converses(request) ? ["converse", "converse-stream"] : ["invoke", "invoke-with-response-stream"]).map(
      (operation) => withRoute(request, { operation }),
    ),
};
