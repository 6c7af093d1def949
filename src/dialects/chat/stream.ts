import { getOrInsert } from "../../core/collections.js";
import type { Delta } from "../../core/dialect.js";
import {
  asNumber,
  asObject,
  asObjects,
  asString,
  type Json,
  type JsonObject,
  parseJson,
} from "../../core/json/values.js";
import { deltaAt } from "../../core/streamed-text.js";
import { folding } from "../folding.js";
import { foldResponseEvents } from "../openai/replies.js";

const TEXTS = ["content", "refusal", "reasoning_content", "reasoning"];

export function choiceDeltas(event: JsonObject): Delta[] {
  return asObjects(event.choices).flatMap((choice) => {
    const delta = asObject(choice.delta);
    return [
      ...deltaAt(choice, "text", choice.index),
      ...TEXTS.flatMap((field) => deltaAt(delta, field, choice.index)),
      ...asObjects(delta?.content).flatMap((part) => [
        // A text part carries on the same text as plain content does.
        ...deltaAt(part, "text").map((piece) => ({ ...piece, channel: ["content", choice.index].join() })),
        ...asObjects(part.thinking).flatMap((thought) => deltaAt(thought, "text", "thinking", choice.index)),
      ]),
      ...deltaAt(asObject(delta?.function_call), "arguments", choice.index),
      ...deltaAt(asObject(delta?.audio), "transcript", choice.index),
      ...asObjects(delta?.tool_calls).flatMap((call) => [
        ...deltaAt(asObject(call.function), "arguments", choice.index, call.index),
        ...deltaAt(asObject(call.custom), "input", choice.index, call.index),
      ]),
    ];
  });
}

/** A stream that fails at once has events and no chunk. */
export const foldChunksOrEvents = folding((events) =>
  events.some((event) => event.choices) ? foldChatChunks(events) : foldResponseEvents(events),
);

interface FoldedChoice {
  choice: JsonObject;
  message: JsonObject;
  calls: JsonObject[];
  /** The latest call at each index. */
  open: Map<Json | undefined, JsonObject>;
}

const functionOf = (call: JsonObject): JsonObject => asObject(call.function) ?? {};

/** Some providers give every call the index 0, or none, so an index alone does not tell calls apart. */
function continues(call: JsonObject, piece: JsonObject): boolean {
  const { name, arguments: more } = functionOf(piece);
  if (name && piece.id && call.id) return piece.id === call.id;
  const sofar = functionOf(call).arguments;
  return !(name && more && typeof sofar === "string" && parseJson(sofar) !== undefined);
}

function addCallPiece({ calls, open }: FoldedChoice, { index, ...piece }: JsonObject): void {
  const known = piece.id && index == null ? calls.find(({ id }) => id === piece.id) : undefined;
  const latest = known ?? open.get(index);
  const call = latest && continues(latest, piece) ? latest : {};
  if (call !== latest) calls.push(call);
  open.set(index, appendDelta(call, piece));
}

function foldChatChunks(chunks: JsonObject[]): JsonObject {
  const completion: JsonObject = {};
  const choices = new Map<number, FoldedChoice>();
  for (const { choices: parts, ...rest } of chunks) {
    // Azure's chunks of filter results have an empty id and model.
    for (const [field, value] of Object.entries(rest))
      completion[field] = value || (completion[field] ?? value);
    for (const part of asObjects(parts)) {
      const index = asNumber(part.index) ?? 0;
      const folded = getOrInsert(choices, index, () => ({
        choice: { index },
        message: { role: "assistant" },
        calls: [],
        open: new Map(),
      }));
      folded.choice.finish_reason = part.finish_reason || folded.choice.finish_reason || null;
      if (typeof part.text === "string") appendDelta(folded.choice, { text: part.text });
      const { tool_calls, ...delta } = asObject(part.delta) ?? {};
      appendDelta(folded.message, delta);
      for (const piece of asObjects(tool_calls)) addCallPiece(folded, piece);
      // Moonshot puts the usage in a choice.
      completion.usage = part.usage ?? completion.usage;
    }
  }
  return {
    ...completion,
    usage: completion.usage ?? asObject(completion.x_groq)?.usage,
    object: asString(completion.object)?.replace(/\.chunk$/, ""),
    choices: [...choices.values()].map(({ choice, message, calls }) => ({
      ...choice,
      message: { content: null, ...message, ...(calls.length > 0 && { tool_calls: calls }) },
    })),
  };
}

const REPEATED_WHOLE = new Set(["role", "id", "type", "name"]);

/** Mistral's content goes from lists of parts to plain text within one stream. */
const asParts = (value: Json | undefined): Json[] =>
  Array.isArray(value) ? value : value ? [{ type: "text", text: value }] : [];

/** Each delta brings a part of its own, where a plain reply has one for the whole text or thought. */
function appendParts(sofar: Json[], more: Json[]): Json[] {
  const parts = [...sofar];
  for (const part of more) {
    const [last, next] = [asObject(parts.at(-1)), asObject(part)];
    const goesOn = last?.type === next?.type && (next?.type === "text" || next?.type === "thinking");
    if (last && next && goesOn) parts[parts.length - 1] = appendDelta({ ...last }, next);
    else parts.push(part);
  }
  return parts;
}

function appendDelta(target: JsonObject, delta: JsonObject): JsonObject {
  for (const [field, value] of Object.entries(delta)) {
    if (value == null || field === "__proto__") continue;
    const nested = asObject(value);
    const sofar = target[field];
    if (nested) target[field] = appendDelta(asObject(sofar) ?? {}, nested);
    else if (Array.isArray(value) || Array.isArray(sofar))
      target[field] = appendParts(asParts(sofar), asParts(value));
    else if (typeof value !== "string") target[field] = value;
    else if (REPEATED_WHOLE.has(field)) target[field] = value || sofar;
    else target[field] = (asString(sofar) ?? "") + value;
  }
  return target;
}
