import { type JsonObject, omit } from "../../core/json.js";
import { type Conversation, isUnfinished, type Setup, type Turn } from "../../core/turn.js";
import { generic } from "../../dialects/generic/index.js";
import { readTurn } from "../../dialects/index.js";
import { messagesOf } from "./messages.js";
import { chatTools, completionParams } from "./request-fields.js";
import { type EvaluationRow, STATUS } from "./schema.js";

function setupOf(turn: Turn | undefined): Setup | undefined {
  const recording = turn?.entry?.recording;
  return recording?.kind === "http" ? readTurn(recording).setup : undefined;
}

function statusOf(turn: Turn | undefined): EvaluationRow["rollout_status"] {
  if (turn?.error) return { code: STATUS.internal, message: turn.error.message };
  if (turn?.status === "cancelled") return { code: STATUS.cancelled, message: "The response was cancelled." };
  if (isUnfinished(turn?.status)) return { code: STATUS.running, message: "The response had not ended." };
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
    ...(others.length > 0 && { other_items: others.map(({ raw }) => omit(raw, [...generic.fields.opaque])) }),
    ...(unresolved.length > 0 && { unresolved: unresolved.map(({ kind, id }) => ({ kind, id })) }),
  };
}

/**
 * The one converter. Instructions, tools, parameters and usage are those of the last response, which is all that
 * the API tells of a conversation. Pass that response's setup when it did not come from a recording.
 */
export function conversationRow(conversation: Conversation, retrieved?: Setup): EvaluationRow {
  const turn = conversation.turns.findLast(({ api }) => api !== "compact") ?? conversation.turns.at(-1);
  const {
    instructions = [],
    tools: offered = [],
    settings = {},
    createdAt,
  } = retrieved ?? setupOf(turn) ?? {};
  const tools = offered.flatMap(chatTools);
  const created = new Date(createdAt ?? Number.NaN);
  const { usage, finishReason } = turn ?? {};
  return {
    messages: [...instructions.map((content) => ({ role: "system", content })), ...messagesOf(conversation)],
    ...(tools.length > 0 && { tools }),
    input_metadata: {
      row_id: conversation.id,
      completion_params: completionParams(turn?.model, settings),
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
    ...(created.getUTCFullYear() < 10_000 && { created_at: created.toISOString() }),
  };
}
