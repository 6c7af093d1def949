import * as z from "zod";
import { getOrInsert } from "../../core/collections.js";
import { digest } from "../../core/digest.js";
import { messageDigest, messageText, withoutTrailingAnswers } from "./message-text.js";
import { checkRow, type EvaluationRow, type EvaluationRowInput, type Message } from "./schema.js";

const dictionary = z.record(z.string(), z.unknown());

/** How one answer of a conversation came about. What it leaves out is as in the row, which has the last one's. */
const answerSetup = z
  .object({
    created_at: z.string(),
    /** In place of the row's first `replaces` messages. */
    instructions: z.array(z.string()),
    replaces: z.int(),
    /** Where the set-up has changed since the provider gave this answer. */
    accepted: z.array(z.string()),
    tools: z.array(dictionary),
    completion_params: dictionary,
  })
  .partial();
export type AnswerSetup = z.output<typeof answerSetup>;

/**
 * One row for each assistant message: the messages before it, with that message as `ground_truth`.
 * A question that an earlier row has already asked, with the same tools, is skipped.
 */
export function multiTurnAssistantToGroundTruth(rows: readonly EvaluationRowInput[]): EvaluationRow[] {
  const asked = new Set<string>();
  return rows.flatMap((given, rowIndex) => {
    const row = checkRow(given, `Row ${rowIndex + 1}`);
    const { row_id, cluster_id, session_data } = row.input_metadata;
    const { answers, accepted, answer_at, ...otherData } = session_data ?? {};
    const places = row.messages.flatMap(({ role }, index) => (role === "assistant" ? index : []));
    const parsed = z.array(answerSetup).safeParse(answers).data;
    // They go by their order, so they say nothing once somebody has added or removed an answer.
    const setups = parsed?.length === places.length ? parsed : [];
    const digestOf = memoizedDigests();
    const cluster = cluster_id ?? row_id ?? digest(row.messages.map(digestOf).join());

    return places.flatMap((index, number) => {
      const { instructions = [], replaces = 0, tools = row.tools, ...own } = setups[number] ?? {};
      const messages = [
        ...instructions.map((content) => ({ role: "system", content })),
        ...row.messages.slice(replaces, index),
      ];
      const { completion_params = row.input_metadata.completion_params, created_at = row.created_at } = own;
      const question = messages.reduce(
        (sofar, message) => digest(sofar + digestOf(message)),
        digest(JSON.stringify(tools ?? [])),
      );
      const key =
        question + JSON.stringify([completion_params.response_format, completion_params.tool_choice]);
      if (messages.length === 0 || asked.has(key)) return [];
      asked.add(key);
      const ground_truth_accepted = setups.length > 0 ? own.accepted : accepted;
      const ownData = {
        ...(ground_truth_accepted ? { ground_truth_accepted } : {}),
        // In the middle of a tool loop, the last user message does not show where the answer begins.
        ...(messages.at(-1)?.role === "tool" && { answer_at: messages.length }),
      };
      return {
        messages,
        ...(tools?.length && { tools }),
        input_metadata: {
          ...row.input_metadata,
          row_id: `${row_id ?? question}:${index}`,
          cluster_id: cluster,
          completion_params,
          ...((session_data || ownData.answer_at) && { session_data: { ...otherData, ...ownData } }),
        },
        ground_truth: messageText(row.messages[index] as Message),
        ...(created_at && { created_at }),
      };
    });
  });
}

/** A rollout puts its own answer in place of the row's last ones, which are then only what it is compared with. */
export function withAnswerAsGroundTruth(row: EvaluationRow): EvaluationRow {
  const { accepted, ...data } = row.input_metadata.session_data ?? {};
  if (!accepted) return row;
  const trailing = row.messages.slice(withoutTrailingAnswers(row.messages).length);
  const count = trailing.filter(({ role }) => role === "assistant").length;
  const setups = z.array(answerSetup).safeParse(data.answers).data;
  const isAccepted = setups?.slice(setups.length - count).some((setup) => setup.accepted) ?? true;
  const session_data = isAccepted ? { ...data, ground_truth_accepted: accepted } : data;
  return { ...row, input_metadata: { ...row.input_metadata, session_data } };
}

/** Every row of a conversation repeats the messages before it, images and all. */
function memoizedDigests(): (message: Message) => string {
  const digests = new Map<Message, string>();
  return (message) => getOrInsert(digests, message, () => messageDigest(message));
}
