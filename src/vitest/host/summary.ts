import { plural } from "../../core/printable.js";
import { locatingFlags, updateCommand } from "../update-command.js";
import type { Leftover } from "./leftovers.js";

const MAX_LISTED = 50;

const capped = (lines: string[], rest: (count: number) => string): string[] =>
  lines.length > MAX_LISTED ? [...lines.slice(0, MAX_LISTED), rest(lines.length - MAX_LISTED)] : lines;

/** `isStrict`: the run marked nothing on disk, so `respool prune` does not know what it found. */
export function describeLeftovers(leftovers: Leftover[], isStrict: boolean): string[] {
  const update = updateCommand(locatingFlags());
  const prune = isStrict ? `${update} && npx respool prune` : "npx respool prune";
  const headings: Record<Leftover["kind"], (count: number) => string> = {
    pruned: (count) => `Removed ${plural(count, "obsolete recording")}:`,
    obsolete: (count) => `${plural(count, "obsolete recording")}. To remove, run: ${update}`,
    orphan: (count) =>
      `${plural(count, "obsolete session")} whose test no longer exists. To remove, run: ${prune}`,
  };
  return Object.entries(headings).flatMap(([kind, heading]) => {
    const paths = [
      ...new Set(leftovers.filter((leftover) => leftover.kind === kind).map(({ path }) => path)),
    ];
    if (paths.length === 0) return [];
    const listed = capped(paths.sort(), (count) => `and ${count} more`);
    return [[heading(paths.length), ...listed].join("\n  ")];
  });
}

export function describeMisses(messages: string[]): string[] {
  return capped(messages, (count) => `And ${count} more like these.`);
}
