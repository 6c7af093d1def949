// A pool, or a run that failed, keeps the recording that an accepted or a refreshed one stands for. Only one of them counts.
import { groupBy } from "../../core/collections.js";
import { isSameJson } from "../../core/json/values.js";
import { httpRecordingOf } from "../../core/recording.js";
import type { Turn } from "../../core/turn.js";
import { readTurn } from "../../dialects/index.js";
import { answerIdOf } from "../../runs/ending/accepted-originals.js";
import type { StoredEntry } from "../../store/entries.js";
import { answerOf } from "../../transcript/comparison/answer.js";
import { sessionOf } from "../../transcript/session.js";
import { strandedTurns } from "../stranded.js";

const markOf = (entry: StoredEntry) => httpRecordingOf(entry)?.accepted;

/** For each file of a model's answer, which answer it holds. */
const answersIn = (entries: StoredEntry[]): Map<string | undefined, string> =>
  new Map(
    entries.flatMap((entry) => {
      const recording = httpRecordingOf(entry);
      return recording ? [[entry.file, answerIdOf(recording)]] : [];
    }),
  );

/**
 * An accepted answer stands for its original, and for the copies that earlier edits left. No file says which copy is
 * the latest, so `rank` tells it from the other side of the diff. Failing that, the copy with the most edits is.
 */
function withoutCopies(
  entries: StoredEntry[],
  answers: Map<string | undefined, string>,
  rank: (file: string) => number,
): StoredEntry[] {
  const edits = (entry: StoredEntry): number => markOf(entry)?.changed.length ?? 0;
  const stranded = strandedTurns(sessionOf("", entries).conversations);
  const current = entries.filter(({ file }) => !stranded.has(file));
  const copies = groupBy(current.filter(markOf), ({ file }) => answers.get(file));
  for (const group of copies.values())
    group.sort((a, b) => rank(b.file) - rank(a.file) || edits(b) - edits(a));
  return current.filter((entry) => (copies.get(answers.get(entry.file))?.[0] ?? entry) === entry);
}

/** Says whether the turn after `old` could also follow the answer that has replaced it. */
function stillFollows(old: Turn, next: Turn | undefined, renewed: StoredEntry): boolean {
  const [following, fresh] = [httpRecordingOf(next?.entry), httpRecordingOf(renewed)];
  if (!following || !fresh || readTurn(following).previousId) return false;
  return isSameJson(answerOf([old]), answerOf(sessionOf("", [renewed]).conversations[0]?.turns ?? []));
}

/** The recordings that count on each side of one session. */
export function withoutSuperseded(
  before: StoredEntry[],
  after: StoredEntry[],
): { before: StoredEntry[]; after: StoredEntry[] } {
  if (!before.some(markOf) && !after.some(markOf)) return { before, after };
  const [was, is] = [answersIn(before), answersIn(after)];
  const isUnchanged = (file?: string): boolean => was.has(file) && was.get(file) === is.get(file);

  // A refresh overwrites an accepted file, and with it the mark. The ref still shows which answer it replaced.
  const acceptedAtRef = new Set(before.filter(markOf).map(({ file }) => file));
  const refreshed = new Map<string | undefined, StoredEntry>(
    after
      .filter(({ file }) => acceptedAtRef.has(file) && !isUnchanged(file))
      .map((entry) => [was.get(entry.file), entry]),
  );
  const outdated = new Set<string | undefined>();
  for (const { turns } of refreshed.size > 0 ? sessionOf("", after).conversations : []) {
    for (const [index, turn] of turns.entries()) {
      const renewed = refreshed.get(is.get(turn.entry?.file));
      if (!renewed) continue;
      const end = stillFollows(turn, turns[index + 1], renewed) ? index + 1 : undefined;
      for (const { entry } of turns.slice(index, end))
        if (isUnchanged(entry?.file)) outdated.add(entry?.file);
    }
  }

  const current = withoutCopies(after, is, (file) => Number(!isUnchanged(file)));
  return {
    // The copy that was in use is the one that a refresh has overwritten, or else the one that a prune has spared.
    before: withoutCopies(before, was, (file) => (is.has(file) ? 1 + Number(!isUnchanged(file)) : 0)),
    after: current.filter(({ file }) => !outdated.has(file) && !refreshed.has(is.get(file))),
  };
}
