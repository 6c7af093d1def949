import { digest } from "../core/digest.js";
import type { CompletionParams } from "./provider.js";
import { contentText } from "./rows/message-text.js";
import type { EvaluationRow, Message } from "./rows/schema.js";

// The ids of Responses items are longer than chat completions allow.
const MAX_CALL_ID_LENGTH = 40;
const callId = (id: string): string => (id.length > MAX_CALL_ID_LENGTH ? `call_${digest(id)}` : id);

/** Only what every provider accepts. Images may come from the user alone. */
function chatMessage({ role, content, name, tool_call_id, tool_calls, function_call }: Message): object {
  const calls = tool_calls?.map(({ id, type, function: called }) => ({
    id: callId(id),
    type,
    function: { name: called.name, arguments: called.arguments },
  }));
  return {
    role: role === "developer" ? "system" : role,
    content: role === "user" && Array.isArray(content) ? content : contentText(content),
    ...(name && role !== "tool" && { name }),
    ...(tool_call_id && { tool_call_id: callId(tool_call_id) }),
    ...(calls?.length && { tool_calls: calls }),
    ...(function_call && { function_call }),
  };
}

/** Hosted tools, such as web search, do not exist in chat completions. */
export function chatPrompt(
  messages: Message[],
  tools: EvaluationRow["tools"],
): { messages: object[]; tools?: object[] } {
  const offered = tools?.filter(({ type }) => type === "function" || type === "custom");
  return { messages: messages.map(chatMessage), ...(offered?.length && { tools: offered }) };
}

/** Parameters that may have come from a response, under their names in chat completions. */
export function chatParams(params: CompletionParams, hasTools: boolean): CompletionParams {
  const { max_output_tokens, max_tool_calls, truncation, reasoning, ...shared } = params;
  const { top_logprobs, parallel_tool_calls, tool_choice, ...rest } = shared;
  const renamed = {
    max_completion_tokens: max_output_tokens,
    reasoning_effort: (reasoning as { effort?: unknown } | null | undefined)?.effort,
    ...(rest.logprobs === true && { top_logprobs }),
    ...(hasTools && { parallel_tool_calls, tool_choice }),
    ...rest,
  };
  const set = Object.entries(renamed).filter(([, value]) => value != null);
  return { ...Object.fromEntries(set), model: params.model };
}
