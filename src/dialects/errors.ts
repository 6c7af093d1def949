// Which recordings hold an error, and which of those errors are asked again.

import type { Exchange } from "../core/http/exchange.js";
import type { HttpRecording } from "../core/recording.js";
import { dialectOf } from "./index.js";
import { type Execution, failureOf, isServerOutage } from "./mcp/execution.js";
import { isOutage, returnedFailure } from "./tool-outage.js";

type Stored = Pick<HttpRecording, "kind" | "request" | "response"> | ({ kind: "tool" } & Execution);

function isError({ request, response }: Exchange): boolean {
  if (response.status >= 400) return true;
  const { effects, replies, reader } = dialectOf(request);
  // A job that has failed is what a call about that job rightly tells.
  if (effects.isStateful(request)) return replies.outcome(response, request) === "transient";
  // The request's body is most of the work of reading a turn, and has no bearing on its error.
  const { turn } = reader.readTurn({ request: { ...request, body: {} }, response });
  return turn.error !== undefined || replies.isRefusal?.({ request, response }) === true;
}

/** Whether a recording holds an error. An error is provisional, so it never replaces a success. */
export const holdsError = (recording: Stored): boolean =>
  recording.kind === "tool"
    ? failureOf(recording) !== undefined || mayRunAgain(recording)
    : isError(recording);

/** Whether an exchange failed, and asking again can do no harm. */
export const mayAskAgain = (exchange: Exchange): boolean =>
  !dialectOf(exchange.request).effects.mayActOnFailure?.(exchange.request) && isError(exchange);

/** Whether a tool failed for an outage, so that it is worth its side effects to run it again. */
export function mayRunAgain(execution: Execution): boolean {
  const failure = failureOf(execution) ?? returnedFailure(execution.output);
  return failure !== undefined && (isServerOutage(execution) || isOutage(failure));
}
