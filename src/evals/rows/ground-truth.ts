import { digest } from "../../core/digest.js";
import { messageDigest, messageText } from "./message-text.js";
import { checkRow, type EvaluationRow, type EvaluationRowInput } from "./schema.js";

/**
 * One row for each assistant message: the messages before it, with that message as `ground_truth`.
 * A question that an earlier row has already asked, with the same tools, is skipped.
 */
export function multiTurnAssistantToGroundTruth(rows: readonly EvaluationRowInput[]): EvaluationRow[] {
  const asked = new Set<string>();
  return rows.flatMap((given, rowIndex) => {
    const { messages, tools, input_metadata } = checkRow(given, `Row ${rowIndex + 1}`);
    const turns: EvaluationRow[] = [];
    let question = digest(JSON.stringify(tools ?? []));
    for (const [index, message] of messages.entries()) {
      if (message.role === "assistant" && index > 0 && !asked.has(question)) {
        asked.add(question);
        turns.push({
          messages: messages.slice(0, index),
          ...(tools && { tools }),
          input_metadata: { ...input_metadata, row_id: `${input_metadata.row_id ?? question}:${index}` },
          ground_truth: messageText(message),
        });
      }
      question = digest(question + messageDigest(message));
    }
    return turns;
  });
}
