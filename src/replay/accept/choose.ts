// Which of several recordings with a call's dialogue gives its answer: the nearest set-up or the next in order, and its takes in their order.
import { crc32 } from "node:zlib";
import type { RecordedRequest } from "../../core/http/exchange.js";
import { canonicalJson } from "../../core/json/values.js";
import { compareEvidence, type Fit, isSetUp, type Today } from "../../matching/evidence.js";
import type { Lookup } from "../../runs/call.js";
import { perRun, type Run } from "../../runs/run.js";
import { soundManifest } from "../../store/marks.js";
import { claimsOf } from "./claims.js";
import { type Source, sourcesOf } from "./sources.js";

/** The sorted hashes of each two neighbouring words. With pairs, "French to English" is not "English to French". */
function wordPairsOf({ body }: RecordedRequest): Uint32Array {
  const words = canonicalJson(body).match(/[\p{L}\p{N}]+|\S/gu) ?? [];
  return Uint32Array.from(words, (word, at) => crc32(`${words[at - 1]} ${word}`)).sort();
}

type Hashes = Uint32Array | readonly number[];

/** The entries of one sorted list that another lacks. */
function without(list: Hashes, other: Hashes): number[] {
  const left: number[] = [];
  let at = 0;
  for (const entry of list) {
    while (at < other.length && (other[at] as number) < entry) at++;
    if (other[at] === entry) at++;
    else left.push(entry);
  }
  return left;
}

/** A changed file becomes a new `Source`, so these need no look at the disk. */
const pairsOfSources = new WeakMap<Source, Uint32Array>();

function pairsIn(run: Run, source: Source): Uint32Array {
  const recording = pairsOfSources.has(source) ? undefined : run.session.readIfSound(source.file);
  if (recording?.kind === "http") pairsOfSources.set(source, wordPairsOf(recording.request));
  return pairsOfSources.get(source) ?? new Uint32Array();
}

/** The take that a call needs, and that its session lacks. */
export interface Wanted {
  lookup: Lookup;
  request: RecordedRequest;
  /** The stem that it will have, which may be a sibling of the key's own. */
  stem: string;
  number: number;
  today: Today;
}

const fitOf = ({ evidence }: Source, { today }: Wanted): Fit => compareEvidence(evidence, today);

/** A copy that has today's edit is near to every request with that edit. So its answer is judged by the file it came from. */
function withoutFreshCopies(run: Run, sources: Source[]): Source[] {
  const isFresh = ({ isAccepted, file }: Source): boolean => isAccepted && sourcesOf(run).upToDate.has(file);
  const older = answersOf(sources.filter((source) => !isFresh(source)));
  return sources.filter((source) => !isFresh(source) || !older.has(source.answerId));
}

function distanceOf(run: Run, source: Source, wanted: Wanted, today: Uint32Array): number {
  const pairs = pairsIn(run, source);
  const shared = pairs.length - without(pairs, today).length;
  return pairs.length + today.length - 2 * shared + fitOf(source, wanted).mismatches.length;
}

function nearestOf(run: Run, sources: Source[], wanted: Wanted, today: Uint32Array): Source[] {
  if (new Set(sources.map(({ stem }) => stem)).size <= 1) return sources;
  // All takes of a key are equally near, although the ids in their requests may differ.
  const distances = new Map<string, number>();
  for (const source of sources) {
    const { stem } = source;
    distances.set(stem, Math.min(distanceOf(run, source, wanted, today), distances.get(stem) ?? Infinity));
  }
  const least = [...distances.values()].reduce((a, b) => Math.min(a, b));
  return sources.filter(({ stem }) => distances.get(stem) === least);
}

/**
 * A preamble that moves from one agent to another makes the wrong agent the nearest. The recording that is next in order
 * then wins, provided that today's request still has the words which tell it from the nearest.
 */
function outranks(next: Uint32Array, nearest: Uint32Array, today: Uint32Array): boolean {
  const ownWords = (pairs: Uint32Array, rival: Uint32Array): { lost: number; keptShare: number } => {
    const own = without(pairs, rival);
    const lost = without(own, without(today, without(pairs, own))).length;
    return { lost, keptShare: own.length > 0 ? 1 - lost / own.length : 0 };
  };
  const [ofNext, ofNearest] = [ownWords(next, nearest), ownWords(nearest, next)];
  // With no words of its own, the nearest has lost nothing.
  if (ofNearest.lost === 0) return ofNext.keptShare === 1;
  return ofNext.keptShare > ofNearest.keptShare || (ofNext.keptShare >= 0.5 && ofNext.lost < ofNearest.lost);
}

