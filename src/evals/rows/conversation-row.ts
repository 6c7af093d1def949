import { asNumber, asObjects, type JsonObject, omit } from "../../core/json.js";
import type { Conversation, Turn } from "../../core/turn.js";
import { foldReply } from "../../dialects/fold.js";
import { isPending, textOf } from "../../dialects/responses/items.js";
import { messagesOf } from "./messages.js";
import { chatTools, completionParams } from "./request-fields.js";
import { type EvaluationRow, type Message, STATUS } from "./schema.js";

function replyOf(turn: Turn | undefined): JsonObject {
  const recording = turn?.entry?.recording;
  return (recording?.kind === "http" && foldReply(recording.response)) || {};
}

function systemMessages(turn: Turn | undefined, { instructions }: JsonObject): Message[] {
  const texts = Array.isArray(instructions)
    ? asObjects(instructions).map(({ content }) => textOf(content))
    : [turn?.instructions];
  return texts.flatMap((content) => (content ? [{ role: "system", content }] : []));
}

function statusOf(turn: Turn | undefined): EvaluationRow["rollout_status"] {
  if (turn?.error) return { code: STATUS.internal, message: turn.error.message };
  if (turn?.status === "cancelled") return { code: STATUS.cancelled, message: "The response was cancelled." };
  if (isPending({ status: turn?.status }))
    return { code: STATUS.running, message: "The response had not ended." };
  return { code: STATUS.finished, message: "Rollout finished" };
}

/** Where the row came from, and the items that have no form as a message. */
function sessionData(
  { conversationId, items, unresolved }: Conversation,
  turn: Turn | undefined,
): JsonObject {
  const others = items.filter(({ kind }) => kind === "other" || kind === "compaction");
  return {
    ...(turn?.responseId && { response_id: turn.responseId }),
    ...(conversationId && { conversation_id: conversationId }),
    ...(others.length > 0 && { other_items: others.map(({ raw }) => omit(raw, ["encrypted_content"])) }),
    ...(unresolved.length > 0 && { unresolved: unresolved.map(({ kind, id }) => ({ kind, id })) }),
  };
}

/**
 * The one converter. Instructions, tools, parameters and usage are those of the last response, which is all that
 * the API tells of a conversation. Pass that response when it did not come from a recording.
 */
export function conversationRow(conversation: Conversation, retrieved?: JsonObject): EvaluationRow {
  const turn = conversation.turns.findLast(({ api }) => api !== "compact") ?? conversation.turns.at(-1);
  // A response repeats its request's settings with the defaults filled in.
  const reply = retrieved ?? replyOf(turn);
  const echoedTools = asObjects(reply.tools);
  const tools = (echoedTools.length > 0 ? echoedTools : (turn?.tools ?? [])).flatMap(chatTools);
  const createdAt = new Date((asNumber(reply.created_at ?? reply.created) ?? Number.NaN) * 1000);
  const { usage, finishReason } = turn ?? {};
  return {
    messages: [...systemMessages(turn, reply), ...messagesOf(conversation)],
    ...(tools.length > 0 && { tools }),
    input_metadata: {
      row_id: conversation.id,
      completion_params: completionParams(turn?.model, { ...turn?.params, ...reply }),
      session_data: sessionData(conversation, turn),
    },
    rollout_status: statusOf(turn),
    execution_metadata: {
      ...(usage && {
        usage: {
          prompt_tokens: usage.inputTokens,
          completion_tokens: usage.outputTokens,
          total_tokens: usage.totalTokens,
        },
      }),
      ...(finishReason && { finish_reason: finishReason }),
    },
    ...(createdAt.getUTCFullYear() < 10_000 && { created_at: createdAt.toISOString() }),
  };
}
