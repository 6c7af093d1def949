// Runs that share a session all replay one take. If each recorded it at once, each would go on from another answer.

import { fileName } from "../store/names.js";
import type { Run } from "./run.js";

const beingRecorded = new Map<string, Promise<unknown>>();

/** Names the take that a call would use, if other runs may want it too. */
export function sharedTake({ options, session, takes }: Run, stem: string): string | undefined {
  return options.pool ? `${session.folder}/${fileName(stem, takes.upcoming(stem))}` : undefined;
}

/** Settles when the run that is recording this take is done. Undefined when none is. */
export const recordingOf = (take: string | undefined): Promise<unknown> | undefined =>
  take === undefined ? undefined : beingRecorded.get(take);

export function noteRecording(take: string | undefined, done: Promise<unknown>): void {
  if (take === undefined) return;
  beingRecorded.set(
    take,
    Promise.allSettled([done]).then(() => beingRecorded.delete(take)),
  );
}
