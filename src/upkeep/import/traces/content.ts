// Where each convention keeps a call's input and output. A span may follow several, so the fullest come first.

import { parseText } from "../../../core/json/text.js";
import {
  asList,
  asObject,
  asObjects,
  asString,
  isObject,
  type Json,
  type JsonObject,
} from "../../../core/json/values.js";
import { holdsReply } from "../../../dialects/traced/messages.js";
import { attribute, decoded, flattenedList, type Span } from "./span.js";

/** Reads one place on a span. */
type Place = (span: Span) => Json | undefined;

/** Stands for JSON that a limit on the length of attributes has cut. */
export const CUT = "\0cut";
/** OpenInference writes this in the place of content that it was told to hide. */
export const HIDDEN = "__REDACTED__";

const json =
  (name: string): Place =>
  (span) => {
    const given = attribute(span, name);
    if (given === HIDDEN) return undefined;
    if (span.attributes[name.replace(/value$/, "mime_type")] === "text/plain") return given;
    const value = decoded(given);
    return typeof value === "string" && /^\s*(\{\s*"|\[\s*\{)/.test(value) ? CUT : value;
  };

/** OpenInference wraps each entry of a list in the name of its kind. */
const unwrapped = (list: Json | undefined, kind: string): JsonObject[] =>
  asObjects(list).flatMap((entry) => asObjects([entry[kind]]));

const openInferenceMessages =
  (prefix: string): Place =>
  (span) =>
    unwrapped(flattenedList(span, prefix), "message").map(({ contents, tool_calls, ...message }) => ({
      ...message,
      content: contents ? unwrapped(contents, "message_content") : message.content,
      tool_calls: unwrapped(tool_calls, "tool_call"),
      function_call: message.function_call_name && {
        name: message.function_call_name,
        arguments: message.function_call_arguments_json,
      },
    }));

/** OpenInference's raw value is fuller than its flattened messages, but only where it holds the API's own objects. */
const apiObjects =
  (name: string): Place =>
  (span) => {
    const value = json(name)(span);
    const { model, choices, candidates, object } = asObject(value) ?? {};
    const isItems = asObjects(value).some(({ role, call_id }) => role ?? call_id);
    return value === CUT || model || choices || candidates || object || isItems ? value : undefined;
  };

/** Conventions before 1.37 send each message as an event. */
const sentMessages = ({ events }: Span): JsonObject[] =>
  events.flatMap(({ name, fields }) => {
    const role = /^gen_ai\.(system|user|assistant|tool)\.message$/.exec(name)?.[1];
    return role ? [{ role, ...fields }] : [];
  });

/** With the capture of content off, the events still name the tools that were called, but not their arguments. */
function isContentOff(span: Span): boolean {
  const messages = sentMessages(span);
  return messages.length > 0 && messages.every(({ content }) => content === undefined);
}

const messageEvents: Place = (span) =>
  isContentOff(span)
    ? undefined
    : sentMessages(span).filter(({ content, tool_calls }) => content !== undefined || tool_calls);

const choiceEvent: Place = (span) => {
  if (isContentOff(span)) return undefined;
  const { message, finish_reason } = span.events.find(({ name }) => name === "gen_ai.choice")?.fields ?? {};
  const said = decoded(message);
  return said && [{ role: "assistant", finish_reason, ...(asObject(said) ?? { content: said }) }];
};

const aiSdkReply: Place = (span) => {
  const calls = json("ai.response.toolCalls")(span);
  if (calls === CUT) return CUT;
  const content = [
    { type: "reasoning", text: attribute(span, "ai.response.reasoning") },
    { type: "text", text: attribute(span, "ai.response.text", "ai.response.object") },
    ...asObjects(calls).map((call) => ({ ...call, type: "tool-call" })),
  ];
  return [{ role: "assistant", content }];
};

/** Traceloop writes all the items of a Responses call as JSON inside one user message. */
const genAiMessages: Place = (span) => {
  const messages = json("gen_ai.input.messages")(span);
  const [only, second] = asObjects(messages).flatMap(({ parts }) => asObjects(parts));
  const isResponses = asString(attribute(span, "gen_ai.response.id"))?.startsWith("resp_");
  const items = isResponses && !second ? asList(decoded(only?.content)) : [];
  const isItem = (item: Json): boolean => Boolean(asObject(item)?.role ?? asObject(item)?.call_id);
  return Array.isArray(decoded(only?.content)) && items.some(isItem) ? items : messages;
};

/** Langfuse keeps an answer that is JSON in the same way as a message, and its downloads may encode that again. */
function answerAsText(span: Span): string | undefined {
  const given = attribute(span, "langfuse.observation.output");
  return typeof given === "string" ? (asString(parseText(given)) ?? given) : JSON.stringify(given);
}

/**
 * Langfuse's wrapper writes the calls of a stream as one call without a role. It runs the arguments of parallel calls
 * together under the last one's name, so such a reply counts as lost.
 */
const langfuseOutput: Place = (span) => {
  const value = json("langfuse.observation.output")(span);
  if (typeof value !== "object" || value === null) return value;
  const { tool_calls, ...rest } = asObject(value) ?? {};
  const calls = asObjects(tool_calls).flatMap((call) => asObjects([call.function]));
  if (calls.length === 0 || Object.keys(rest).length > 0)
    return holdsReply(value) ? value : answerAsText(span);
  const isSound = calls.every((call) => isObject(decoded(call.arguments || "{}")));
  return isSound ? { role: "assistant", tool_calls } : undefined;
};

/** Keeps an output that seemed to be a reply, but in which no message was found. */
const structuredAnswer: Place = (span) => {
  const value = langfuseOutput(span);
  const isMessage = asObjects(asList(value)).some(({ role }) => role);
  return value && !isMessage && value !== CUT ? answerAsText(span) : undefined;
};

export const INPUT_PLACES: Place[] = [
  json("ai.prompt.messages"),
  genAiMessages,
  json("gcp.vertex.agent.llm_request"),
  apiObjects("input.value"),
  openInferenceMessages("llm.input_messages."),
  (span) => flattenedList(span, "gen_ai.prompt."),
  messageEvents,
  json("langfuse.observation.input"),
  json("gen_ai.prompt"),
  json("input.value"),
];

export const OUTPUT_PLACES: Place[] = [
  aiSdkReply,
  json("gen_ai.output.messages"),
  json("gcp.vertex.agent.llm_response"),
  apiObjects("output.value"),
  openInferenceMessages("llm.output_messages."),
  (span) => flattenedList(span, "gen_ai.completion.").map((message) => ({ role: "assistant", ...message })),
  choiceEvent,
  langfuseOutput,
  json("gen_ai.completion"),
  json("output.value"),
  (span) => attribute(span, "gen_ai.output"),
  structuredAnswer,
];

export const TOOL_PLACES: Place[] = [
  json("ai.prompt.tools"),
  json("gen_ai.tool.definitions"),
  (span) =>
    unwrapped(flattenedList(span, "llm.tools."), "tool").map(({ json_schema }) => json_schema ?? null),
  (span) => flattenedList(span, "llm.request.functions."),
];

/** Langfuse may have moved OpenInference's raw values into its own fields. Its own wrapper keeps only a part of a request. */
export const rawRequestOf = (span: Span): Json | undefined =>
  json("input.value")(span) ??
  (attribute(span, "openinference.span.kind") && json("langfuse.observation.input")(span));

export const rawReplyOf = (span: Span): Json | undefined =>
  json("output.value")(span) ?? langfuseOutput(span);
