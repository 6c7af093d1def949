// An MCP server's requests to its client stand among a recording's `notifications`, and only they have an id.
import { isObject, type Json } from "./json/values.js";
import type { ToolResult } from "./recording.js";

export const isQuestion = (sent: Json): boolean => isObject(sent) && sent.id !== undefined;

/** Such a recording has no result. The call goes on in the recording that has the client's answers in its key. */
export const endsWithQuestions = ({ notifications }: ToolResult): boolean =>
  notifications?.some(isQuestion) ?? false;
