import { LRUCache } from "lru-cache";
import type { SessionStore } from "../store.js";

const COARSEST_FILE_TIME_MS = 2000;

/**
 * Whether the next change to the file, or else to the list of files, is sure to change its stamp. Some file systems keep
 * coarse times, so two changes in quick succession can share one. Ask before reading what the stamp is to stand for.
 */
export const hasSettled = (session: SessionStore, file?: string): boolean =>
  !session.changedSince(Date.now() - COARSEST_FILE_TIME_MS, file);

/** Gives a fact about a file, or nothing when the file is gone. */
export type FileMemo<Fact> = (session: SessionStore, file: string) => Fact | undefined;

/** How much a memo may hold. The facts that were used longest ago make room. */
interface MemoLimit<Fact> {
  maxSize: number;
  /** In the unit of `maxSize`. Without it, each fact counts as 1. */
  sizeOf?: (fact: Fact) => number;
}

/**
 * Remembers what `compute` makes of each file. It checks the file's stamp on every call, so an edit or a deletion under
 * a running proxy takes effect at once. When `compute` throws or gives nothing, nothing is remembered.
 */
export function fileMemo<Fact>(
  compute: (session: SessionStore, file: string, stamp: string) => Fact | undefined,
  { maxSize, sizeOf = () => 1 }: MemoLimit<Fact>,
): FileMemo<Fact> {
  const known = new LRUCache<string, { stamp: string; fact: Fact }>({
    maxSize,
    sizeCalculation: ({ fact }) => sizeOf(fact),
  });
  return (session, file) => {
    const stamp = session.stamp(file);
    if (stamp === undefined) return undefined;
    const path = `${session.folder}/${file}`;
    const remembered = known.get(path);
    if (remembered?.stamp === stamp) return remembered.fact;
    const fact = compute(session, file, stamp);
    if (fact !== undefined) known.set(path, { stamp, fact });
    return fact;
  };
}
