import { isEventStream, type RecordedResponse, splitLines } from "../core/exchange.js";
import { type Json, parseJson } from "../core/json.js";
import { frameData, withData } from "../core/sse.js";

/** Log probabilities spell the text out token by token. */
export function withoutLogprobs(response: RecordedResponse): RecordedResponse {
  const strip = (text: string): string => {
    if (!/"logprobs":\s*(\{|\[\s*\{)/.test(text)) return text;
    const drop = (key: string, value: Json): Json =>
      key !== "logprobs" ? value : Array.isArray(value) ? [] : null;
    return JSON.stringify(parseJson(text), drop) ?? text;
  };
  const body = isEventStream(response)
    ? response.body.map((frame) => withData(frame, strip(frameData(frame))))
    : splitLines(strip(response.body.join("")));
  return { ...response, body };
}
