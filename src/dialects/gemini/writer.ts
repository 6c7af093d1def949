import { jsonResponse, type RecordedRequest } from "../../core/http/exchange.js";
import { asNumber, asObjects, fieldsOf, type JsonObject } from "../../core/json/values.js";
import {
  type Draft,
  parsedCalls,
  piecesOf,
  type ReplyWriter,
  stopOf,
  streamResponse,
  stubId,
} from "../../core/reply-writer.js";
import { generatesContent, methodRoute } from "./fields.js";
import { partsOf } from "./stream.js";

const API = "Gemini";
const [PLAIN, STREAMED] = ["generateContent", "streamGenerateContent"];
const FINISH_REASONS = { refusal: "SAFETY", truncated: "MAX_TOKENS" };
const MAX_CANDIDATES = 8;
/** Google's word for a call that no model made. Newer models refuse a history whose first call has no signature. */
const NO_SIGNATURE = "skip_thought_signature_validator";

function compose(draft: Draft, { path, body }: RecordedRequest): JsonObject {
  const { reasoning, text, refusal, usage } = draft;
  const stop = stopOf(draft, API);
  const parts = [
    ...(reasoning === undefined ? [] : [{ text: reasoning, thought: true }]),
    ...[text, refusal].flatMap((text) => (text === undefined ? [] : { text })),
    ...parsedCalls(draft, "call_", API).map(({ id, name, input }, index) => ({
      functionCall: { id, name, args: input },
      thoughtSignature: index === 0 ? NO_SIGNATURE : undefined,
    })),
  ];
  const finishReason = stop ? FINISH_REASONS[stop] : "STOP";
  const { candidateCount } = fieldsOf(fieldsOf(body).generationConfig);
  const length = Math.min(asNumber(candidateCount) || 1, MAX_CANDIDATES);
  return {
    candidates: Array.from({ length }, (_, index) => ({
      content: { role: "model", parts },
      finishReason,
      index,
    })),
    usageMetadata: {
      promptTokenCount: usage.inputTokens,
      candidatesTokenCount: usage.outputTokens - usage.reasoningTokens,
      thoughtsTokenCount: usage.reasoningTokens || undefined,
      totalTokenCount: usage.totalTokens,
    },
    modelVersion: methodRoute(path).model,
    responseId: stubId("", draft),
  };
}

/** A text's signature comes with its last piece. */
function partPieces(part: JsonObject): JsonObject[] {
  const pieces = piecesOf(part.text);
  const last = pieces.pop() ?? part.text;
  return [...pieces.map((text) => ({ text, thought: part.thought })), { ...part, text: last }];
}

/** The last chunk finishes all candidates at once, since a client may take a finished one for the end. */
function contentChunks(reply: JsonObject): JsonObject[] {
  const { modelVersion, responseId } = reply;
  const chunks: JsonObject[] = [];
  const endings = asObjects(reply.candidates).map((candidate) => {
    const pieces = partsOf(candidate).flatMap(partPieces);
    const contents = pieces.map((part) => ({ role: "model", parts: [part] }));
    const last = contents.pop() ?? candidate.content;
    for (const content of contents)
      chunks.push({ candidates: [{ content, index: candidate.index }], modelVersion, responseId });
    return { ...candidate, content: last };
  });
  return [...chunks, { ...reply, candidates: reply.candidates && endings }];
}

function inStyle(request: RecordedRequest, method: string, alt?: string): RecordedRequest {
  const query = new URLSearchParams(request.query);
  if (alt) query.set("alt", alt);
  else query.delete("alt");
  query.sort();
  return { ...request, path: request.path.replace(/\w+$/, method), query: query.toString() || undefined };
}

export const contentWriter: ReplyWriter = {
  accepts: ({ method, path }) => method === "POST" && generatesContent(path),
  compose,
  writeReply(reply, { path, query }) {
    if (!path.endsWith(STREAMED)) return jsonResponse(200, reply);
    const chunks = contentChunks(reply);
    return new URLSearchParams(query).get("alt") === "sse"
      ? streamResponse(chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\r\n\r\n`))
      : jsonResponse(200, chunks);
  },
  styles: (request) => [
    inStyle(request, PLAIN),
    inStyle(request, STREAMED, "sse"),
    inStyle(request, STREAMED),
  ],
};
