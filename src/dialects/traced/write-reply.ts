// Writes a traced answer with a dialect's writer, and keeps the ids, the model and the time that the trace gave.
import { hash } from "node:crypto";
import { jsonResponse, type RecordedRequest } from "../../core/http/exchange.js";
import { type JsonObject, mapStrings } from "../../core/json/values.js";
import { type ReplyWriter, STUB_TIME } from "../../core/reply-writer.js";
import { type Item, NO_USAGE, type Turn } from "../../core/turn.js";
import { readTurn } from "../index.js";

export interface TracedAnswer extends Pick<Turn, "responseId" | "model" | "usage" | "output"> {
  isCutShort: boolean;
  /** When it was given, in milliseconds since 1970. */
  createdAt: number;
  /** The ids that the trace lacks are derived from this. */
  seed: string;
}

function textsOf(output: Item[], type: "text" | "refusal"): string | undefined {
  const parts = output.flatMap((item) => (item.kind === "message" ? item.parts : []));
  return parts.map((part) => (part.type === type ? part.text : "")).join("") || undefined;
}

/** Builds the reply that a plain call of `request` would get. */
export function composeTraced(
  answer: TracedAnswer,
  request: RecordedRequest,
  writer: ReplyWriter,
): JsonObject {
  const { output, usage = NO_USAGE } = answer;
  const seed = hash("sha256", answer.seed).slice(0, 24);
  const calls = output.filter((item) => item.kind === "call").filter(({ tool }) => tool !== "hosted");
  const thoughts = output.flatMap((item) => (item.kind === "reasoning" && item.text) || []);
  const draft = {
    reasoning: thoughts.join("\n\n") || undefined,
    text: textsOf(output, "text"),
    refusal: textsOf(output, "refusal"),
    toolCalls: calls.map((call) => ({ name: call.name, input: call.arguments })),
    truncated: answer.isCutShort,
    usage,
    seed,
  };
  const reply = writer.compose(draft, request);

  const written = readTurn({ request, response: jsonResponse(200, reply) });
  const tracedIds = new Map([
    [written.turn.responseId, answer.responseId],
    ...written.output
      .filter((item) => item.kind === "call")
      .map(({ callId }, index) => [callId, calls[index]?.callId] as const),
  ]);
  // No id may look like a stub's, which stands for a turn that was never stored.
  const withIds = mapStrings(reply, (text) => tracedIds.get(text) || text.replace(`stub${seed}`, seed));
  const fields = Object.entries(withIds as JsonObject).map(([name, value]) => {
    if (value === STUB_TIME) return [name, Math.floor(answer.createdAt / 1000)];
    return [name, value === written.turn.model ? (answer.model ?? value) : value];
  });
  return Object.fromEntries(fields);
}
