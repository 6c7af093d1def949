// The mark of an accepted answer, as every report words it. The viewer's page imports this file, so it needs nothing of Node's.

/** `changed` lists where the set-up differs from the one that the provider answered. */
export const describeAccepted = (changed: readonly string[]): string =>
  `accepted after a change to ${changed.join(", ") || "its set-up"}`;
