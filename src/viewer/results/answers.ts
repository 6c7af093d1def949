// What a scored row says: who was asked what, and what they answered.

import { asString } from "../../core/json/values.js";
import { isInstruction, withInstructions } from "../../evals/requests.js";
import { contentText, messageText } from "../../evals/rows/message-text.js";
import { type EvaluationRow, type Message, validScore } from "../../evals/rows/schema.js";

const extraOf = (row: EvaluationRow): Record<string, unknown> => row.execution_metadata?.extra ?? {};
export const keyOf = (row: EvaluationRow): string =>
  asString(extraOf(row).row_key) ?? row.input_metadata.row_id ?? "";
export const entrantOf = (row: EvaluationRow): string =>
  asString(extraOf(row).entrant) ?? row.input_metadata.completion_params.model ?? "";

const isUsers = ({ role }: Message): boolean => role === "user";

/** A row whose rollout failed is still the captured one, and its answer is not this model's. */
const wasAnswered = (row: EvaluationRow): boolean => !row.evaluation_result?.error?.startsWith("The rollout");

/** Where the model's part begins. An agent's is many messages long. */
function answerStart(row: EvaluationRow): number {
  const { messages } = row;
  const { prompt_length: known, uncaptured_tool_calls: ofAgent } = extraOf(row);
  if (typeof known === "number") return known;
  // Release 0.2 did not store it, and a user's own processor may not tell it.
  if (ofAgent !== undefined) return messages.findLastIndex(isUsers) + 1;
  return messages.length - (messages.at(-1)?.role === "assistant" ? 1 : 0);
}

/** The messages that the model got. A row keeps its own instructions, also where an entry's took their place. */
const promptOf = (row: EvaluationRow): Message[] =>
  withInstructions(
    row.messages.slice(0, answerStart(row)),
    asString(row.input_metadata.completion_params.instructions),
  );

export function questionOf(row: EvaluationRow): string {
  const prompt = promptOf(row);
  return contentText((prompt.findLast(isUsers) ?? prompt.at(-1))?.content);
}

const withoutRole = (text: string): string => text.replace(/^assistant: \n?/, "");
const spoken = (message: Message): string => withoutRole(messageText({ ...message, role: "assistant" }));

/** A null score is an invalid one. */
function runView(row: EvaluationRow) {
  const { error, reason, metrics = {} } = row.evaluation_result ?? {};
  return {
    answer: (wasAnswered(row) ? row.messages.slice(answerStart(row)) : [])
      .map((message) => (message.role === "tool" ? `→ ${spoken(message)}` : spoken(message)))
      .join("\n"),
    score: validScore(row) ?? null,
    error: error ?? undefined,
    reason: (reason !== error && reason) || undefined,
    metrics: Object.entries(metrics).map(([name, { score, reason, is_score_valid: isValid }]) => ({
      name,
      score: isValid === false ? null : score,
      reason,
    })),
  };
}

/** `runs` are one model's answers to one row, and `first` is the first of them. */
export function cellView(runs: EvaluationRow[], first: EvaluationRow) {
  const truth = first.ground_truth;
  const prompt = promptOf(first);
  const question = prompt.findLastIndex(isUsers);
  return {
    /** What the model was sent. The context is all but the instructions, the user's question and the last message. */
    conversation: prompt.map((message, index) => ({
      role: message.role,
      text: spoken(message),
      isContext: !isInstruction(message) && index !== question && index < prompt.length - 1,
    })),
    groundTruth: truth == null ? undefined : withoutRole(asString(truth) ?? JSON.stringify(truth, null, 2)),
    runs: runs.map(runView),
  };
}

/** All the text that a cell shows, which is what a search of the rows looks through. */
export const textsInCell = ({ conversation, groundTruth, runs }: ReturnType<typeof cellView>): string[] =>
  [
    ...conversation.map(({ text }) => text),
    groundTruth,
    ...runs.flatMap(({ answer, error, reason, metrics }) => [
      answer,
      error,
      reason,
      ...metrics.map((metric) => metric.reason),
    ]),
  ].flatMap((text) => text || []);
