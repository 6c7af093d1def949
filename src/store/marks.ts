// What `session.json` says of a session, as far as it can still be trusted.

import { ifSound } from "./format.js";
import { listsSameFiles, MANIFEST_VERSION, type Manifest } from "./manifest.js";
import { MANIFEST_FILE, TRANSCRIPT_FILE, TRANSCRIPT_MARK } from "./names.js";
import type { SessionStore } from "./store.js";

/** Nothing for one that was moved or copied here, since it speaks of another session and another test. */
export function ownManifest(session: SessionStore): Manifest | undefined {
  const manifest = session.readManifest();
  return manifest?.session === session.name ? manifest : undefined;
}

export const hasTranscript = (session: SessionStore): boolean =>
  session.readTranscript()?.includes(TRANSCRIPT_MARK) ?? false;

/** The transcript goes with it, or an emptied session's folder would stay. */
export function removeManifest(session: SessionStore): void {
  if (hasTranscript(session)) session.remove(TRANSCRIPT_FILE);
  session.remove(MANIFEST_FILE);
}

/** The marked files that are still the recordings that were marked. */
export function stillObsolete(session: SessionStore, { used, obsolete, obsoleteDates }: Manifest): string[] {
  // A merge can leave a file in both lists.
  const [marked, needed, dates] = [new Set(obsolete), new Set(used), new Set(obsoleteDates)];
  const isAsMarked = (file: string): boolean => {
    const recording = obsoleteDates && session.readIfSound(file);
    return !recording || dates.has(recording.recordedAt);
  };
  return session.files().filter((file) => marked.has(file) && !needed.has(file) && isAsMarked(file));
}

/** Leaves `session.json` alone when its sets hold, so that a replay never dirties a checkout. */
export function keepManifest(
  session: SessionStore,
  { used, obsolete }: Pick<Manifest, "used" | "obsolete">,
): void {
  const earlier = ownManifest(session);
  const dates = obsolete.flatMap((file) => session.readIfSound(file)?.recordedAt ?? []);
  const manifest: Manifest = {
    respool: MANIFEST_VERSION,
    session: session.name,
    test: earlier?.test,
    used,
    obsolete,
    obsoleteDates: obsolete.length > 0 ? [...new Set(dates)].sort() : undefined,
  };
  const holds =
    earlier &&
    listsSameFiles(earlier, manifest) &&
    stillObsolete(session, earlier).length === obsolete.length;
  if (used.length + obsolete.length === 0) removeManifest(session);
  else if (!holds) session.writeManifest(manifest);
}

/** A run that cannot tell what is obsolete still shows that what it used is not. */
export function unmark(session: SessionStore, files: string[]): void {
  const manifest = files.length > 0 ? ifSound(() => session.readManifest()) : undefined;
  const needed = new Set(files);
  if (manifest?.obsolete.some((file) => needed.has(file)))
    session.writeManifest({ ...manifest, obsolete: manifest.obsolete.filter((file) => !needed.has(file)) });
}
