import type { Recording } from "../../core/recording.js";
import { dialectOf } from "../../dialects/index.js";

const REMEDY = "Delete it, and record the call again.";

/** Earlier versions stored some replies that are no answers. They still replay, and may have been kept on purpose. */
export function whyNoAnswer(recording: Recording, recordErrors = false): string | undefined {
  if (recording.kind !== "http") return undefined;
  const { request, response, resent } = recording;
  const outcome = dialectOf(request).replies.outcome(response, request);
  if (outcome === "cut") return `Its reply is cut off, and will replay so. ${REMEDY}`;
  if (outcome === "transient")
    return recordErrors
      ? undefined
      : `Its reply is a failure that a retry may not get, and will replay in strict. ${REMEDY} To keep it, set recordErrors.`;
  return resent && response.status >= 400
    ? `Its reply refuses what respool resent, which the app never sent. ${REMEDY}`
    : undefined;
}
