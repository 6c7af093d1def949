import { asNumber, asObject, asString, type JsonObject } from "../core/json.js";
import { frameData, frameEvent } from "../core/sse.js";

const TERMINAL_TYPE =
  /^(error|response\.(completed|incomplete|failed|cancelled|error)|speech\.audio\.done|transcript\.text\.done|image_(generation|edit)\.completed)$/;
// Spares parsing the deltas, which are nearly all of a stream.
const MAY_BE_TERMINAL = /error|completed|incomplete|failed|cancelled|\.done/;

export const isTerminalEvent = (event: JsonObject): boolean => TERMINAL_TYPE.test(asString(event.type) ?? "");

export function isTerminalFrame(frame: string, path: string): boolean {
  // A gateway may close a broken Responses stream with [DONE], so there it proves nothing.
  if (frame.includes("[DONE]") && frameData(frame).trim() === "[DONE]")
    return !path.startsWith("/v1/responses");
  const event = MAY_BE_TERMINAL.test(frame) ? frameEvent(frame) : undefined;
  return event !== undefined && isTerminalEvent(event);
}

/** On other routes the last event is unknown, and a clean end of the body has to do. */
export const hasKnownTerminal = (path: string): boolean =>
  /^\/v1\/(responses|chat\/completions|completions|audio|images|threads)(\/|$)/.test(path);

/** The HTTP status that an error inside a stream stands for, where it tells. */
export function statusOfEvent(event: JsonObject): number | undefined {
  const error = asObject(event.error) ?? asObject(asObject(event.response)?.error) ?? event;
  if (error.code === "rate_limit_exceeded" || error.code === "insufficient_quota") return 429;
  if (event.type !== "error" && !event.error) return undefined;
  return (
    asNumber(event.status) ??
    (error.code === "server_error" || error.type === "server_error" ? 500 : undefined)
  );
}

/** Statuses that describe the moment or the caller, and so are no answer to the request. */
export const isTransientStatus = (status: number): boolean =>
  status >= 500 || [401, 403, 407, 408, 409, 429].includes(status);
