// The end of a run with `liveFrom`. The fork is kept whether the run passed or not, since its answers were paid for.

import { plural, quoted } from "../../core/printable.js";
import { keepGitAttributes } from "../../store/git-attributes.js";
import { keepManifest } from "../../store/marks.js";
import { keepTranscript } from "../../transcript/transcript-file.js";
import type { FinishOptions } from "../options.js";
import type { RunReport } from "../report/journal.js";
import type { Run } from "../run.js";
import type { Fork } from "./fork.js";

/** Gives the lines that say how a fork differs from its original. */
export type ForkComparer = (run: Run, fork: Fork) => Promise<string[]>;

/** Copies in what the run replayed, so that the fork replays by itself. */
function complete(
  { store, rules, options, scrubber }: Run,
  { session, original }: Fork,
  used: string[],
): void {
  for (const file of used) {
    const recording = session.stamp(file) ? undefined : original.read(file);
    if (recording) session.amend(file, { ...recording, session: scrubber.secrets.text(session.name) });
  }
  keepManifest(session, { used: used.filter((file) => session.stamp(file)), obsolete: [] });
  keepTranscript(session, rules, options.secrets);
  keepGitAttributes(store.root);
}

function discard({ store }: Run, { session }: Fork): void {
  for (const file of session.files()) session.erase(file);
  store.removeIfEmpty(session);
}

/** Says why a run made no fork. A hook's run never gets that far, and a miss explains itself, so those get no words. */
function whyNoFork(run: Run, { original, liveFrom, hasGoneLive, mostMessages }: Fork): string | undefined {
  if (!run.hasTraffic || run.options.setsUp || run.report().problems.length > 0) return undefined;
  const reason = hasGoneLive
    ? "no live call got an answer to store"
    : `nothing went live: liveFrom is ${liveFrom}, and its longest conversation had ${plural(mostMessages, "user message")}`;
  return `Session ${quoted(original.name)} has no new fork, since ${reason}.`;
}

export async function finishFork(
  run: Run,
  fork: Fork,
  ending: FinishOptions,
  compare: ForkComparer,
): Promise<RunReport> {
  await run.settle(ending);
  fork.close();
  try {
    if (run.report().counts.recorded === 0) {
      discard(run, fork);
      return { ...run.report(), session: fork.original.name, fork: whyNoFork(run, fork), used: [] };
    }
    complete(run, fork, run.takes.usedOrConsulted());
    const lines = await compare(run, fork);
    return { ...run.report(), fork: lines.join("\n") };
  } catch (error) {
    run.fail(error, "finish");
    return run.report();
  }
}
