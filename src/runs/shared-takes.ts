// Runs that share a session all replay one take. If each recorded it at once, each would go on from another answer.

import { LRUCache } from "lru-cache";
import type { Recording } from "../core/recording.js";
import { fileName } from "../store/names.js";
import { shareOfHeap } from "./memory-budget.js";
import type { Run } from "./run.js";
import type { Take } from "./takes.js";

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

/** What `record` or a refresh has just paid for in each suite. A file cannot show that, and it is not in the session until its run passes. */
const freshAnswers = new LRUCache<string, Recording>({
  maxSize: shareOfHeap(1 / 16),
  sizeCalculation: (recording) => JSON.stringify(recording).length,
});

/** Whether the run would record a take anew that another run of its suite may have recorded a moment ago. */
export function sharesFreshAnswers(run: Run, kind: Recording["kind"]): boolean {
  const { pool, suite, refresh } = run.options;
  const { goesLive, writes } = run.policyFor(kind);
  const refreshes = refresh !== undefined && goesLive && writes === "add";
  return Boolean(pool && suite) && (writes === "overwrite" || refreshes);
}

const nameInSuite = ({ options, session }: Run, file: string): string =>
  `${options.suite} ${session.folder}/${file}`;

export function offerFreshAnswer(run: Run, { file }: Take): void {
  const recording = run.draft.view.readIfSound(file);
  // Runs that replay find for themselves an answer that has gone straight into the session.
  if (recording && (run.draft.has(file) || !run.policyFor(recording.kind).replays))
    freshAnswers.set(nameInSuite(run, file), recording);
}

/** Stores the suite's answer, if it has one, as this run's own next take of the key. The run can then replay it. */
export function adoptFreshAnswer(run: Run, stem: string): boolean {
  const { takes } = run;
  const recording = freshAnswers.get(nameInSuite(run, fileName(stem, takes.upcoming(stem))));
  if (!recording) return false;
  if (run.policyFor(recording.kind).replays) run.draft.beginRefresh();
  const reservation = takes.reserve(stem, "overwrite");
  reservation.publish(recording);
  takes.giveBack(stem, reservation.take.number);
  return true;
}
