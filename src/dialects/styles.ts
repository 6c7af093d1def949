// For the protocols in which fields of the body name the model and ask for a stream.
import { bodyOf, jsonResponse, type RecordedRequest } from "../core/http/exchange.js";
import { formatFrame } from "../core/http/sse.js";
import { asObject, asString, type Json, type JsonObject, omit } from "../core/json/values.js";
import { type ReplyWriter, streamResponse } from "../core/reply-writer.js";

export const asksForStream = (body: Json | undefined): boolean => asObject(body)?.stream === true;

/** The request plain, and streamed with none or one of these `stream_options`. */
export function stylesOf(request: RecordedRequest, options: JsonObject[] = []): RecordedRequest[] {
  const body = omit(bodyOf(request), ["stream", "stream_options"]);
  const streamed = options.map((stream_options) => ({ stream: true, stream_options }));
  return [{}, { stream: false }, ...streamed, { stream: true }].map((style) => ({
    ...request,
    body: { ...body, ...style },
  }));
}

/** The request as another model would get it, or else as the same one would. */
export const withModel = (
  request: RecordedRequest,
  model: string | undefined,
  body = bodyOf(request),
): RecordedRequest => ({
  ...request,
  body: { ...body, model: model ?? body.model },
});

export const namedFrame = (event: JsonObject): string =>
  formatFrame(asString(event.type), JSON.stringify(event));

/** Builds a writer's `writeReply` from the function that makes the frames of a reply. */
export const plainOrStreamed =
  (framesOf: (reply: JsonObject) => string[]): ReplyWriter["writeReply"] =>
  (reply, { body }) =>
    asksForStream(body) ? streamResponse(framesOf(reply)) : jsonResponse(200, reply);
