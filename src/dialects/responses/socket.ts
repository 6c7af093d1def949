import type { SocketProtocol } from "../../core/dialect.js";
import { RespoolError } from "../../core/errors.js";
import { formatFrame, frameData } from "../../core/http/sse.js";
import { asObject, asString, omit, parseJson } from "../../core/json/values.js";
import { isDoneFrame, isTerminalEvent } from "../openai/streams.js";
import { errorIn, statusOfError } from "../outcome.js";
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
  afterwordWaitMs({ type, status }, isFirst) {
    if (type !== "error") return 0;
    // A turn that is refused with a status has seldom made a response that could fail.
    return isFirst && status ? 20 : 250;
  },
  isAfterword: ({ type }) => type === "response.failed",
  refusalStatus(event) {
    if (event.type !== "error") return undefined;
    return statusOfError(errorIn(event) ?? event, event);
  },
  refusalEvent(status, body) {
    const parsed = asObject(parseJson(body));
    if (parsed?.type === "error") return body;
    const error = asObject(parsed?.error) ?? { type: "server_error", message: body || `HTTP ${status}` };
    return JSON.stringify({ type: "error", status, error });
  },
};
