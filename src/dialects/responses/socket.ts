import type { SocketProtocol } from "../../core/dialect.js";
import { RespoolError } from "../../core/errors.js";
import { asObject, asString, omit, parseJson } from "../../core/json.js";
import { formatFrame, frameData } from "../../core/sse.js";
import { isDoneFrame, isTerminalEvent, statusOfEvent } from "../openai/streams.js";
import { RESPONSES } from "./routes.js";
export const responsesSocket: SocketProtocol = {
  path: RESPONSES,
  turnKind: "response.create",
  kindOf({ type }) {
    if (typeof type === "string") return type;
    throw new RespoolError(
      "bad_message",
      'A WebSocket message must be a JSON object with a "type", such as "response.create".',
    );
  },
  laneField: "stream_id",
  asHttpBody: (message) => ({ ...omit(message, ["type", "stream_id"]), stream: true }),
  withHttpBody: ({ type, stream_id, stream }, body) => ({ ...body, type, stream_id, stream }),
  needsSocket: (message) => message.generate === false,
  asFrame: (event, text) => formatFrame(asString(event.type), text),
  asEvent: (frame) => (isDoneFrame(frame) ? undefined : frameData(frame) || undefined),
  endsTurn: isTerminalEvent,
  refusalStatus(event) {
    if (event.type !== "error") return undefined;
    // OpenAI says 400 when a socket gets too old, but that is no answer to the turn, and must not be recorded as one.
    return asObject(event.error)?.code === "websocket_connection_limit_reached"
      ? 408
      : (statusOfEvent(event) ?? 400);
  },
  refusalEvent(status, body) {
    const parsed = asObject(parseJson(body));
    if (parsed?.type === "error") return body;
    const error = asObject(parsed?.error) ?? { type: "server_error", message: body || `HTTP ${status}` };
    return JSON.stringify({ type: "error", status, error });
  },
};
