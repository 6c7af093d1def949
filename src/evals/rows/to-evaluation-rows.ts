import { RespoolError } from "../../core/errors.js";
import { isJudges } from "../../core/recording.js";
import type { Session } from "../../core/turn.js";
import { conversationRow } from "./conversation-row.js";
import type { EvaluationRow } from "./schema.js";

/** One row for each of the session's conversations, in the order in which they began. A judge's are left out. */
export function toEvaluationRows(session: Session): EvaluationRow[] {
  if (!Array.isArray(session?.conversations)) {
    throw new RespoolError(
      "bad_session",
      'toEvaluationRows needs a session, as in toEvaluationRows(loadSession("checkout")).',
    );
  }
  const own = session.conversations.filter(
    ({ turns }) => !turns.some(({ entry }) => entry && isJudges(entry)),
  );
  return own.map((conversation) => {
    const row = conversationRow(conversation);
    row.input_metadata.session_data = { session: session.name, ...row.input_metadata.session_data };
    return row;
  });
}
