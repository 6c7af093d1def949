import { capped, plural } from "../../core/printable.js";

/** A line of a test run's summary: a recording that went unused, or the session of a test that is gone. */
export interface Leftover {
  kind: "obsolete" | "pruned" | "orphan";
  path: string;
}

/** One edit to a shared prompt leaves files in every session, and a long list would push the counts off the screen. */
const MAX_PATHS = 10;

/** `remedies` are the commands that remove each kind. */
export function describeLeftovers(
  leftovers: Leftover[],
  remedies: Record<"obsolete" | "orphan", string>,
): string[] {
  const headings: Record<Leftover["kind"], (count: number) => string> = {
    pruned: (count) => `Removed ${plural(count, "obsolete recording")}:`,
    obsolete: (count) => `${plural(count, "obsolete recording")}. To remove, run: ${remedies.obsolete}`,
    orphan: (count) =>
      `${plural(count, "obsolete session")} whose test no longer exists. To remove, run: ${remedies.orphan}`,
  };
  return Object.entries(headings).flatMap(([kind, heading]) => {
    const paths = [
      ...new Set(leftovers.filter((leftover) => leftover.kind === kind).map(({ path }) => path)),
    ];
    if (paths.length === 0) return [];
    const listed = capped(paths.sort(), (count) => `and ${count} more`, MAX_PATHS);
    return [[heading(paths.length), ...listed].join("\n  ")];
  });
}
