// A row and its parameters as a request to the openai SDK, for chat completions or for Responses.

import type OpenAI from "openai";
import { withoutNulls } from "../core/collections.js";
import { digest } from "../core/digest.js";
import { asObject, asString } from "../core/json/values.js";
import { type Item, isInstructionRole } from "../core/turn.js";
import type { CompletionParams } from "./provider.js";
import { contentText } from "./rows/message-text.js";
import { answerOf } from "./rows/messages.js";
import type { EvaluationRow, Message } from "./rows/schema.js";

type Params = Record<string, unknown>;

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

/** Hosted tools, such as web search, would run for real, and chat completions have none. */
export const offeredTools = ({ tools }: Pick<EvaluationRow, "tools">): Params[] =>
  tools?.filter(({ type }) => type === "function" || type === "custom") ?? [];

export const toolName = (tool: Params): string | undefined =>
  asString(asObject(tool.function ?? tool.custom)?.name ?? tool.name);

/** A choice of a hosted tool goes with that tool. */
const canBeOffered = (choice: unknown): boolean =>
  /^(undefined|function|custom|allowed_tools)$/.test(String(asObject(choice)?.type));

/** The parameters that are part of what a row asks, whichever model answers. */
export const taskParams = ({ response_format, tool_choice }: Params): Params =>
  withoutNulls({ response_format, tool_choice: canBeOffered(tool_choice) ? tool_choice : undefined });

export const isInstruction = ({ role }: Message): boolean => isInstructionRole(role);

export function withInstructions(messages: Message[], instructions: string | undefined): Message[] {
  if (instructions === undefined) return messages;
  const first = messages.findIndex((message) => !isInstruction(message));
  return [
    ...(instructions ? [{ role: "system", content: instructions }] : []),
    ...(first === -1 ? [] : messages.slice(first)),
  ];
}

/** `history` is the messages or items in the API's own form. */
export interface WireFormat {
  /** What follows `/v1`. */
  path: string;
  body(params: CompletionParams, history: object[], tools: Params[]): Params;
  history(messages: Message[]): object[];
  /** An answer as it is sent back in the next request. */
  echo(output: Item[]): object[];
}

const chat: WireFormat = {
  path: "/chat/completions",
  history: (messages) => messages.map(chatMessage),
  echo: (output) => [chatMessage(answerOf(output))],
  body(params, messages, tools) {
    // These may have come from a response, and have other names here, or none.
    const { max_output_tokens, max_tool_calls, truncation, reasoning, ...shared } = params;
    const { top_logprobs, parallel_tool_calls, tool_choice, ...rest } = shared;
    return withoutNulls({
      max_completion_tokens: max_output_tokens,
      reasoning_effort: asString(reasoning) ?? asObject(reasoning)?.effort,
      ...(rest.logprobs === true && { top_logprobs }),
      ...(tools.length > 0 && { parallel_tool_calls, tool_choice }),
      ...rest,
      messages,
      ...(tools.length > 0 && { tools }),
    });
  },
};

/** Chat nests the details of a tool, a choice or a format under its type, and Responses does not. */
function flattened(value: unknown): unknown {
  const nested = asObject(value);
  if (!nested) return value;
  const { [String(nested.type)]: details, ...rest } = nested;
  const flat: Params = { ...rest, ...asObject(details) };
  return {
    ...flat,
    format: flattened(flat.format),
    tools: Array.isArray(flat.tools) ? flat.tools.map(flattened) : undefined,
  };
}

function responsesItems({ role, content, tool_call_id, tool_calls }: Message): object[] {
  if (role === "tool")
    return [
      { type: "function_call_output", call_id: callId(tool_call_id ?? ""), output: contentText(content) },
    ];
  const calls = (tool_calls ?? []).map(
    ({ id, function: { name, arguments: given } }): OpenAI.Responses.ResponseFunctionToolCall => ({
      type: "function_call",
      call_id: callId(id),
      name,
      arguments: given,
    }),
  );
  const parts =
    role === "user" && Array.isArray(content)
      ? content.map((part) =>
          part.type === "text"
            ? { type: "input_text", text: part.text }
            : { type: "input_image", image_url: part.image_url.url, detail: part.image_url.detail ?? "auto" },
        )
      : contentText(content);
  return [...(parts.length > 0 || calls.length === 0 ? [{ role, content: parts }] : []), ...calls];
}

const responses: WireFormat = {
  path: "/responses",
  history: (messages) => messages.flatMap(responsesItems),
  // As they came, since a reasoning model needs its own reasoning items back.
  echo: (output) => output.map(({ raw }) => raw),
  body(params, input, tools) {
    const { max_tokens, max_completion_tokens, reasoning_effort, reasoning, response_format, ...shared } =
      params;
    const { parallel_tool_calls, tool_choice, ...rest } = shared;
    const effort = reasoning_effort ?? asString(reasoning);
    // Left out, `strict` is false in chat and true here.
    const flatTools = tools.map((tool) => ({
      ...(tool.type === "function" && { strict: false }),
      ...asObject(flattened(tool)),
    }));
    return withoutNulls({
      ...rest,
      max_output_tokens: rest.max_output_tokens ?? max_completion_tokens ?? max_tokens,
      reasoning: effort ? { ...asObject(reasoning), effort } : reasoning,
      ...(response_format ? { text: { format: flattened(response_format), ...asObject(rest.text) } } : {}),
      input,
      ...(tools.length > 0 && { tools: flatTools, parallel_tool_calls, tool_choice: flattened(tool_choice) }),
    });
  },
};

export const WIRE_FORMATS = { chat, responses };
