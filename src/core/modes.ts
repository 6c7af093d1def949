// The only place that knows what each mode means. A new mode is a row in the table.

export const MODES = ["auto", "strict", "accept", "record", "capture", "off"] as const;
export type Mode = (typeof MODES)[number];

export interface Policy {
  /** The mode looks for a recorded reply before anything else. */
  replays: boolean;
  /** The mode may ask the upstream, or run the tool. */
  goesLive: boolean;
  /** A call whose set-up alone has changed keeps its recorded answer. */
  accepts?: true;
  /** What the mode does with a live answer. With `append`, every call gets a file of its own, which is never touched again. */
  writes: "never" | "add" | "overwrite" | "append";
  /** After a suite, the mode notes on disk whose each session is, and which have lost their test. */
  marksLeftovers: boolean;
}

export const POLICIES: Readonly<Record<Mode, Policy>> = {
  auto: { replays: true, goesLive: true, writes: "add", marksLeftovers: true },
  strict: { replays: true, goesLive: false, writes: "never", marksLeftovers: false },
  accept: { replays: true, goesLive: false, accepts: true, writes: "add", marksLeftovers: true },
  record: { replays: false, goesLive: true, writes: "overwrite", marksLeftovers: true },
  capture: { replays: false, goesLive: true, writes: "append", marksLeftovers: false },
  off: { replays: false, goesLive: true, writes: "never", marksLeftovers: true },
};

/** Whether calls only pass through: nothing is replayed, and nothing is written. */
export const isOff = (mode: Mode): boolean => !POLICIES[mode].replays && POLICIES[mode].writes === "never";

/** Whether nothing may go live, so that the app needs neither a key nor an upstream. */
export const isOffline = (mode: Mode): boolean => !POLICIES[mode].goesLive;

/** As `isOffline`, for a setting that may be absent or not yet checked. */
export const namesOfflineMode = (value: unknown): value is Mode =>
  MODES.some((mode) => mode === value && isOffline(mode));

export const overwrites = (mode: Mode): boolean => POLICIES[mode].writes === "overwrite";

export const appends = (mode: Mode): boolean => POLICIES[mode].writes === "append";

export const marksLeftovers = (mode: Mode): boolean => POLICIES[mode].marksLeftovers;

/** Whether the mode may change what a session replays. Captured calls lie beside that, and change none of it. */
export const mayWrite = (mode: Mode): boolean => POLICIES[mode].writes !== "never" && !appends(mode);

/** Whether the mode neither replays nor records, so that its runs show nothing about a session's recordings. */
export const ignoresRecordings = (mode: Mode): boolean => isOff(mode) || appends(mode);

/** Whether a run may replay the start of a conversation, and record the rest as a fork. */
export const mayFork = (mode: Mode): boolean => !isOffline(mode) && mayWrite(mode);

/** In a run that forks, a call replays as under `accept` unless it is past the fork. Tools that are off or offline stay so. */
export const policyBeforeFork = (mode: Mode): Policy => POLICIES[mayFork(mode) ? "accept" : mode];

/** In CI nobody is there to commit a new recording, or to notice what it cost. */
export const defaultMode = (isCi: boolean): Mode => (isCi ? "strict" : "auto");

export function decide({ goesLive }: Policy, isFound: boolean): "serve" | "forward" | "miss" {
  if (isFound) return "serve";
  // Forwarding a strict miss would let an edited prompt spend money in CI.
  return goesLive ? "forward" : "miss";
}
