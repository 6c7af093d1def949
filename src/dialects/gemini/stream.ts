import type { Delta } from "../../core/dialect.js";
import { isEventStream, type RecordedResponse } from "../../core/http/exchange.js";
import { frameEvent } from "../../core/http/sse.js";
import {
  asObject,
  asObjects,
  asString,
  type Json,
  type JsonObject,
  omit,
  parseJson,
} from "../../core/json/values.js";
import { deltaAt } from "../../core/streamed-text.js";
import { listOf } from "./fields.js";

export const partsOf = (candidate: JsonObject): JsonObject[] => asObjects(asObject(candidate.content)?.parts);

export function partDeltas(event: JsonObject): Delta[] {
  return asObjects(event.candidates).flatMap(({ index = 0, ...candidate }) =>
    partsOf(candidate).flatMap((part) => [
      ...deltaAt(part, "text", index, part.thought === true),
      ...asObjects(asObject(part.functionCall)?.partialArgs).flatMap((piece) =>
        deltaAt(piece, "stringValue", index, asString(piece.jsonPath)),
      ),
    ]),
  );
}

/** An error in mid-stream may be bare JSON. */
const chunkOf = (frame: string): JsonObject | undefined => frameEvent(frame) ?? asObject(parseJson(frame));

/** There is no last event. A reply is whole once each candidate says why it stopped. */
export function isFinished(reply: JsonObject): boolean {
  const candidates = asObjects(reply.candidates);
  if (reply.error || asObject(reply.promptFeedback)?.blockReason) return true;
  return candidates.length > 0 && candidates.every(({ finishReason }) => finishReason);
}

/** The reasons for which the model itself, or a verdict on the content, leaves a candidate empty. */
const ABOUT_CONTENT = /STOP|MAX_TOKENS|SAFETY|RECITATION|BLOCKLIST|PROHIBITED_CONTENT|SPII|MODEL_ARMOR/;

/** Gemini turns some calls down with a 200 that has no candidate, or only empty ones. */
export const isTurnedDown = ({ candidates }: JsonObject): boolean =>
  asObjects(candidates).every(
    (candidate) =>
      !ABOUT_CONTENT.test(asString(candidate.finishReason) ?? "") &&
      partsOf(candidate).every(({ text }) => text === ""),
  );

export const endsContent = (frame: string): boolean =>
  /finishReason|blockReason|error/.test(frame) && isFinished(chunkOf(frame) ?? {});

/** `target` with one more piece of a streamed argument, at a path such as `$.cities[0].name`. */
function withPiece(target: Json | undefined, [step, ...rest]: string[], piece: JsonObject): Json {
  if (step === undefined) {
    const text = asString(piece.stringValue);
    return text === undefined
      ? (piece.numberValue ?? piece.boolValue ?? null)
      : (asString(target) ?? "") + text;
  }
  if (/^\[\d+\]$/.test(step)) {
    const list = Array.isArray(target) ? [...target] : [];
    const index = Math.min(Number(step.slice(1, -1)), list.length);
    list[index] = withPiece(list[index], rest, piece);
    return list;
  }
  const name = step.replace(/^\.|^\[['"]|['"]\]$/g, "");
  return { ...asObject(target), [name]: withPiece(asObject(target)?.[name], rest, piece) };
}

function continuedCall(before: JsonObject, { partialArgs, ...call }: JsonObject): JsonObject {
  let args = call.args ?? before.args;
  for (const piece of asObjects(partialArgs))
    args = withPiece(args, asString(piece.jsonPath)?.match(/\.[^.[]+|\[[^\]]+\]/g) ?? [], piece);
  return { ...omit(before, ["willContinue"]), ...call, ...(args !== undefined && { args }) };
}

function addPart(parts: JsonObject[], part: JsonObject): void {
  const last = parts.at(-1) ?? {};
  const [call, begun] = [asObject(part.functionCall), asObject(last.functionCall)];
  if (call && begun?.willContinue)
    parts[parts.length - 1] = { ...last, ...part, functionCall: continuedCall(begun, call) };
  else if (call) parts.push({ ...part, functionCall: continuedCall({}, call) });
  else if (
    typeof part.text === "string" &&
    typeof last.text === "string" &&
    !part.thought === !last.thought &&
    !(part.thoughtSignature && last.thoughtSignature)
  )
    parts[parts.length - 1] = { ...last, ...part, text: last.text + part.text };
  else parts.push(part);
}

/** The SDKs' chats keep a streamed reply as one content for each chunk. This makes it one content again. */
export function joinChunks(contents: JsonObject[]): JsonObject[] {
  const joined: JsonObject[] = [];
  let reply: JsonObject[] | undefined;
  for (const content of contents) {
    const parts = listOf(content.parts);
    if (reply && content.role === "model") for (const part of parts) addPart(reply, part);
    else {
      joined.push({ ...content, parts });
      reply = content.role === "model" ? parts : undefined;
    }
  }
  return joined;
}

function foldChunks(chunks: JsonObject[]): JsonObject | undefined {
  let reply: JsonObject | undefined;
  const folded = new Map<Json, { fields: JsonObject; parts: JsonObject[] }>();
  for (const { candidates, ...rest } of chunks) {
    reply = { ...reply, ...rest };
    for (const candidate of asObjects(candidates)) {
      const { fields, parts = [] } = folded.get(candidate.index ?? 0) ?? {};
      for (const part of partsOf(candidate)) addPart(parts, part);
      folded.set(candidate.index ?? 0, { fields: { ...fields, ...candidate }, parts });
    }
  }
  const candidates = [...folded.values()].map(({ fields, parts }) => ({
    ...fields,
    content: { role: "model", parts },
  }));
  return candidates.length > 0 ? { ...reply, candidates } : reply;
}

/** The partial replies of a stream. Without `alt=sse` they come as one JSON list. */
export function chunksOf(response: RecordedResponse): JsonObject[] | undefined {
  if (isEventStream(response)) return asObjects(response.body.map(chunkOf));
  const list = response.body[0]?.trimStart().startsWith("[") && parseJson(response.body.join(""));
  return list ? asObjects(list) : undefined;
}

export function foldContent(response: RecordedResponse): JsonObject | undefined {
  if (response.encoding) return undefined;
  const chunks = chunksOf(response);
  return chunks ? foldChunks(chunks) : asObject(parseJson(response.body.join("")));
}
