import type { Delta } from "../../core/dialect.js";
import { frameEvent } from "../../core/http/sse.js";
import { asObject, asObjects, type Json, type JsonObject, omit } from "../../core/json/values.js";
import { parsedArguments } from "../../core/reply-writer.js";
import { deltaAt } from "../../core/streamed-text.js";
import { folding, grown } from "../folding.js";

export function stepDeltas({ delta, index }: JsonObject): Delta[] {
  const holder = asObject(delta);
  return [
    ...deltaAt(holder, "text", index),
    ...deltaAt(holder, "arguments", index),
    ...deltaAt(asObject(holder?.content), "text", index),
  ];
}

export function endsInteraction(frame: string): boolean {
  const type = /completed|error/.test(frame) && frameEvent(frame)?.event_type;
  return type === "interaction.completed" || type === "error";
}

/** A piece of text carries on from the text before it. */
function withPart(list: Json | undefined, part: JsonObject): JsonObject[] {
  const parts = asObjects(list);
  const last = parts.at(-1);
  if (part.type !== "text" || last?.type !== "text") return [...parts, part];
  return parts.with(-1, grown(last, part, /^(text|annotations)$/));
}

function withDelta(step: JsonObject, delta: JsonObject): JsonObject {
  switch (delta.type) {
    case "thought_summary":
      return { ...step, summary: withPart(step.summary, asObject(delta.content) ?? {}) };
    case "thought_signature":
      return { ...step, signature: delta.signature || step.signature };
    case "arguments_delta":
      return grown(step, { arguments: delta.arguments ?? "" }, /^arguments$/);
    case "text_annotation_delta":
      return {
        ...step,
        content: withPart(step.content, { type: "text", annotations: asObjects(delta.annotations) }),
      };
    default:
      // What a built-in tool did comes whole.
      return step.type === "model_output"
        ? { ...step, content: withPart(step.content, delta) }
        : { ...step, ...omit(delta, ["type"]) };
  }
}

const withArguments = (step: JsonObject): JsonObject =>
  typeof step.arguments === "string" ? { ...step, arguments: parsedArguments(step.arguments) } : step;

function foldEvents(events: JsonObject[]): JsonObject | undefined {
  let interaction: JsonObject | undefined;
  const steps = new Map<Json | undefined, JsonObject>();
  for (const { event_type: type, index, ...event } of events) {
    if (type === "step.start") steps.set(index, asObject(event.step) ?? {});
    else if (type === "step.delta")
      steps.set(index, withDelta(steps.get(index) ?? { type: "model_output" }, asObject(event.delta) ?? {}));
    else if (type === "error") interaction = { ...interaction, status: "failed", error: event.error ?? {} };
    else if (event.interaction) interaction = { ...interaction, ...asObject(event.interaction) };
  }
  if (steps.size === 0 || asObjects(interaction?.steps).length > 0) return interaction;
  return { ...interaction, steps: [...steps.values()].map(withArguments) };
}

export const foldInteraction = folding(foldEvents);
