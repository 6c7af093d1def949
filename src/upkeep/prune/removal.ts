import { RespoolError } from "../../core/errors.js";
import { keepManifest } from "../../store/entries.js";
import { MANIFEST_FILE } from "../../store/names.js";
import { whyGone } from "../../store/owners.js";
import type { SessionStore, Store } from "../../store/store.js";

/** Recordings of one session that are no longer needed. */
export interface Removal {
  session: SessionStore;
  reason: "obsolete" | "unused" | "test_gone" | "file_gone";
  files: string[];
}

function markedIn(store: Store, session: SessionStore): Removal[] {
  const manifest = session.readManifest();
  if (!manifest) return [];
  const gone = manifest.test && whyGone(store.root, manifest.test);
  if (gone) return [{ session, reason: gone, files: session.files() }];
  // A merge can leave a file in both lists.
  const [obsolete, used] = [new Set(manifest.obsolete), new Set(manifest.used)];
  const files = session.files().filter((file) => obsolete.has(file) && !used.has(file));
  return files.length > 0 ? [{ session, reason: "obsolete", files }] : [];
}

/** What each `session.json` shows to be unneeded. A session with a damaged one is left whole, and named in `problems`. */
export function findMarked(store: Store, only?: string): { removals: Removal[]; problems: string[] } {
  const problems: string[] = [];
  const sessions = only === undefined ? store.sessions() : [store.session(only)];
  const removals = sessions.flatMap((session) => {
    try {
      return markedIn(store, session);
    } catch (error) {
      if (!(error instanceof RespoolError)) throw error;
      problems.push(error.message);
      return [];
    }
  });
  return { removals, problems };
}

/** Deletes only recordings and `session.json`, then the folders that this leaves empty. */
export function remove(store: Store, { session, files }: Removal): void {
  const manifest = session.readManifest();
  for (const file of files) session.remove(file);
  const left = new Set(session.files());
  const stillThere = (listed: string[]): string[] => listed.filter((file) => left.has(file));
  if (left.size === 0) session.remove(MANIFEST_FILE);
  else if (manifest)
    keepManifest(session, { used: stillThere(manifest.used), obsolete: stillThere(manifest.obsolete) });
  store.removeIfEmpty(session);
}
