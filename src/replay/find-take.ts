import type { Candidate } from "../matching/identity.js";
import type { Lookup } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import type { Take } from "../runs/takes.js";
import { fileName } from "../store/names.js";

export interface FoundTake<Stored> {
  stored: Stored;
  /** The key that found it. */
  candidate: Candidate;
  /** Uses the take up. */
  use(): Take;
}

/**
 * Finds the take that is next for a call, starting its takes over where `repeat` says so. It never waits, so that of two
 * calls that arrive together the second sees that the first has used its take.
 */
export function findTake<Stored>(
  run: Run,
  lookup: Lookup,
  candidates: readonly Candidate[],
  read: (file: string) => Stored | undefined,
): FoundTake<Stored> | undefined {
  const { stem, label, kind, isStateful } = lookup;
  const cycles = run.options.repeat === "cycle";

  const own = (number: number): FoundTake<Stored> | undefined => {
    const stored = read(fileName(stem, number));
    return stored ? { stored, candidate: lookup, use: () => run.takes.replay(stem) } : undefined;
  };
  const borrowed = (number: number): FoundTake<Stored> | undefined => {
    // The call's own recordings supersede those of any other key, and one may have been written just now.
    if (candidates.length === 0 || run.session.holds(stem)) return undefined;
    for (const candidate of candidates) {
      for (const take of run.borrowedTakes.toTry(stem, number, candidate, cycles && number === 1)) {
        const stored = read(take.file);
        if (!stored) continue;
        const use = (): Take => {
          run.borrowedTakes.note(stem, number, take);
          run.takes.replayBorrowed(stem, take);
          return take;
        };
        return { stored, candidate, use };
      }
    }
    return undefined;
  };

  const upcoming = run.takes.upcoming(stem);
  const found = own(upcoming) ?? borrowed(upcoming);
  if (found || upcoming === 1 || !cycles) return found;
  const first = own(1) ?? borrowed(1);
  // A second upload or poll is expected to give something new, so the upstream comes first.
  if (first && isStateful && run.policyFor(kind).goesLive) return undefined;
  // The takes start over even when the first was deleted: it is the one to record, or no later take could be reached.
  if (!run.takes.rewind(stem) || !first) return undefined;
  run.startOver(label, stem);
  return first;
}
