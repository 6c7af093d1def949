import {
  asNumber,
  asObject,
  asObjects,
  asString,
  type Json,
  type JsonObject,
  parseJson,
} from "../../core/json.js";
import { surveyJson } from "../../core/json-text.js";
import { MAX_JSON_DEPTH } from "../../core/request.js";
import { isMessage, textOf } from "../../dialects/responses/items.js";

export interface ToolCall {
  name: string;
  arguments?: Json;
}

/** What an app takes from a reply, the same for Responses and chat, and without ids. */
export interface Answer {
  model?: string;
  calls: ToolCall[];
  text: string;
  /** The text as a value, when the request asked for JSON and got it. */
  output?: Json;
  /** `completed`, `refused`, or `incomplete` and why. */
  ending: string;
  tokens?: { input: number; output: number; total: number };
  /** Until the last byte. */
  ms?: number;
}

const jsonIn = (text: string): Json | undefined =>
  surveyJson(text, MAX_JSON_DEPTH).tooDeep ? undefined : parseJson(text);

function toolCall(item: JsonObject): ToolCall {
  const given = item.arguments ?? item.input ?? item.action ?? item.operation ?? item.queries ?? item.code;
  const name = asString(item.name) ?? asString(item.type)?.replace(/_call$/, "") ?? "unnamed";
  const within = asString(item.namespace) ?? asString(item.server_label);
  return {
    name: within ? `${within}.${name}` : name,
    arguments: typeof given === "string" ? (jsonIn(given) ?? given) : given,
  };
}

function callsIn(item: JsonObject): ToolCall[] {
  if (/_call$|^mcp_approval_request$/.test(asString(item.type) ?? "")) return [toolCall(item)];
  const chatCalls = asObjects(item.tool_calls).map((call) => call.function ?? call.custom);
  return asObjects([...chatCalls, item.function_call]).map(toolCall);
}

function endingOf(reply: JsonObject, messages: JsonObject[]): string {
  const refuses = ({ refusal, content }: JsonObject): boolean =>
    Boolean(refusal) || asObjects(content).some(({ type }) => type === "refusal");
  if (messages.some(refuses)) return "refused";
  const reasons = asObjects(reply.choices).map((choice) => asString(choice.finish_reason));
  const reason =
    asString(asObject(reply.incomplete_details)?.reason) ??
    reasons.find((finish) => finish === "length" || finish === "content_filter");
  return reason ? `incomplete (${reason})` : (asString(reply.status) ?? "completed");
}

function tokensOf(usage: JsonObject = {}): Answer["tokens"] {
  const input = asNumber(usage.input_tokens ?? usage.prompt_tokens);
  const output = asNumber(usage.output_tokens ?? usage.completion_tokens) ?? 0;
  return input === undefined
    ? undefined
    : { input, output, total: asNumber(usage.total_tokens) ?? input + output };
}

/** `reply` is folded, and `body` is the request's. */
export function answerOf(reply: JsonObject, body: JsonObject, ms: number | undefined): Answer {
  const choices = asObjects(reply.choices).map(({ message, text }) => ({
    role: "assistant",
    ...(typeof text === "string" ? { content: text } : asObject(message)),
  }));
  const items: JsonObject[] = [...asObjects(reply.output), ...choices];
  const messages = items.filter(isMessage);
  const texts = messages.map(({ content, refusal }) => textOf(content) || textOf(refusal)).filter(Boolean);
  const format = asObject(asObject(body.text)?.format ?? body.response_format)?.type;
  return {
    model: asString(reply.model),
    calls: items.flatMap(callsIn),
    text: texts.join("\n"),
    // Commentary may come before the answer.
    output: asString(format)?.startsWith("json") ? jsonIn(texts.at(-1) ?? "") : undefined,
    ending: endingOf(reply, messages),
    tokens: tokensOf(asObject(reply.usage)),
    ms,
  };
}
