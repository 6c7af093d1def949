// Under `repeat: cycle` a tool's takes start over when the app is run again. A tool that is being polled must run instead.

import { perRun, type Run } from "../../runs/run.js";

/** For each key, who has called it last since the API calls last started over. */
const callers = perRun(() => new Map<string, string | undefined>());

/** Notes a call, and tells whether the same caller has made it before in this pass of the app. */
export function notePoll(run: Run, stem: string, caller: string | undefined): boolean {
  const last = callers(run);
  const isPoll = last.has(stem) && last.get(stem) === caller;
  last.set(stem, caller);
  return isPoll;
}

/** An API call has started its takes over, so an app that stays up is doing its work again. */
export const forgetPolls = (run: Run): void => callers(run).clear();
