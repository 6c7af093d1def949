// A body that is not UTF-8 is stored as base64. It may still be text in an older encoding, and hold a secret.
import { isEventStream, type RecordedResponse, splitLines } from "../core/http/exchange.js";
import { splitFrames } from "../core/http/sse.js";

/** Reads the bytes as one character each. It returns nothing for media, which has control bytes from its start. */
function asLegacyText(base64: string): string | undefined {
  const isMedia = Buffer.from(base64.slice(0, 4096), "base64").some((byte) => byte < 9);
  return isMedia ? undefined : Buffer.from(base64, "base64").toString("latin1");
}

const asBase64 = (text: string): string => Buffer.from(text, "latin1").toString("base64");

export function redactLegacyText(base64: string, redact: (text: string) => string): string {
  const text = asLegacyText(base64);
  const redacted = text && redact(text);
  return redacted && redacted !== text ? asBase64(redacted) : base64;
}

export function redactLegacyReply(
  response: RecordedResponse,
  redact: (asText: RecordedResponse) => RecordedResponse,
): RecordedResponse {
  const text = asLegacyText(response.body.join(""));
  if (text === undefined) return response;
  const body = (isEventStream(response) ? splitFrames : splitLines)(text);
  const redacted = redact({ ...response, encoding: undefined, body }).body.join("");
  return redacted === text ? response : { ...response, body: [asBase64(redacted)] };
}
