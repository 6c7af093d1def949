import { formatUsd } from "../../../core/dollars.js";
import type { Spending } from "../../../runs/report/journal.js";
import { formatDuration } from "../../format.js";

type Timed = { kind: string; durationMs: number };

/** An imported request whose source had no timing is stored with 0 ms. Only local work can truly be that quick. */
export const isTimed = ({ kind, durationMs }: Timed): boolean =>
  durationMs > 0 || kind === "tool" || kind === "wait";

export const tookText = (call: Timed): string =>
  isTimed(call) ? formatDuration(call.durationMs) : "unknown";

/** Nothing for a call that used no tokens. */
export function costText({ tokens, costUsd }: Spending): string | undefined {
  if (costUsd !== undefined) return formatUsd(costUsd);
  return tokens ? "no price" : undefined;
}
