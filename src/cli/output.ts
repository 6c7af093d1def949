import { plural, printable } from "../core/printable.js";
import type { Counts } from "../pipeline/journal.js";

/** Our own words go to stderr, since stdout belongs to the app or to a report. */
export function say(text: string): void {
  process.stderr.write(`respool: ${printable(text)}\n`);
}

export function describeCounts(counts: Counts): string {
  const optional = (count: number, label: string): string[] => (count ? [`${count} ${label}`] : []);
  const tally = [
    `${counts.replayed} replayed`,
    ...optional(counts.derived, "derived"),
    `${counts.recorded} recorded`,
    ...optional(counts.passed, "passed through"),
    `${counts.missed} missed`,
    ...optional(counts.failed, "failed"),
    ...optional(counts.faulted, "failed on purpose"),
  ];
  return `${tally.join(", ")}; saved ${plural(counts.tokensSaved, "token")} and ${(counts.msSaved / 1000).toFixed(1)} seconds`;
}
