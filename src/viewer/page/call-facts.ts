import { formatUsd } from "../../core/dollars.js";
import { formatDuration } from "../format.js";
import type { CallCost } from "../wire.js";

/** An imported request whose source had no timing is stored with 0 ms. Only local work can truly be that quick. */
export const tookText = ({ kind, durationMs }: { kind: string; durationMs: number }): string =>
  durationMs > 0 || kind === "tool" || kind === "wait" ? formatDuration(durationMs) : "unknown";

/** Nothing for a call that used no tokens. */
export function costText({ tokens, costUsd }: CallCost): string | undefined {
  if (costUsd !== undefined) return formatUsd(costUsd);
  return tokens ? "no price" : undefined;
}
