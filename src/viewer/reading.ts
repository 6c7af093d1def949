// The page shows a long session one range of recordings at a time, so that no request waits for all of it.
import { LRUCache } from "lru-cache";
import type { Session } from "../core/turn.js";
import type { Listed, SessionListing } from "../store/catalog/listing.js";
import { readSession } from "../transcript/reader.js";
import { blocksOf } from "./blocks.js";
import { type Block, RANGE_SIZE, type RangeBounds } from "./wire.js";

/** Up to `RANGE_SIZE` consecutive recordings. Nearly every session fits in one range. */
export type RecordingRange = Pick<SessionListing, "store" | "current"> & RangeBounds;

/** The range that holds the recording at `position`, or else the last range. */
export function rangeAt({ store, current }: SessionListing, position: number): RecordingRange {
  const within = Math.max(0, Math.min(position, current.length - 1));
  const from = within - (within % RANGE_SIZE);
  return { store, current: current.slice(from, from + RANGE_SIZE), from, of: current.length };
}

export interface Reading {
  session: Session;
  blocks: Block[];
}

export async function readRange({ store, current, of }: RecordingRange): Promise<Reading> {
  const files = current.map(({ file }) => file);
  const read = await readSession(store, { files, large: Infinity, skipsDamaged: true });
  const session = { ...read, conversations: [...read.conversations] };
  return { session, blocks: [...blocksOf(session, files.length === of)] };
}

type Kept<T> = { files: Listed[]; value: T };
type Cache<T> = { get(first: Listed): Kept<T> | undefined; set(first: Listed, kept: Kept<T>): unknown };

/** Works something out once for each range, and again when one of its files has changed. */
export function perRange<T>(work: (range: RecordingRange) => T, most?: number): (range: RecordingRange) => T {
  const known: Cache<T> = most ? new LRUCache<Listed, Kept<T>>({ max: most }) : new WeakMap();
  return (range) => {
    const { current: files } = range;
    if (!files[0]) return work(range);
    const kept = known.get(files[0]);
    // The catalog lists a file anew when it changes.
    if (kept?.files.length === files.length && kept.files.every((file, index) => file === files[index]))
      return kept.value;
    const value = work(range);
    known.set(files[0], { files, value });
    return value;
  };
}
