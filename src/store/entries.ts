import { groupBy } from "../core/collections.js";
import type { Entry } from "../core/recording.js";
import { withProgress } from "../core/system/progress.js";
import type { Manifest } from "./manifest.js";
import { soundManifest } from "./marks.js";
import { takeOf } from "./names.js";
import type { SessionStore } from "./store.js";

export type StoredEntry = Entry & { file: string };

export const byTime = (a: StoredEntry, b: StoredEntry): number =>
  Date.parse(a.recording.recordedAt) - Date.parse(b.recording.recordedAt) || takeOf(a.file) - takeOf(b.file);

/** The order of a session: as `session.json` lists its files, then newer ones by time, then the obsolete ones. */
export function inSessionOrder<T extends { file: string }>(
  files: T[],
  manifest: Manifest | undefined,
  recordedAt: (file: T) => string,
): T[] {
  const position = new Map(manifest?.used.map((file, index) => [file, index]));
  for (const file of manifest?.obsolete ?? []) position.set(file, Number.MAX_SAFE_INTEGER);
  const unlisted = manifest?.used.length ?? 0;
  return files
    .map((value) => ({
      value,
      rank: position.get(value.file) ?? unlisted,
      time: Date.parse(recordedAt(value)),
    }))
    .sort((a, b) => a.rank - b.rank || a.time - b.time || takeOf(a.value.file) - takeOf(b.value.file))
    .map(({ value }) => value);
}

/** The names of a session's recordings, parted by what its manifest marks obsolete. */
export function currentFiles(
  session: SessionStore,
  among = session.files(),
): {
  manifest?: Manifest;
  current: string[];
  obsolete: string[];
} {
  const manifest = soundManifest(session);
  const marked = new Set(manifest?.obsolete);
  const files = groupBy(among, (file) => marked.has(file));
  return { manifest, current: files.get(false) ?? [], obsolete: files.get(true) ?? [] };
}

/** Reads the files one at a time. A file that has gone since it was listed is left out. */
export function* eachEntry(
  session: SessionStore,
  files: string[],
  skipsDamaged = false,
): Generator<StoredEntry> {
  for (const file of withProgress("Reading recordings", files)) {
    const recording = skipsDamaged ? session.readIfSound(file) : session.read(file);
    if (recording) yield { file, recording };
  }
}

/** A session's current recordings, in order, and the names of its obsolete ones. */
export function readEntries(
  session: SessionStore,
  among?: string[],
): { current: StoredEntry[]; obsolete: string[] } {
  const { manifest, current, obsolete } = currentFiles(session, among);
  const entries = [...eachEntry(session, current)];
  return { current: inSessionOrder(entries, manifest, ({ recording }) => recording.recordedAt), obsolete };
}
