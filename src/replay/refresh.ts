// Which recordings are due to be recorded anew, although they match. Their new answers wait in the run's draft, as
// those of `record` do.

import { describeAccepted } from "../core/accepted.js";
import { parseAge } from "../core/age.js";
import { isOffline } from "../core/modes.js";
import { type HttpRecording, isEvaluationTag, type Recording } from "../core/recording.js";
import type { FoundReply } from "../runs/call.js";
import { ACCEPTED } from "../runs/options.js";
import { Miss } from "../runs/report/journal.js";
import type { Run } from "../runs/run.js";

type Heading = Pick<HttpRecording, "recordedAt" | "accepted">;

/** Stands in for a recording that is due. The call goes live, and the old answer is not served even if that fails. */
export const DUE: FoundReply = { isDue: true, serve() {} };

/** Whether the setting `refresh` asks for this recording to be made again. */
export function isDue(run: Run, kind: Recording["kind"], { recordedAt, accepted }: Heading): boolean {
  const { refresh, mode } = run.options;
  if (refresh === undefined || isOffline(mode) || !run.policyFor(kind).goesLive) return false;
  if (refresh === ACCEPTED) return accepted !== undefined;
  // Age counts from the proxy's start, so that nothing which it has recorded can become due.
  return run.engine.startedAt - Date.parse(recordedAt) > (parseAge(refresh) ?? Infinity);
}

/** An evaluation needs the model's own answer to its request, so an accepted one is due, or offline a miss. */
export function isUnfitToScore(
  run: Run,
  label: string,
  { accepted }: Heading,
  tag: string | undefined,
): boolean {
  if (!accepted || !isEvaluationTag(tag)) return false;
  if (run.policyFor("http").goesLive) return true;
  throw new Miss(
    `The recording of ${label} was ${describeAccepted(accepted.changed)}, and an evaluation never uses an accepted answer. ` +
      "To record the model's own, run this with a key and RESPOOL_MODE=auto.",
  );
}
