import { lstatSync, statSync } from "node:fs";
import { basename, dirname, resolve, sep } from "node:path";
import { getOrInsert } from "../../core/collections.js";
import { existingSession } from "../../store/find-session.js";
import {
  isCapturedName,
  MANIFEST_FILE,
  mayBeRecording,
  parseFileName,
  TRANSCRIPT_FILE,
} from "../../store/names.js";
import { SessionStore, Store } from "../../store/store.js";

export interface Target {
  session: SessionStore;
  files: string[];
}

const sessionAt = (folder: string): SessionStore => new SessionStore(folder, "", basename(folder));
const whole = (session: SessionStore): Target => ({
  session,
  files: [...session.filesUnderAnyName(), ...session.allFiles().filter(isCapturedName), MANIFEST_FILE],
});

function targetsOf(store: Store, argument: string): Target[] {
  const named = store.session(argument);
  if (named.allFiles().length > 0) return [whole(named)];
  const path = resolve(argument);
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats)
    return lstatSync(path, { throwIfNoEntry: false }) ? [] : [whole(existingSession(store, argument))];
  if (stats.isDirectory()) {
    const own = sessionAt(path);
    return [...(own.allFiles().length > 0 ? [own] : []), ...new Store(path).sessions({ renamed: true })].map(
      whole,
    );
  }
  // A pre-commit hook may pass every staged file, of which most are not ours.
  const file = basename(path);
  const isOurs = path.startsWith(store.root + sep)
    ? file === MANIFEST_FILE || file === TRANSCRIPT_FILE || mayBeRecording(file)
    : parseFileName(file);
  return isOurs || isCapturedName(file) ? [{ session: sessionAt(dirname(path)), files: [file] }] : [];
}

/** What the arguments name, session by session. Each is a session, a folder or a file; none means everything. */
export function findTargets(store: Store, names: readonly string[]): Target[] {
  if (names.length === 0) return store.sessions({ renamed: true }).map(whole);
  const byFolder = new Map<string, { session: SessionStore; files: Set<string> }>();
  for (const { session, files } of names.flatMap((name) => targetsOf(store, name))) {
    const target = getOrInsert(byFolder, session.folder, () => ({ session, files: new Set<string>() }));
    for (const file of files) target.files.add(file);
  }
  return [...byFolder.values()].map(({ session, files }) => ({ session, files: [...files] }));
}
