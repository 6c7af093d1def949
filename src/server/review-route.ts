import { RespoolError } from "../core/errors.js";
import { printable } from "../core/printable.js";
import type { Engine } from "../pipeline/engine.js";
import { describeLeftovers } from "../upkeep/prune/leftovers.js";
import { reviewSessions, type SuiteReport } from "../upkeep/prune/test-sessions.js";

/** Does for a runner in another process what the Vitest plugin does after its tests, and gives the lines to print. */
export function reviewSuite({ store, settings }: Engine, suite: SuiteReport): string[] {
  const isStrict = settings.mode === "strict";
  const leftovers = reviewSessions(store, suite, !isStrict, (message) => {
    throw new RespoolError("review_failed", message);
  });
  // A strict run marks nothing on disk, so `respool prune` does not know what it found.
  const remedy = `${isStrict ? "the tests once in auto, then " : ""}npx respool prune`;
  return describeLeftovers(leftovers, { obsolete: remedy, orphan: remedy }).map(printable);
}
