// A stream is one JSON object a line, each shaped like the plain reply.

import type { Delta } from "../../core/dialect.js";
import { editDocuments, type RecordedResponse } from "../../core/http/exchange.js";
import { reprinted } from "../../core/json/spelling.js";
import { asObject, asObjects, type JsonObject, omit, parseJson } from "../../core/json/values.js";
import { deltaAt } from "../../core/streamed-text.js";
import { withMarkedContext } from "../../redaction/context-tokens.js";
import { grown } from "../folding.js";

export const lineDeltas = (line: JsonObject): Delta[] => [
  ...["thinking", "content"].flatMap((field) => deltaAt(asObject(line.message), field, "message")),
  ...["thinking", "response"].flatMap((field) => deltaAt(line, field)),
];

export function isLastLine(text: string): boolean {
  const line = /true|error|success/.test(text) ? asObject(parseJson(text)) : undefined;
  return line?.done === true || line?.status === "success" || line?.error !== undefined;
}

const GROWING = /^(thinking|content|response|tool_calls|logprobs)$/;

export function foldLines({ body, encoding }: RecordedResponse): JsonObject | undefined {
  if (encoding) return undefined;
  const plain = asObject(parseJson(body.join("")));
  const lines = plain ? [] : asObjects(body.map((line) => parseJson(line) ?? null));
  return lines.length > 0 ? lines.reduce((sum, line) => grown(sum, line, GROWING)) : plain;
}

/** `context` holds the prompt and the reply as tokens, and `logprobs` the reply, so either would give a secret away. */
export function withoutTokens(response: RecordedResponse): RecordedResponse {
  const body = editDocuments(response, (given) => {
    const text = withMarkedContext(given);
    const line = text.includes('"logprobs"') ? asObject(parseJson(text)) : undefined;
    return line ? text.replace(/\{.*\}/s, () => reprinted(omit(line, ["logprobs"]), text)) : text;
  });
  return { ...response, body };
}
