import { LRUCache } from "lru-cache";
import type { Entry } from "../core/recording.js";
import { pauseIfBusy } from "../core/system/pause.js";
import { withProgress } from "../core/system/progress.js";
import type { Session } from "../core/turn.js";
import type { Listed, SessionListing } from "../store/listing.js";
import { sessionOf } from "../transcript/session.js";
import { blocksOf } from "./blocks.js";
import { type Block, VOLUME_SIZE } from "./wire.js";

/** As much of a session as is held in memory at once. Nearly every session is one volume. */
export interface Volume extends Pick<SessionListing, "store" | "current"> {
  /** The position of its first recording in the session. */
  from: number;
  /** How many the session has. */
  of: number;
}

/** The volume that holds the recording at `position`, or else the last. */
export function volumeAt({ store, current }: SessionListing, position: number): Volume {
  const within = Math.max(0, Math.min(position, current.length - 1));
  const from = within - (within % VOLUME_SIZE);
  return { store, current: current.slice(from, from + VOLUME_SIZE), from, of: current.length };
}

export interface Reading {
  session: Session;
  blocks: Block[];
}

/** Damaged files are left out. */
export async function readVolume({ store, current, of }: Volume): Promise<Reading> {
  const entries: Entry[] = [];
  for (const { file } of withProgress("Reading recordings", current)) {
    const recording = store.readIfSound(file);
    if (recording) entries.push({ file, recording });
    await pauseIfBusy();
  }
  const session = sessionOf(store.name, entries);
  return { session, blocks: [...blocksOf(session, current.length === of)] };
}

type Kept<T> = { files: Listed[]; value: T };
type Cache<T> = { get(first: Listed): Kept<T> | undefined; set(first: Listed, kept: Kept<T>): unknown };

/** Works something out once for each volume, and again when one of its files has changed. */
export function perVolume<T>(work: (volume: Volume) => T, most?: number): (volume: Volume) => T {
  const known: Cache<T> = most ? new LRUCache<Listed, Kept<T>>({ max: most }) : new WeakMap();
  return (volume) => {
    const { current: files } = volume;
    if (!files[0]) return work(volume);
    const kept = known.get(files[0]);
    // The catalog lists a file anew when it changes.
    if (kept?.files.length === files.length && kept.files.every((file, index) => file === files[index]))
      return kept.value;
    const value = work(volume);
    known.set(files[0], { files, value });
    return value;
  };
}
