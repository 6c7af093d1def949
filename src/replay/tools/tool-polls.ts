// Under `repeat: cycle` a tool's takes start over when the app is run again. A tool that is being polled must run instead.

import type { Run } from "../../runs/run.js";

/** For each key, who has called it last since the API calls last started over. */
const callers = (): Map<string, string | undefined> => new Map();

/** Notes a call, and tells whether the same caller has made it before in this pass of the app. */
export function notePoll(run: Run, stem: string, caller: string | undefined): boolean {
  const last = run.own(callers);
  const isPoll = last.has(stem) && last.get(stem) === caller;
  last.set(stem, caller);
  return isPoll;
}

/** An API call has started its takes over, so an app that stays up is doing its work again. */
export const forgetPolls = (run: Run): void => run.own(callers).clear();
