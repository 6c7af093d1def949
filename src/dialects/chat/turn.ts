// Chat completions in the Responses shape, so that all that reads turns knows one shape.

import { bodyOf, type Exchange } from "../../core/http/exchange.js";
import {
  asNumber,
  asObject,
  asObjects,
  asString,
  type Json,
  type JsonObject,
  omit,
} from "../../core/json/values.js";
import type { TurnReading, TurnStep } from "../../core/turn.js";
import { inputItems, readItems, textOf } from "../items/read.js";
import { replyFacts, setupOf, unreadableReply } from "../openai/replies.js";
import { errorIn } from "../outcome.js";
import { foldChunksOrEvents } from "./stream.js";

function convertPart(part: JsonObject, textType: string): JsonObject {
  if (part.type === "text") return { ...part, type: textType };
  if (part.type === "file") return { type: "input_file", ...asObject(part.file) };
  if (part.type !== "image_url") return part;
  const image = asObject(part.image_url);
  return { type: "input_image", image_url: image?.url ?? part.image_url, detail: image?.detail };
}

const convertContent = (content: Json | undefined, textType = "input_text"): Json =>
  Array.isArray(content) ? asObjects(content).map((part) => convertPart(part, textType)) : (content ?? "");

function convertCall(call: JsonObject): JsonObject {
  const custom = asObject(call.custom);
  return custom
    ? { type: "custom_tool_call", call_id: call.id, ...custom }
    : { type: "function_call", call_id: call.id, ...asObject(call.function) };
}

/** Mistral puts the reasoning among the parts of the content. */
const isThought = ({ type }: JsonObject): boolean => type === "thinking";

function assistantItems(message: JsonObject): JsonObject[] {
  const { content, refusal, annotations, name } = message;
  const audio = asObject(message.audio);
  const parts = [
    ...(content && typeof content === "string" ? [{ type: "output_text", text: content, annotations }] : []),
    ...asObjects(convertContent(content, "output_text")).filter((part) => !isThought(part)),
    ...(refusal ? [{ type: "refusal", refusal }] : []),
    ...(audio ? [{ type: "output_audio", ...audio }] : []),
  ];
  const calls = [
    ...asObjects(message.tool_calls),
    ...(message.function_call ? [{ function: message.function_call }] : []),
  ].map(convertCall);
  const thought =
    asString(message.reasoning_content) ||
    asString(message.reasoning) ||
    asObjects(content)
      .filter(isThought)
      .map(({ thinking }) => textOf(thinking))
      .join("");
  const speaks = parts.length > 0 || calls.length === 0;
  return [
    ...(thought ? [{ type: "reasoning", content: [{ type: "reasoning_text", text: thought }] }] : []),
    ...(speaks ? [{ type: "message", role: "assistant", id: audio?.id, name, content: parts }] : []),
    ...calls,
  ];
}

function chatItems(message: JsonObject): JsonObject[] {
  if (message.role === "assistant") return assistantItems(message);
  const content = convertContent(message.content);
  return message.role === "tool" || message.role === "function"
    ? [{ type: "function_call_output", call_id: message.tool_call_id, name: message.name, output: content }]
    : [{ ...message, type: "message", content }];
}

/** Agent frameworks put their instructions in a first system message, and swap it at a handoff. */
function chatInput(body: JsonObject): { instructions?: string; items: JsonObject[] } {
  const messages = asObjects(body.messages);
  const lead = messages[0]?.role === "system" ? messages[0] : undefined;
  return {
    instructions: lead && textOf(lead.content),
    items: messages.slice(lead ? 1 : 0).flatMap(chatItems),
  };
}

function chatTools(body: JsonObject): JsonObject[] {
  const flat = (tool: JsonObject): JsonObject => ({
    ...omit(tool, ["function", "custom"]),
    ...asObject(tool.function ?? tool.custom),
  });
  return [
    ...asObjects(body.tools).map(flat),
    ...asObjects(body.functions).map((tool) => ({ type: "function", ...tool })),
  ];
}

export function readChatTurn({ request, response }: Exchange, isDialogue: boolean): TurnReading {
  const body = bodyOf(request);
  const folded = foldChunksOrEvents(response);
  const reply = folded ?? (isDialogue ? unreadableReply(response) : {});
  const { instructions, items } = chatInput(body);
  const facts = replyFacts(reply, response.status);
  const stepOf = (choice: JsonObject, index: number): TurnStep => {
    const finishReason = asString(choice.finish_reason);
    // A gateway may have sent its 200 before the provider behind it failed.
    const failure = !facts.error && errorIn({ choices: [choice] });
    const error = failure && { message: `The provider failed in mid-reply (${finishReason}).`, ...failure };
    const message = typeof choice.text === "string" ? { content: choice.text } : asObject(choice.message);
    return {
      turn: {
        api: "chat",
        model: asString(reply.model) ?? asString(body.model),
        instructions,
        tools: chatTools(body),
        params: omit(body, ["messages", "tools", "functions"]),
        ...(error ? replyFacts({ ...reply, error }) : facts),
        finishReason,
        ...((finishReason === "length" || finishReason === "content_filter") && { status: "incomplete" }),
        ...(index > 0 && { usage: undefined, choice: asNumber(choice.index) ?? index }),
      },
      input: readItems(body.messages ? items : inputItems(body.prompt), "input"),
      output: readItems(message ? chatItems({ ...message, role: "assistant" }) : [], "output"),
    };
  };
  const [first = stepOf({}, 0), ...otherChoices] = asObjects(reply.choices).map(stepOf);
  return {
    ...first,
    isDialogue,
    isGenerated: reply.choices !== undefined,
    otherChoices,
    setup: setupOf(first.turn, reply),
  };
}
