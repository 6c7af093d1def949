import { plural } from "../../protocol/printable.js";
import { locatingFlags, updateCommand } from "../update-command.js";
import type { Leftover } from "./leftovers.js";

const MAX_LISTED = 50;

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
    const more = paths.length > MAX_LISTED ? [`and ${paths.length - MAX_LISTED} more`] : [];
    return [[heading(paths.length), ...paths.sort().slice(0, MAX_LISTED), ...more].join("\n  ")];
  });
}

export function describeMisses(messages: string[]): string[] {
  const more = messages.length - MAX_LISTED;
  return [...messages.slice(0, MAX_LISTED), ...(more > 0 ? [`And ${more} more like these.`] : [])];
}
