// The only place that knows what each mode means. A new mode is a row in the table.

export const MODES = ["auto", "strict", "record", "off"] as const;
export type Mode = (typeof MODES)[number];

export interface Policy {
  /** The mode looks for a recorded reply before anything else. */
  replays: boolean;
  /** The mode may ask the upstream, or run the tool. */
  goesLive: boolean;
  /** What the mode does with a live answer. */
  writes: "never" | "add" | "overwrite";
}

export const POLICIES: Readonly<Record<Mode, Policy>> = {
  auto: { replays: true, goesLive: true, writes: "add" },
  strict: { replays: true, goesLive: false, writes: "never" },
  record: { replays: false, goesLive: true, writes: "overwrite" },
  off: { replays: false, goesLive: true, writes: "never" },
};

/** Whether calls only pass through: nothing is replayed, and nothing is written. */
export const isOff = (mode: Mode): boolean => !POLICIES[mode].replays && !mayWrite(mode);

/** Whether nothing may go live, so that the app needs neither a key nor an upstream. */
export const isOffline = (mode: Mode): boolean => !POLICIES[mode].goesLive;

export const mayWrite = (mode: Mode): boolean => POLICIES[mode].writes !== "never";

/** In CI nobody is there to commit a new recording, or to notice what it cost. */
export const defaultMode = (isCi: boolean): Mode => (isCi ? "strict" : "auto");

export function decide({ goesLive }: Policy, isFound: boolean): "serve" | "forward" | "miss" {
  if (isFound) return "serve";
  // Forwarding a strict miss would let an edited prompt spend money in CI.
  return goesLive ? "forward" : "miss";
}
