// Accepting copies an answer into a file for the new request. The old file goes once a run has passed without it.
import { digest } from "../../core/digest.js";
import type { HttpRecording } from "../../core/recording.js";
import type { Marks } from "../../store/marks.js";
import type { SessionStore } from "../../store/store.js";

/** Stands for one answer of the provider's, under whichever request it is stored. */
export const answerIdOf = ({ recordedAt, response, traced }: HttpRecording): string =>
  traced?.id ?? digest(recordedAt + response.body.join(""));

/** The obsolete files whose answers live on in files that were used. An earlier run that failed may have accepted them. */
export function acceptedOriginals(session: SessionStore, { used, obsolete }: Marks): string[] {
  if (obsolete.length === 0) return [];
  const answerIn = (file: string): string | undefined => {
    const recording = session.readIfSound(file);
    return recording?.kind === "http" ? answerIdOf(recording) : undefined;
  };
  const kept = new Set(used.flatMap((file) => answerIn(file) ?? []));
  return obsolete.filter((file) => kept.has(answerIn(file) ?? ""));
}

/** The imported traces whose answers live on in files that were used. No run made them, so none would mark them obsolete. */
export function tracedOriginals(session: SessionStore, used: string[]): string[] {
  const marksOf = (file: string): Pick<HttpRecording, "traced" | "accepted"> => {
    const recording = session.readIfSound(file);
    return recording?.kind === "http" ? recording : {};
  };
  const kept = new Set(used.map(marksOf).flatMap(({ traced, accepted }) => (accepted && traced?.id) || []));
  if (kept.size === 0) return [];
  const isUsed = new Set(used);
  return session.files().filter((file) => {
    const { traced, accepted } = isUsed.has(file) ? {} : marksOf(file);
    return !accepted && kept.has(traced?.id ?? "");
  });
}
