import { bodyOf, type RecordedRequest } from "../../core/http/exchange.js";
import { asObject, asObjects, type Json, type JsonObject } from "../../core/json/values.js";
import {
  argumentsText,
  type Draft,
  parsedCalls,
  piecesOf,
  type ReplyWriter,
  stopOf,
  stubId,
} from "../../core/reply-writer.js";
import { namedFrame, plainOrStreamed, stylesOf } from "../styles.js";
import { createsMessage } from "./turn.js";

const API = "Anthropic's Messages API";
const STOP_REASONS = { refusal: "refusal", truncated: "max_tokens" };

function compose(draft: Draft, request: RecordedRequest): JsonObject {
  const { reasoning, text, refusal, toolCalls, usage } = draft;
  const stop = stopOf(draft, API);
  const thought = { type: "thinking", thinking: reasoning, signature: stubId("", draft) };
  return {
    id: stubId("msg_", draft),
    type: "message",
    role: "assistant",
    model: bodyOf(request).model ?? "stub",
    content: [
      ...(reasoning === undefined ? [] : [thought]),
      ...[text, refusal].filter(Boolean).map((text) => ({ type: "text", text })),
      ...parsedCalls(draft, "toolu_", API).map((call) => ({ type: "tool_use", ...call })),
    ],
    stop_reason: stop ? STOP_REASONS[stop] : toolCalls.length > 0 ? "tool_use" : "end_turn",
    stop_sequence: null,
    stop_details: stop === "refusal" ? { type: "refusal", category: null, explanation: refusal } : null,
    usage: {
      input_tokens: usage.inputTokens,
      cache_creation_input_tokens: 0,
      cache_read_input_tokens: 0,
      output_tokens: usage.outputTokens,
    },
  };
}

const deltasOf = (type: string, field: string, text: Json | undefined): JsonObject[] =>
  piecesOf(text).map((piece) => ({ type, [field]: piece }));

/** What a block lacks at its start, and the deltas that fill that in. Other blocks come whole. */
function streamed(block: JsonObject): [empty: JsonObject, deltas: JsonObject[]] {
  const { type, text, citations, thinking, signature, input } = block;
  if (type === "text") {
    const cited = asObjects(citations).map((citation) => ({ type: "citations_delta", citation }));
    return [{ text: "", citations: citations && [] }, [...cited, ...deltasOf("text_delta", "text", text)]];
  }
  if (type === "thinking") {
    const signed = { type: "signature_delta", signature };
    return [{ thinking: "", signature: "" }, [...deltasOf("thinking_delta", "thinking", thinking), signed]];
  }
  if (input === undefined) return [{}, []];
  return [{ input: {} }, deltasOf("input_json_delta", "partial_json", argumentsText(input))];
}

function blockEvents(block: JsonObject, index: number): JsonObject[] {
  const [empty, deltas] = streamed(block);
  return [
    { type: "content_block_start", index, content_block: { ...block, ...empty } },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ];
}

function messageEvents(message: JsonObject): JsonObject[] {
  const { content, stop_reason, stop_sequence, stop_details, container, usage } = message;
  const unstopped = { stop_reason: null, stop_sequence: null, stop_details: stop_details && null };
  return [
    {
      type: "message_start",
      message: { ...message, ...unstopped, content: [], usage: { ...asObject(usage), output_tokens: 0 } },
    },
    ...asObjects(content).flatMap(blockEvents),
    { type: "message_delta", delta: { stop_reason, stop_sequence, stop_details, container }, usage },
    { type: "message_stop" },
  ];
}

export const messageWriter: ReplyWriter = {
  accepts: createsMessage,
  compose,
  writeReply: plainOrStreamed((reply) => messageEvents(reply).map(namedFrame)),
  styles: stylesOf,
};
