// What a test runner in another process asks before and after its tests.

import { RespoolError } from "../core/errors.js";
import { marksLeftovers } from "../core/modes.js";
import { printable } from "../core/printable.js";
import { holdsFormat1 } from "../format-1/report.js";
import type { Engine } from "../runs/engine.js";
import { describeCounts, exchangeCount } from "../runs/report/journal.js";
import { DEFAULT_SESSION } from "../store/names.js";
import { describeLeftovers } from "../upkeep/prune/leftovers.js";
import { reviewSessions, type SuiteReport } from "../upkeep/prune/test-sessions.js";

/** Release 0.1 put a whole pytest suite in one session, and those recordings must go on replaying. */
export function whyOneSession({ store, settings }: Engine): string | undefined {
  if (settings.session !== DEFAULT_SESSION) return "a session was named";
  const pool = store.session(DEFAULT_SESSION);
  return holdsFormat1(pool) ? printable(`${pool.shown()} holds recordings from release 0.1`) : undefined;
}

/** The summary of a suite that ran against a lasting proxy. Under `respool run` it is empty, since that prints its own. */
export function summarizeSuite(engine: Engine, suite: string): string[] {
  const journal = engine.suiteJournal(suite);
  if (!journal || exchangeCount(journal.counts) === 0) return [];
  const misses = journal.misses.describe({
    record: "run the tests again with the proxy in --mode auto.",
    accept: "run the tests again with the proxy in --mode accept.",
    noun: "test",
  });
  return [...misses, ...journal.forks, `${describeCounts(journal.counts)}.`];
}

/** Does what the Vitest plugin does after its tests, and gives the lines to print. */
export async function reviewSuite(engine: Engine, suite: SuiteReport): Promise<string[]> {
  const { settings, hints } = engine;
  const marks = marksLeftovers(settings.mode);
  const leftovers = await reviewSessions(engine, suite, marks, (message) => {
    throw new RespoolError("review_failed", message);
  });
  // If the run marked nothing on disk, `respool prune` does not know what it found.
  const remedy = `${marks ? "" : "the tests once in auto, then "}${hints.prune}`;
  return describeLeftovers(leftovers, { obsolete: remedy, orphan: remedy }).map(printable);
}
