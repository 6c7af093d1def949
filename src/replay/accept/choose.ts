// Which of several recordings with a call's dialogue gives its answer: the nearest set-up, and its takes in their order.
import { crc32 } from "node:zlib";
import type { RecordedRequest } from "../../core/http/exchange.js";
import { canonicalJson } from "../../core/json/values.js";
import { compareEvidence, type Fit, isSetUp } from "../../matching/evidence.js";
import type { Lookup } from "../../runs/call.js";
import type { Run } from "../../runs/run.js";
import { fileMemo } from "../../store/file-memo.js";
import { ifSound } from "../../store/format.js";
import { stemOf, takeOf } from "../../store/names.js";
import { type Source, sourcesOf } from "./sources.js";

const MAX_REMEMBERED_PAIRS = 16_000_000;

/** The sorted hashes of each two neighbouring words. With pairs, "French to English" is not "English to French". */
function wordPairsOf({ body }: RecordedRequest): Uint32Array {
  const words = canonicalJson(body).match(/[\p{L}\p{N}]+|\S/gu) ?? [];
  return Uint32Array.from(words, (word, at) => crc32(`${words[at - 1]} ${word}`)).sort();
}

const storedWordPairs = fileMemo(
  (session, file) => {
    const recording = session.readIfSound(file);
    return recording?.kind === "http" ? wordPairsOf(recording.request) : undefined;
  },
  { maxSize: MAX_REMEMBERED_PAIRS, sizeOf: (pairs) => pairs.length + 1 },
);

/** How many entries only one of two sorted lists has. */
function countUnshared(a: Uint32Array, b: Uint32Array): number {
  let [inA, inB, shared] = [0, 0, 0];
  while (inA < a.length && inB < b.length) {
    const [left, right] = [a[inA] as number, b[inB] as number];
    if (left === right) shared++;
    if (left <= right) inA++;
    if (right <= left) inB++;
  }
  return a.length + b.length - 2 * shared;
}

/** The take that a call needs, and that its session lacks. */
export interface Wanted {
  lookup: Lookup;
  request: RecordedRequest;
  /** The stem that it will have, which may be a sibling of the key's own. */
  stem: string;
  number: number;
}

const fitOf = (run: Run, { evidence }: Source, { lookup }: Wanted): Fit =>
  compareEvidence(evidence, run.witness.today(lookup));

/** A copy that has today's edit is near to every request with that edit. So its answer is judged by the file it came from. */
function withoutFreshCopies(run: Run, sources: Source[]): Source[] {
  const isFresh = ({ isAccepted, file }: Source): boolean => isAccepted && sourcesOf(run).upToDate.has(file);
  const older = answersOf(sources.filter((source) => !isFresh(source)));
  return sources.filter((source) => !isFresh(source) || !older.has(source.answerId));
}

function nearestOf(run: Run, sources: Source[], wanted: Wanted): Source[] {
  if (new Set(sources.map(({ file }) => stemOf(file))).size <= 1) return sources;
  const today = wordPairsOf(wanted.request);
  // All takes of a key are equally near, although the ids in their requests may differ.
  const distances = new Map<string, number>();
  for (const source of sources) {
    const pairs = storedWordPairs(run.session, source.file) ?? new Uint32Array();
    const distance = countUnshared(pairs, today) + fitOf(run, source, wanted).mismatches.length;
    const stem = stemOf(source.file);
    distances.set(stem, Math.min(distance, distances.get(stem) ?? Infinity));
  }
  const least = [...distances.values()].reduce((a, b) => Math.min(a, b));
  return sources.filter(({ file }) => distances.get(stemOf(file)) === least);
}

const answersOf = (sources: Source[]): Set<string> => new Set(sources.map(({ answerId }) => answerId));

export const isUsed = (run: Run, { file }: Source): boolean =>
  takeOf(file) < run.takes.upcoming(stemOf(file));

/** `all` are the session's recordings with the call's dialogue. */
export function chooseSource(run: Run, all: Source[], wanted: Wanted): Source | undefined {
  const own = all.filter(({ file }) => stemOf(file) === wanted.stem);
  // A recording of the very same set-up has missed for a reason that accepting does not mend.
  const others = all.filter(
    (source) =>
      !own.includes(source) &&
      (source.keyStem !== wanted.lookup.stem || fitOf(run, source, wanted).mismatches.some(isSetUp)),
  );
  const [had, used] = [answersOf(own), answersOf(all.filter((source) => isUsed(run, source)))];
  const obsolete = new Set(others.length > 1 ? ifSound(() => run.session.readManifest())?.obsolete : []);
  let fitting = nearestOf(run, withoutFreshCopies(run, others), wanted);

  if (wanted.number > 1) {
    // A repeat carries on where the take before it came from. It never gets a more distant set-up's answer.
    const before = own.find(({ file }) => takeOf(file) === wanted.number - 1)?.answerId;
    const stems = new Set(
      others.filter(({ answerId }) => answerId === before).map(({ file }) => stemOf(file)),
    );
    const carriesOn = ({ file }: Source): boolean => stems.has(stemOf(file));
    const isFree = ({ answerId, file }: Source): boolean => !used.has(answerId) && !obsolete.has(file);
    fitting = [...others.filter(carriesOn), ...(fitting.some(carriesOn) ? fitting.filter(isFree) : [])];
  }

  const [chosen] = fitting
    .filter(({ answerId }) => !had.has(answerId))
    .sort(
      (a, b) =>
        Number(obsolete.has(a.file)) - Number(obsolete.has(b.file)) ||
        fitOf(run, a, wanted).doubts - fitOf(run, b, wanted).doubts ||
        Number(used.has(a.answerId)) - Number(used.has(b.answerId)) ||
        takeOf(a.file) - takeOf(b.file) ||
        Date.parse(a.recordedAt) - Date.parse(b.recordedAt) ||
        (a.file < b.file ? -1 : 1),
    );
  // The original is preferred to its copies, so that the mark does not depend on which test ran first.
  return others.find(({ answerId, isAccepted }) => answerId === chosen?.answerId && !isAccepted) ?? chosen;
}
