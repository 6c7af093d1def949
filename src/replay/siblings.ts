// Recordings of one key that differ in their evidence live side by side. The first has the key's own stem, and each
// other has a sibling of it, with takes of its own.
import { digest } from "../core/digest.js";
import type { Evidence } from "../core/evidence.js";
import type { Recording } from "../core/recording.js";
import { compareEvidence, evidenceOf, type Fit } from "../matching/evidence.js";
import type { Lookup } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import { ifSound } from "../store/format.js";
import { fileName, keyStemOf, siblingStem } from "../store/names.js";

export type Heading = Pick<Recording, "evidence" | "recordedAt">;

/** Whoever serves a damaged file reports it. */
const headingOf = (
  { session, engine: { replies, executions } }: Run,
  { kind }: Lookup,
  file: string,
): Heading | undefined =>
  ifSound<Heading>(() => (kind === "http" ? replies(session, file)?.metadata : executions(session, file)));

/** The key's own stem and its siblings. A large session is slow to list, so a run lists it again only on request. */
function stemsOf(run: Run, stem: string, listsAgain = false): string[] {
  const { witness } = run;
  if (listsAgain || !witness.siblings) witness.siblings = run.catalog.indexOf(run.session).siblings();
  return [stem, ...(witness.siblings.get(stem) ?? [])];
}

const apartFromWrites = (fit: Fit): Fit => ({
  ...fit,
  mismatches: fit.mismatches.filter(({ aspect }) => aspect !== "writes"),
});

const fitBeforeWrites = (run: Run, lookup: Lookup, evidence: Evidence | undefined): Fit =>
  compareEvidence(
    evidence?.writes ? { ...evidence, writes: undefined } : evidence,
    run.witness.today(lookup),
  );

export function fitOf(run: Run, lookup: Lookup, file: string, evidence: Evidence | undefined): Fit {
  const today = run.witness.today(lookup);
  const fit = compareEvidence(evidence, today);
  // Under `repeat: cycle`, polls and copies of the app that run side by side repeat their calls in no fixed order.
  const comesRound = !today.goesLive && run.witness.mayComeRound(lookup, file);
  return comesRound ? apartFromWrites(fit) : fit;
}

/** The key's stem or sibling whose recordings were made as today's call is, whatever was written before them. */
export function fittingStem(run: Run, lookup: Lookup, keyStem: string): string | undefined {
  const fitsFirst = (stem: string): boolean => {
    const heading = headingOf(run, lookup, fileName(stem, 1));
    if (!heading) return run.session.holds(stem);
    return fitBeforeWrites(run, lookup, heading.evidence).mismatches.length === 0;
  };
  return fitsFirst(keyStem) ? keyStem : stemsOf(run, keyStem).slice(1).find(fitsFirst);
}

/** How one stem stands to a call. */
interface Option {
  stem: string;
  file: string;
  /** The take that is next, if it is there and can be read. */
  next?: Heading;
  /** How the next take fits, or else the one that was used last. It is absent when the stem is unused. */
  fit?: Fit;
}

/** Gives nothing for a file that is absent or damaged. */
type Reader = (file: string) => Heading | undefined;

/** A file in the trash keeps its name from calls with other evidence, since it could not come back once that is taken. */
function misfitInTrash(run: Run, lookup: Lookup, file: string): Fit | undefined {
  const trashed = run.policyFor(lookup.kind).goesLive ? run.session.trash.find(file)?.read() : undefined;
  const fit = trashed && fitOf(run, lookup, file, trashed.evidence);
  return fit?.mismatches.length ? fit : undefined;
}

function optionAt(run: Run, lookup: Lookup, stem: string, read: Reader): Option {
  const upcoming = run.takes.upcoming(stem);
  const file = fileName(stem, upcoming);
  const next = read(file);
  if (next) return { stem, file, next, fit: fitOf(run, lookup, file, next.evidence) };
  const evidenceIn = (take: number): Evidence => read(fileName(stem, take))?.evidence ?? {};
  const last = run.witness.recording.get(stem) ?? (upcoming > 1 ? evidenceIn(upcoming - 1) : undefined);
  if (!last) return { stem, file, fit: misfitInTrash(run, lookup, file) };
  // A read that is repeated after a write is the next take of the same stem.
  return { stem, file, fit: fitBeforeWrites(run, lookup, last) };
}

const fits = ({ fit }: Option): boolean => !fit?.mismatches.length;

/** Picks among takes that all fit, as on a machine with no upstream or no credentials. */
function likeliest(run: Run, options: Option[]): Option | undefined {
  const obsolete = options.length > 1 ? ifSound(() => run.session.readManifest())?.obsolete : undefined;
  const isObsolete = ({ file }: Option): number => Number(obsolete?.includes(file) ?? false);
  const timeOf = ({ next }: Option): number => Date.parse(next?.recordedAt ?? "");
  const hostOf = ({ next }: Option): string | undefined => next?.evidence?.host;
  // The host that was used last is the project's, while callers come in the order in which they were recorded.
  const byTime = (a: Option, b: Option): number =>
    hostOf(a) === hostOf(b) ? timeOf(a) - timeOf(b) : timeOf(b) - timeOf(a);
  return options.sort(
    (a, b) => (a.fit?.doubts ?? 0) - (b.fit?.doubts ?? 0) || isObsolete(a) - isObsolete(b) || byTime(a, b),
  )[0];
}

function fittingOption(run: Run, lookup: Lookup, read: Reader): Option | undefined {
  const own = optionAt(run, lookup, lookup.stem, read);
  if (own.next && fits(own) && own.fit?.doubts === 0) return own;
  const stems = new Set(stemsOf(run, lookup.stem, !fits(own)));
  if (own.fit)
    for (const stem of run.witness.recording.keys())
      if (stem.startsWith(lookup.stem) && keyStemOf(stem) === lookup.stem) stems.add(stem);
  const all = [...stems].map((stem) => (stem === own.stem ? own : optionAt(run, lookup, stem, read)));
  // A caller who has recordings never gets those of one who only might be the same.
  const isKnown = all.some(({ fit }) => fit?.isSameCaller && apartFromWrites(fit).mismatches.length === 0);
  const options = all.filter(
    (option) => fits(option) && (!isKnown || !option.fit || option.fit.isSameCaller),
  );
  const recorded = options.filter(({ next }) => next);
  return likeliest(run, recorded) ?? options.find(({ fit }) => fit) ?? options[0];
}

/** The stem whose next take answers the call, or else the one under which its answer belongs. `next` is that take. */
export function chooseStem(run: Run, lookup: Lookup, read: Reader): Pick<Option, "stem" | "next"> {
  const chosen = fittingOption(run, lookup, read);
  if (chosen) return chosen;
  let tag = digest(JSON.stringify(evidenceOf(run.witness.today(lookup))));
  const isTaken = (stem: string): boolean => run.session.holds(stem) || run.witness.recording.has(stem);
  while (isTaken(siblingStem(lookup.stem, tag))) tag = digest(tag);
  return { stem: siblingStem(lookup.stem, tag) };
}

export const stemFor = (run: Run, lookup: Lookup): string =>
  chooseStem(run, lookup, (file) => headingOf(run, lookup, file)).stem;

/** The file of the take that the call would use next. */
export function upcomingFile(run: Run, lookup: Lookup): string {
  const stem = stemFor(run, lookup);
  return fileName(stem, run.takes.upcoming(stem));
}
