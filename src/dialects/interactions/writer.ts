import { bodyOf, type RecordedRequest } from "../../core/http/exchange.js";
import { formatFrame } from "../../core/http/sse.js";
import { asObjects, asString, type JsonObject, omit } from "../../core/json/values.js";
import {
  argumentsText,
  type Draft,
  parsedCalls,
  piecesOf,
  type ReplyWriter,
  stubId,
} from "../../core/reply-writer.js";
import { plainOrStreamed, stylesOf } from "../styles.js";
import { creates } from "./routes.js";

const API = "Gemini's Interactions API";

function compose(draft: Draft, request: RecordedRequest): JsonObject {
  const { reasoning, text, refusal, truncated, usage } = draft;
  const { model, agent } = bodyOf(request);
  const said = [text, refusal].filter((words) => words !== undefined).join("");
  const calls = parsedCalls(draft, "call_", API);
  return {
    id: stubId("interaction_", draft),
    object: "interaction",
    model,
    agent,
    status: truncated ? "incomplete" : calls.length > 0 ? "requires_action" : "completed",
    steps: [
      ...(reasoning === undefined ? [] : [{ type: "thought", summary: [{ type: "text", text: reasoning }] }]),
      ...(said ? [{ type: "model_output", content: [{ type: "text", text: said }] }] : []),
      ...calls.map(({ input, ...call }) => ({ type: "function_call", ...call, arguments: input })),
    ],
    usage: {
      total_tokens: usage.totalTokens,
      total_input_tokens: usage.inputTokens,
      total_output_tokens: usage.outputTokens - usage.reasoningTokens,
      total_thought_tokens: usage.reasoningTokens,
    },
  };
}

function contentDeltas(content: JsonObject): JsonObject[] {
  if (content.type !== "text") return [content];
  const { text, annotations } = content;
  const pieces = piecesOf(text).map((piece) => ({ type: "text", text: piece }));
  return annotations ? [...pieces, { type: "text_annotation_delta", annotations }] : pieces;
}

/** What a step has at its start, and the deltas that fill in the rest. Other steps come whole. */
function streamed(step: JsonObject): [start: JsonObject, deltas: JsonObject[]] {
  const { type, content, summary, signature } = step;
  if (type === "model_output") return [omit(step, ["content"]), asObjects(content).flatMap(contentDeltas)];
  if (type === "thought") {
    const summaries = asObjects(summary).map((part) => ({ type: "thought_summary", content: part }));
    return [{ type }, signature ? [...summaries, { type: "thought_signature", signature }] : summaries];
  }
  if (type !== "function_call") return [step, []];
  return [
    { ...step, arguments: {} },
    [{ type: "arguments_delta", arguments: argumentsText(step.arguments ?? {}) }],
  ];
}

function stepEvents(step: JsonObject, index: number): JsonObject[] {
  const [start, deltas] = streamed(step);
  return [
    { index, step: start, event_type: "step.start" },
    ...deltas.map((delta) => ({ index, delta, event_type: "step.delta" })),
    { index, event_type: "step.stop" },
  ];
}

function framesOf({ steps, ...interaction }: JsonObject): string[] {
  const events: JsonObject[] = [
    {
      interaction: { ...omit(interaction, ["usage"]), status: "in_progress" },
      event_type: "interaction.created",
    },
    ...asObjects(steps).flatMap(stepEvents),
    { interaction, event_type: "interaction.completed" },
  ];
  return [
    ...events.map((event) => formatFrame(asString(event.event_type), JSON.stringify(event))),
    formatFrame("done", "[DONE]"),
  ];
}

export const interactionWriter: ReplyWriter = {
  accepts: creates,
  compose,
  writeReply: plainOrStreamed(framesOf),
  // In the background, a plain reply holds no answer yet.
  styles: (request) => (bodyOf(request).background ? [] : stylesOf(request)),
};
