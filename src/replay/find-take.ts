import type { Candidate } from "../matching/identity.js";
import type { Lookup } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import type { Take } from "../runs/takes.js";
import type { FileMemo } from "../store/catalog/file-memo.js";
import { ifSound } from "../store/format.js";
import { fileName } from "../store/names.js";
import { chooseStem, fitOf, type Heading } from "./siblings.js";
import { rerunsOf } from "./tools/reruns.js";

/** A recording in any of the forms in which it is read. */
type Headed = Heading | { metadata: Heading };

const headingIn = (stored?: Headed): Heading | undefined =>
  stored && "metadata" in stored ? stored.metadata : stored;

export interface FoundTake<Stored> {
  stored: Stored;
  /** The stem whose takes the call is counted among. */
  stem: string;
  /** The key that found it. */
  candidate: Candidate;
  /** Uses the take up. */
  use(): Take;
}

/**
 * Finds the take that is next for a call, starting its takes over where `repeat` says so. It never waits, so that of two
 * calls that arrive together the second sees that the first has used its take. Without `candidates`, which take work
 * to list, it looks no further than the next take of the call's own key.
 */
export function findTake<Stored extends Headed>(
  run: Run,
  lookup: Lookup,
  candidates: readonly Candidate[] | undefined,
  files: FileMemo<Stored>,
): FoundTake<Stored> | undefined {
  // The search comes back to the same files, and asks the disk about each only once.
  const seen = new Map<string, Stored | undefined>();
  const read = (file: string): Stored | undefined => {
    if (!seen.has(file)) seen.set(file, files(run.session, file));
    return seen.get(file);
  };
  const takesNow = () => takesFor(run, lookup, candidates ?? [], read);
  const takes = takesNow();
  if (!candidates && !takes.hasNext) return undefined;
  if (!run.cycles) return takes.upcoming();
  const reruns = rerunsOf(run);
  const inEarlierPass = (): FoundTake<Stored> | undefined => {
    const found = reruns.findInEarlierPass(lookup, () => takesNow().upcoming());
    if (!found) return undefined;
    run.witness.startedAgain(lookup);
    run.startOver(lookup.label, found.stem);
    return found;
  };
  const found = takes.upcoming() ?? inEarlierPass() ?? takes.startOver();
  reruns.note(lookup, found?.stem ?? takes.stem);
  return found;
}

/** The two ways to a take among those of the stem that fits the call. */
function takesFor<Stored extends Headed>(
  run: Run,
  lookup: Lookup,
  candidates: readonly Candidate[],
  read: (file: string) => Stored | undefined,
) {
  const { label, kind, isStateful } = lookup;
  const { stem, next } = chooseStem(run, lookup, (file) => headingIn(ifSound(() => read(file))));

  const at = (file: string, candidate: Candidate, use: () => Take): FoundTake<Stored> | undefined => {
    const stored = read(file);
    const heading = headingIn(stored);
    if (!stored || !heading) return undefined;
    // The next take was found to fit when the stem was chosen.
    if (heading !== next && fitOf(run, lookup, file, heading.evidence).mismatches.length > 0)
      return undefined;
    const useAndNote = (): Take => {
      run.witness.replayed(lookup, file, heading);
      return use();
    };
    return { stored, stem, candidate, use: useAndNote };
  };
  const own = (number: number): FoundTake<Stored> | undefined =>
    at(fileName(stem, number), lookup, () => run.takes.replay(stem));
  const borrowed = (number: number): FoundTake<Stored> | undefined => {
    // The call's own recordings supersede those of any other key, and one may have been written just now.
    if (candidates.length === 0 || run.session.holds(stem)) return undefined;
    for (const candidate of candidates) {
      for (const take of run.takes.toBorrow(stem, number, candidate, run.cycles && number === 1)) {
        const found = at(take.file, candidate, () => run.takes.replayBorrowed(stem, take));
        if (found) return found;
      }
    }
    return undefined;
  };

  const number = run.takes.upcoming(stem);
  // A damaged file was passed over when the stem was chosen. Reading it again reports it.
  const upcoming = (): FoundTake<Stored> | undefined => own(number) ?? borrowed(number);
  const startOver = (): FoundTake<Stored> | undefined => {
    if (number === 1) return undefined;
    const first = own(1) ?? borrowed(1);
    // A first take that no longer fits stays for the call that it does fit.
    if (!first && run.session.holds(stem)) return undefined;
    // A second upload or poll is expected to give something new, so the upstream comes first.
    if (first && isStateful && run.policyFor(kind).goesLive) return undefined;
    // The takes start over even when the first was deleted: it is the one to record, or no later take could be reached.
    if (!run.takes.rewind(stem) || !first) return undefined;
    run.startOver(label, stem);
    const { server, fields } = lookup.circumstances;
    if (kind === "http" && (!server || fields)) rerunsOf(run).modelCallStartedOver(stem);
    return first;
  };
  return { stem, hasNext: next !== undefined, upcoming, startOver };
}