const answersOf = (sources: Source[]): Set<string> => new Set(sources.map(({ answerId }) => answerId));

/** Whether a call of this run has had the source's answer. */
export const isTaken = (run: Run, { stem, take, answerId }: Source): boolean =>
  claimsOf(run).on(answerId) !== undefined || take < run.takes.upcoming(stem);

/** What `session.json` said when the run first had to choose. */
const pastOf = perRun(({ session }) => {
  const { used = [], obsolete = [] } = soundManifest(session) ?? {};
  // A file's place is among the calls of the last run that passed.
  return { obsolete: new Set(obsolete), places: new Map(used.map((file, at) => [file, at])) };
});

function inRecordedOrder(run: Run, a: Source, b: Source): number {
  const { places } = pastOf(run);
  const [first, second] = [places.get(a.file), places.get(b.file)];
  if (first !== undefined && second !== undefined) return first - second;
  return a.time - b.time || (a.file < b.file ? -1 : 1);
}

const firstBy = (sources: Source[], compare: (a: Source, b: Source) => number): Source | undefined =>
  sources.length > 0
    ? sources.reduce((first, source) => (compare(source, first) < 0 ? source : first))
    : undefined;

export interface Choice {
  source: Source;
  /** How far today's request is from the source's. */
  distance: number;
  /** Another request of this run has had the answer, so this one cannot. */
  isTaken: boolean;
}

/** `all` are the session's recordings with the call's dialogue. */
export function chooseSource(run: Run, all: Source[], wanted: Wanted): Choice | undefined {
  const own = all.filter(({ stem }) => stem === wanted.stem);
  // A recording of the very same set-up has missed for a reason that accepting does not mend.
  const others = all.filter(
    (source) =>
      source.stem !== wanted.stem &&
      (source.keyStem !== wanted.lookup.stem || fitOf(source, wanted).mismatches.some(isSetUp)),
  );
  if (others.length === 0) return undefined;
  const [had, taken] = [answersOf(own), answersOf(all.filter((source) => isTaken(run, source)))];
  const { obsolete } = pastOf(run);
  const isFree = ({ answerId, file }: Source): boolean => !taken.has(answerId) && !obsolete.has(file);
  const today = wordPairsOf(wanted.request);
  const eligible = withoutFreshCopies(run, others);
  let fitting = nearestOf(run, eligible, wanted, today);

  if (wanted.number > 1) {
    // A repeat carries on where the take before it came from. It never gets a more distant set-up's answer.
    const before = own.find(({ take }) => take === wanted.number - 1)?.answerId;
    const stems = new Set(others.filter(({ answerId }) => answerId === before).map(({ stem }) => stem));
    const carriesOn = ({ stem }: Source): boolean => stems.has(stem);
    fitting = [
      ...others.filter(carriesOn),
      ...(fitting.some(carriesOn) ? fitting.filter(isFree) : []),
    ].filter(({ answerId }) => !taken.has(answerId));
  } else {
    const next = firstBy(eligible.filter(isFree), (a, b) => inRecordedOrder(run, a, b));
    const beats = (source: Source, nearest: Source): boolean =>
      source.answerId !== nearest.answerId && outranks(pairsIn(run, source), pairsIn(run, nearest), today);
    if (next && fitting.every((nearest) => beats(next, nearest))) fitting = [next];
  }

  const chosen = firstBy(
    fitting.filter(({ answerId }) => !had.has(answerId)),
    (a, b) =>
      Number(obsolete.has(a.file)) - Number(obsolete.has(b.file)) ||
      fitOf(a, wanted).doubts - fitOf(b, wanted).doubts ||
      Number(taken.has(a.answerId)) - Number(taken.has(b.answerId)) ||
      a.take - b.take ||
      inRecordedOrder(run, a, b),
  );
  if (!chosen) return undefined;
  return {
    // The original is preferred to its copies, so that the mark does not depend on which test ran first.
    source: others.find(({ answerId, isAccepted }) => answerId === chosen.answerId && !isAccepted) ?? chosen,
    distance: distanceOf(run, chosen, wanted, today),
    isTaken: taken.has(chosen.answerId),
  };
}
