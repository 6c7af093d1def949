// What can be wrong with a reply inside a file that is still sound: an edit by hand broke it, or it never was an answer.

import { isEventStream, type RecordedResponse } from "../../core/http/exchange.js";
import { eventsOf, frameData, frameEvent, splitFrames } from "../../core/http/sse.js";
import { parseJson } from "../../core/json/values.js";
import type { Recording } from "../../core/recording.js";
import { generic } from "../../dialects/generic/index.js";
import { dialectOf } from "../../dialects/index.js";
import { contradictingEvent } from "../../dialects/openai/restated.js";
import { limitsOf } from "../../format-1/report.js";

const REMEDY = "Mend the edit, restore the file from version control, or delete it and record again.";
const RECORD_AGAIN = "Delete it, and record the call again.";

/** An unknown protocol may stream plain text, so there half the events must be JSON for one to count as broken. */
function streamProblem({ body }: RecordedResponse, isKnown: boolean): string | undefined {
  const frames = splitFrames(body.join("")).filter(frameData);
  const events = eventsOf(frames);
  const broken = frames.findIndex((frame) => !frameEvent(frame) && /[{}]/.test(frameData(frame)));
  if (broken >= 0 && (isKnown || events.length * 2 >= frames.length))
    return `Event ${broken + 1} of its reply is not valid JSON.`;
  const type = contradictingEvent(events);
  return type && `Its deltas do not add up to the text in its ${type} event, so clients would disagree.`;
}

export function whyBroken(recording: Recording): string | undefined {
  if (recording.kind !== "http" || recording.response.encoding) return undefined;
  const { request, response } = recording;
  const dialect = dialectOf(request);
  const text = response.body.join("");
  const isCut = (): boolean => dialect.replies.outcome(response, request) === "cut";
  // A reply that was stored cut is no edit, and only earns a warning.
  if (limitsOf(recording)?.mayBeCut && !/[}\]]\s*$/.test(text) && isCut()) return undefined;
  const problem =
    isEventStream(response) || /^(event|data):/.test(text)
      ? streamProblem(response, dialect !== generic)
      : parseJson(text) === undefined && isCut() && "Its reply is not valid JSON.";
  return problem ? `${problem} ${REMEDY}` : undefined;
}

/** Earlier versions stored some replies that are no answers. They still replay, and may have been kept on purpose. */
export function whyNoAnswer(recording: Recording, recordErrors = false): string | undefined {
  if (recording.kind !== "http") return undefined;
  const { request, response, resent } = recording;
  const outcome = dialectOf(request).replies.outcome(response, request);
  if (outcome === "cut") return `Its reply is cut off, and will replay so. ${RECORD_AGAIN}`;
  if (outcome === "transient")
    return recordErrors
      ? undefined
      : `Its reply is a failure that a retry may not get, and will replay in strict. ${RECORD_AGAIN} To keep it, set recordErrors.`;
  return resent && response.status >= 400
    ? `Its reply refuses what respool resent, which the app never sent. ${RECORD_AGAIN}`
    : undefined;
}
