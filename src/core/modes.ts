// The only place that knows what each mode means.

export const MODES = ["auto", "strict", "record", "off"] as const;
export type Mode = (typeof MODES)[number];

export interface Policy {
  /** It looks for a reply before anything else. */
  replays: boolean;
  /** It may ask the upstream, or run the tool. */
  goesLive: boolean;
  /** What it does with a live answer. */
  writes: "never" | "add" | "overwrite";
}

export const POLICIES: Readonly<Record<Mode, Policy>> = {
  auto: { replays: true, goesLive: true, writes: "add" },
  strict: { replays: true, goesLive: false, writes: "never" },
  record: { replays: false, goesLive: true, writes: "overwrite" },
  off: { replays: false, goesLive: true, writes: "never" },
};

export const isOff = ({ replays, writes }: Policy): boolean => !replays && writes === "never";

export function decide({ goesLive }: Policy, isFound: boolean): "serve" | "forward" | "miss" {
  if (isFound) return "serve";
  // Forwarding a strict miss would let an edited prompt spend money in CI.
  return goesLive ? "forward" : "miss";
}
