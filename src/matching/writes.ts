// Whether a server had been told the same things before a call as on the day it was recorded.
import { digest } from "../core/digest.js";
import type { Evidence } from "../core/evidence.js";

/** A call of this run that changed something at a server. */
export interface Write {
  change: string;
  /** Such as `PUT https://api.example/users/7`. */
  label: string;
  isLive: boolean;
  /** The recording that replayed it. */
  file?: string;
  /** Names the run that made it beside other calls, if one did. Such a write may come sooner or later on replay. */
  besideIn?: string;
}

const MAX_LISTED = 100;

const digestInOrder = (writes: readonly Write[]): string | undefined =>
  writes.length > 0 ? digest(writes.map(({ change }) => change).join()) : undefined;

export function writesToStore(writes: readonly Write[]): Evidence["writes"] {
  const beside = writes.filter(({ besideIn }) => besideIn).map(({ change }) => change);
  return {
    inOrder: digestInOrder(writes.filter(({ besideIn }) => !besideIn)),
    beside: beside.slice(-MAX_LISTED).join(" ") || undefined,
    older: beside.length > MAX_LISTED ? beside.length - MAX_LISTED : undefined,
  };
}

/** The answer is "maybe" when the writes differ only as those of calls made side by side can. */
export function haveSameWrites(stored: Evidence, today: readonly Write[]): "yes" | "maybe" | "no" {
  const { inOrder, beside, older = 0 } = stored.writes ?? {};
  const listed = beside?.split(" ") ?? [];
  const timesLeft = new Map<string, number>();
  for (const change of listed) timesLeft.set(change, (timesLeft.get(change) ?? 0) + 1);
  const unlisted = today.filter(({ change }) => {
    const times = timesLeft.get(change);
    if (times) timesLeft.set(change, times - 1);
    return !times;
  });
  const areAllMade = today.length - unlisted.length === listed.length;
  if (digestInOrder(unlisted.filter(({ besideIn }) => !besideIn)) !== inOrder) return "no";

  const early = unlisted.filter(({ besideIn }) => besideIn);
  if (early.some(({ isLive }) => isLive) && early.length > older) return "no";
  // A write from another run that stands where a recorded one is missing has replaced it, and has not overtaken it.
  const mayHaveOvertaken = ({ besideIn }: Write): boolean =>
    stored.besideIn !== undefined && (besideIn === stored.besideIn || areAllMade);
  if (early.filter((write) => !mayHaveOvertaken(write)).length > older) return "no";
  return early.length === older && areAllMade ? "yes" : "maybe";
}
