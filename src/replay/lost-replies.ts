// The proxy cannot see whether a reply was read. An SDK that sends a request again, though it was answered, has not read it.

import { increment } from "../core/collections.js";
import type { RequestHeaders } from "../core/http/request.js";
import { holdsError } from "../dialects/errors.js";
import { perRun, type Run } from "../runs/run.js";
import { fileName } from "../store/names.js";

/** For each key, how many calls the app has made. An SDK's retries are no further calls. */
const callCounts = perRun(() => new Map<string, number>());

export const isRetry = (headers: RequestHeaders): boolean => Number(headers["x-stainless-retry-count"]) > 0;

export const countCall = (run: Run, stem: string): number => increment(callCounts(run), stem);

/** For a retry: gives the key's latest take back if every call has had a success, since one of those was then lost. */
export function giveBackLostTake(run: Run, stem: string): void {
  const calls = callCounts(run).get(stem) ?? 0;
  const isSuccess = Array.from({ length: run.takes.upcoming(stem) - 1 }, (_, index) => {
    const file = run.takes.borrowedFor(stem).get(index + 1)?.file ?? fileName(stem, index + 1);
    const recording = run.session.readIfSound(file);
    return recording !== undefined && !holdsError(recording);
  });
  if (calls > 0 && isSuccess.at(-1) && isSuccess.filter(Boolean).length >= calls) run.takes.giveBack(stem);
}
