import { RespoolError } from "../../core/errors.js";
import type { SecretSettings } from "../../redaction/secrets.js";
import {
  hasTranscript,
  keepManifest,
  ownManifest,
  removeManifest,
  stillObsolete,
} from "../../store/marks.js";
import { whyGone } from "../../store/owners.js";
import { whileLocked } from "../../store/staging.js";
import type { SessionStore, Store } from "../../store/store.js";
import { keepTranscript } from "../../transcript/transcript-file.js";

/** Recordings of one session that are no longer needed. */
export interface Removal {
  session: SessionStore;
  reason: "obsolete" | "unused" | "test_gone" | "file_gone";
  files: string[];
  /** The session's files as they were before they were judged. */
  stamps: Stamps;
}

type Stamps = Map<string, string | undefined>;

export const stampsOf = (session: SessionStore): Stamps =>
  new Map(session.files().map((file) => [file, session.stamp(file)]));

/** "stale" when it marks files, but no longer describes the folder. */
function markedIn(store: Store, session: SessionStore): Removal | "stale" | undefined {
  const stamps = stampsOf(session);
  const manifest = session.readManifest();
  if (manifest?.session !== session.name) return undefined;
  const listed = new Set([...manifest.used, ...manifest.obsolete]);
  const gone = manifest.test && whyGone(store.root, manifest.test);
  if (gone) {
    // Any other was moved here since, and so somebody needs it.
    const isOwn = (file: string): boolean =>
      listed.has(file) || session.readIfSound(file)?.session === session.name;
    const files = [...stamps.keys()].filter(isOwn);
    return files.length > 0 || stamps.size === 0 ? { session, reason: gone, files, stamps } : undefined;
  }
  const files = stillObsolete(session, manifest);
  if (files.length === 0) return undefined;
  // What took their place is gone, as when a change is reverted.
  const lacksUsed = manifest.used.some((file) => !stamps.has(file));
  // A merge has brought the files of another version of the test, which may need the marked ones too.
  const isMerged = manifest.test && [...stamps.keys()].some((file) => !listed.has(file));
  return !lacksUsed && !isMerged ? { session, reason: "obsolete", files, stamps } : "stale";
}

/** What each `session.json` shows to be unneeded. A session with a damaged or a stale one is left whole. */
export function findMarked(
  store: Store,
  only?: string,
): { removals: Removal[]; problems: string[]; stale: SessionStore[] } {
  const found: ReturnType<typeof findMarked> = { removals: [], problems: [], stale: [] };
  for (const session of only === undefined ? store.sessions() : [store.session(only)]) {
    try {
      const marked = markedIn(store, session);
      if (marked === "stale") found.stale.push(session);
      else if (marked) found.removals.push(marked);
    } catch (error) {
      if (!(error instanceof RespoolError)) throw error;
      found.problems.push(error.message);
    }
  }
  return found;
}

function stillUnneeded(store: Store, { session, reason, files }: Removal): string[] {
  if (reason === "unused") return files;
  const now = markedIn(store, session);
  const marked = new Set(typeof now === "object" ? now.files : []);
  return files.filter((file) => marked.has(file));
}

/**
 * Deletes those of the files that are still unneeded and unchanged, and returns what it deleted.
 * Beside them it deletes only `session.json`, the transcript, and the folders that this leaves empty.
 */
export async function remove(
  store: Store,
  removal: Removal,
  settings: SecretSettings = {},
): Promise<Removal> {
  const { session, stamps } = removal;
  const files: string[] = [];
  await whileLocked(session, () => {
    for (const file of stillUnneeded(store, removal)) {
      if (!stamps.has(file) || session.stamp(file) !== stamps.get(file)) continue;
      session.remove(file);
      files.push(file);
    }
    const [manifest, left] = [ownManifest(session), new Set(session.files())];
    if (left.size === 0) removeManifest(session);
    else if (manifest && files.length > 0)
      keepManifest(session, {
        used: manifest.used.filter((file) => left.has(file)),
        obsolete: stillObsolete(session, manifest),
      });
    if (files.length > 0 && hasTranscript(session)) keepTranscript(session, settings);
  });
  store.removeIfEmpty(session);
  return { ...removal, files };
}
