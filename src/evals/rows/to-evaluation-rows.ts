import { isDeepStrictEqual } from "node:util";
import { asObject, asString, type JsonObject, omit } from "../../core/json/values.js";
import { costOf, type Prices } from "../../core/prices.js";
import { httpRecordingOf, isJudges } from "../../core/recording.js";
import {
  acceptedChanges,
  type Conversation,
  type Item,
  isUnfinished,
  isUserMessage,
  type Session,
  type Setup,
  type Turn,
} from "../../core/turn.js";
import { generic } from "../../dialects/generic/index.js";
import { readTurn } from "../../dialects/index.js";
import { endUserOf } from "../../dialects/items/facts.js";
import type { SessionStream } from "../../transcript/reader.js";
import { checkSession } from "../../transcript/session.js";
import type { AnswerSetup } from "./ground-truth.js";
import { messagesOf } from "./messages.js";
import { type EvaluationRow, STATUS, usageFields } from "./schema.js";
import { completionParams, rowTools } from "./setup-fields.js";

/** What a row says of how one turn was asked. */
function fieldsOf(turn: Turn | undefined, retrieved?: Setup) {
  const recording = httpRecordingOf(turn?.entry);
  const {
    instructions = [],
    tools = [],
    settings = {},
    createdAt,
  } = retrieved ?? (recording && readTurn(recording).setup) ?? {};
  const created = new Date(createdAt ?? turn?.startedAt ?? Number.NaN);
  return {
    instructions,
    tools: tools.flatMap(rowTools),
    completion_params: completionParams(turn?.model, settings),
    created_at: created.getUTCFullYear() < 10_000 ? created.toISOString() : undefined,
    metadata: { ...recording?.traced?.metadata, ...asObject(settings.metadata) },
    accepted: turn && acceptedChanges(turn),
  };
}
type TurnFields = ReturnType<typeof fieldsOf>;

/** What was otherwise for an earlier answer than it is in the row, as after a handoff. */
function answerSetup(own: TurnFields, last: TurnFields, opener: Item | undefined): AnswerSetup {
  // An answer that came as history was not bound by the choice of the request that brought it.
  const { tool_choice, ...unbound } = own.completion_params;
  const completion_params = opener?.origin === "output" ? own.completion_params : unbound;
  return {
    ...(own.created_at && { created_at: own.created_at }),
    ...(own.accepted && opener?.origin === "output" && { accepted: own.accepted }),
    ...(!isDeepStrictEqual(own.instructions, last.instructions) && {
      instructions: own.instructions,
      replaces: last.instructions.length,
    }),
    ...(!isDeepStrictEqual(own.tools, last.tools) && { tools: own.tools }),
    ...(!isDeepStrictEqual(completion_params, last.completion_params) && { completion_params }),
  };
}

function statusOf(turn: Turn | undefined): EvaluationRow["rollout_status"] {
  if (turn?.error) return { code: STATUS.internal, message: turn.error.message };
  if (turn?.status === "cancelled") return { code: STATUS.cancelled, message: "The response was cancelled." };
  if (turn?.status === "incomplete")
    return { code: STATUS.incomplete, message: `The response was cut short (${turn.finishReason}).` };
  if (isUnfinished(turn?.status)) return { code: STATUS.running, message: "The response had not ended." };
  return { code: STATUS.finished, message: "Rollout finished" };
}

/** What the traces that a conversation came from say of it, and what they lacked. */
function traceData(turns: Turn[]): JsonObject {
  const marks = turns.flatMap((turn) => httpRecordingOf(turn.entry)?.traced ?? []);
  const session_id = marks.findLast(({ session }) => session)?.session;
  const user = marks.findLast((mark) => mark.user)?.user;
  const lacks = [...new Set(marks.flatMap((mark) => mark.lacks ?? []))];
  return {
    ...(session_id && { session_id }),
    ...(user && { user }),
    ...(lacks.length > 0 && { trace_lacks: lacks }),
  };
}

/** Where the row came from, and the items that have no form as a message. */
function sessionData(
  { conversationId, items, turns, unresolved }: Conversation,
  turn: Turn | undefined,
): JsonObject {
  const others = items.filter(({ kind }) => kind === "other" || kind === "compaction");
  const accepted = turns.map(acceptedChanges).filter((changed) => changed !== undefined);
  const user = turns.map(({ params }) => endUserOf(params)).findLast(Boolean);
  return {
    ...(user && { user }),
    ...(accepted.length > 0 && { accepted: [...new Set(accepted.flat())] }),
    ...(turn?.responseId && { response_id: turn.responseId }),
    ...(conversationId && { conversation_id: conversationId }),
    ...traceData(turns),
    ...(others.length > 0 && {
      other_items: others.map(({ raw }) => omit(raw, [...generic.text.fields.opaque])),
    }),
    ...(unresolved.length > 0 && { unresolved: unresolved.map(({ kind, id }) => ({ kind, id })) }),
  };
}

