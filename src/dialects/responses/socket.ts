import { RespoolError } from "../../core/errors.js";
import { formatFrame, frameData } from "../../core/http/sse.js";
import { asObject, asString, type JsonObject, omit, parseJson } from "../../core/json/values.js";
import { isDoneFrame, isTerminalEvent } from "../openai/streams.js";
import { errorIn, statusOfError } from "../outcome.js";
import { RESPONSES } from "./routes.js";

/** The Responses API's WebSocket. Each turn on it is one exchange, recorded as it would be over HTTP. */
export const responsesSocket = {
  path: RESPONSES,
  /** The kind of message that asks for a turn. */
  turnKind: "response.create",
  kindOf({ type }: JsonObject): string {
    if (typeof type === "string") return type;
    throw new RespoolError(
      "bad_message",
      'A WebSocket message must be a JSON object with a "type", such as "response.create".',
    );
  },
  /** The field by which a message picks a lane, and which its events repeat. Turns of one lane wait for each other. */
  laneField: "stream_id",
  /** Converts a turn's message to an HTTP body, so that either transport replays the other's recordings. */
  asHttpBody: (message: JsonObject) => ({ ...omit(message, ["type", "stream_id"]), stream: true }),
  withHttpBody: ({ type, stream_id, stream }: JsonObject, body: JsonObject) => ({
    ...body,
    type,
    stream_id,
    stream,
  }),
  needsSocket: (message: JsonObject) => message.generate === false,
  /** Writes an event as a frame of a stream. */
  asFrame: (event: JsonObject, text: string) => formatFrame(asString(event.type), text),
  /** The event in a frame, or nothing for a frame that only HTTP has. */
  asEvent: (frame: string) => (isDoneFrame(frame) ? undefined : frameData(frame) || undefined),
  endsTurn: isTerminalEvent,
  /** How long to wait for one more event after this one has ended the turn. 0 when none can come. */
  afterwordWaitMs({ type, status }: JsonObject, isFirst: boolean): number {
    if (type !== "error") return 0;
    // A turn that is refused with a status has seldom made a response that could fail.
    return isFirst && status ? 20 : 250;
  },
  isAfterword: ({ type }: JsonObject) => type === "response.failed",
  /** The HTTP status for a first event that refuses the turn outright. */
  refusalStatus(event: JsonObject): number | undefined {
    if (event.type !== "error") return undefined;
    return statusOfError(errorIn(event) ?? event, event);
  },
  /** The event for an HTTP reply that refuses a turn. */
  refusalEvent(status: number, body: string): string {
    const parsed = asObject(parseJson(body));
    if (parsed?.type === "error") return body;
    const error = asObject(parsed?.error) ?? { type: "server_error", message: body || `HTTP ${status}` };
    return JSON.stringify({ type: "error", status, error });
  },
};
