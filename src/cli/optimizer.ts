import { setFlagsFromString } from "node:v8";
import type { Engine } from "../runs/engine.js";

/** V8's setting for how much a function must run before it is optimised, and its default, by version of Node. */
const THRESHOLDS: Record<string, [flag: string, usual: number] | undefined> = {
  20: ["interrupt-budget", 67_584],
  22: ["invocation-count-for-turbofan", 3000],
  24: ["invocation-count-for-turbofan", 3000],
};
// Any later, and code that first ran in that time stays slow long after the run has proved long.
const TIMES_LATER = 4;
const CALLS_OF_A_LONG_RUN = 2000;

/**
 * Optimising would take a quarter or more of the CPU time of a test suite's proxy, which ends before that pays.
 * So it is put off until the run proves long. Only for a process that is ours alone.
 */
export function putOffOptimizing({ listeners }: Engine): void {
  const [flag, usual] = THRESHOLDS[Number.parseInt(process.versions.node, 10)] ?? [];
  if (!usual) return;
  setFlagsFromString(`--${flag}=${usual * TIMES_LATER}`);
  let calls = 0;
  listeners.add(function count() {
    if (++calls < CALLS_OF_A_LONG_RUN) return;
    setFlagsFromString(`--${flag}=${usual}`);
    listeners.delete(count);
  });
}