/** What some turns used, cost and took together. Each is absent unless it is known of all. */
function totalsOf(turns: { turn?: Turn; at?: string }[], prices?: Prices) {
  const calls = turns.map(({ turn, at }) => {
    const askedModel = asString(turn?.params.model);
    const upstream = httpRecordingOf(turn?.entry)?.request.upstream;
    return { usage: turn?.usage, cost: costOf({ ...turn, askedModel, upstream, at }, prices) };
  });
  const totalMs = turns.reduce((total, { turn }) => total + (turn?.durationMs ?? Number.NaN), 0);
  return { ...usageFields(calls), ...(!Number.isNaN(totalMs) && { duration_seconds: totalMs / 1000 }) };
}

/**
 * The one converter. Instructions, tools, parameters and usage are those of the last response, which is all that
 * the API tells of a conversation. Pass that response's setup as `retrieved` when it did not come from a recording.
 */
export function conversationRow(
  conversation: Conversation,
  { retrieved, prices }: { retrieved?: Setup; prices?: Prices },
): EvaluationRow {
  const { turns } = conversation;
  const turn = turns.findLast(({ api }) => api !== "compact") ?? turns.at(-1);
  const last = fieldsOf(turn, retrieved);
  const fields = turns.map((each) => (each === turn || each.api === "compact" ? last : fieldsOf(each)));
  const { messages, openers } = messagesOf(conversation);
  const answers = openers.map((opener) => answerSetup(fields[opener?.turn ?? -1] ?? last, last, opener));
  const metadata = Object.assign({}, ...fields.map((each) => each.metadata));
  const lastAsked = turns.findLastIndex(({ input }) => input.some(isUserMessage));
  const toolLoop = turns
    .map((each, index) => ({ turn: each, at: fields[index]?.created_at }))
    .slice(Math.max(lastAsked, 0))
    // A call that the provider refused used nothing.
    .filter(({ turn: { usage, error } }) => usage || !error);
  return {
    messages: [...last.instructions.map((content) => ({ role: "system", content })), ...messages],
    ...(last.tools.length > 0 && { tools: last.tools }),
    input_metadata: {
      row_id: conversation.id,
      completion_params: last.completion_params,
      session_data: {
        ...sessionData(conversation, turn),
        ...(Object.keys(metadata).length > 0 && { metadata }),
        ...(answers.some((answer) => !isDeepStrictEqual(answer, { created_at: last.created_at })) && {
          answers,
        }),
      },
    },
    rollout_status: statusOf(turn),
    execution_metadata: {
      ...totalsOf([{ turn, at: last.created_at }], prices),
      ...(turn?.finishReason && { finish_reason: turn.finishReason }),
      ...(toolLoop.some((each) => each.turn !== turn) && {
        extra: { tool_loop: totalsOf(toolLoop, prices) },
      }),
    },
    ...(last.created_at && { created_at: last.created_at }),
  };
}

/** One row for each of the session's conversations, in the order in which they began. A judge's are left out. */
export function toEvaluationRows(session: Session, { prices }: { prices?: Prices } = {}): EvaluationRow[] {
  checkSession(session, "toEvaluationRows");
  return [...eachRow(session, prices)];
}

/** The same rows one at a time, for a session that is large. */
export function* eachRow(session: SessionStream, prices?: Prices): Generator<EvaluationRow> {
  for (const { row } of rowsWithSources(session, prices)) yield row;
}

/** A row, with the conversation that it was made from and the name of its session. */
export interface SourcedRow {
  row: EvaluationRow;
  conversation: Conversation;
  session: string;
}

export function* rowsWithSources(session: SessionStream, prices?: Prices): Generator<SourcedRow> {
  const trunks = new Map<string, string>();
  for (const conversation of session.conversations) {
    if (conversation.turns.some(({ entry }) => entry && isJudges(entry))) continue;
    const row = conversationRow(conversation, { prices });
    row.input_metadata.session_data = { session: session.name, ...row.input_metadata.session_data };
    // Branches share their first turns, so they are one cluster with the conversation that they left.
    const from = conversation.branch?.from;
    if (from) {
      row.input_metadata.cluster_id = trunks.get(from) ?? from;
      trunks.set(conversation.id, row.input_metadata.cluster_id);
    }
    yield { row, conversation, session: session.name };
  }
}
