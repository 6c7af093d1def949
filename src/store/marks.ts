// What `session.json` says of a session, as far as it can still be trusted.

import { ifSound } from "./format.js";
import { listsSameFiles, MANIFEST_VERSION, type Manifest, type Owner, sameSet } from "./manifest.js";
import { MANIFEST_FILE, TRANSCRIPT_FILE, TRANSCRIPT_MARK, withoutSlug } from "./names.js";
import type { SessionStore } from "./store.js";
import { writing } from "./writing.js";

/** Nothing for a damaged one, as after a merge conflict. It can be made again, so it is no reason to fail. */
export const soundManifest = (session: SessionStore): Manifest | undefined =>
  ifSound(() => session.readManifest());

/** Deletes a damaged one, and says whether there was one. The next passing run writes it again. */
export function dropDamagedManifest(session: SessionStore): boolean {
  const isDamaged = session.stamp(MANIFEST_FILE) !== undefined && !soundManifest(session);
  if (isDamaged) session.remove(MANIFEST_FILE);
  return isDamaged;
}

export const listedFiles = (manifest: Manifest | undefined): string[] =>
  manifest ? [...manifest.used, ...manifest.obsolete] : [];

/** Whether it lists other files than the folder holds. */
export const disagrees = (session: SessionStore, manifest: Manifest): boolean =>
  !sameSet(listedFiles(manifest), session.files());

/** Nothing either for one that was moved or copied here, since it speaks of another session and another test. */
export function ownManifest(session: SessionStore): Manifest | undefined {
  const manifest = soundManifest(session);
  return manifest?.session === session.name ? manifest : undefined;
}

export const hasTranscript = (session: SessionStore): boolean =>
  session.readTranscript()?.includes(TRANSCRIPT_MARK) ?? false;

/** The transcript goes with it, or an emptied session's folder would stay. */
export function removeManifest(session: SessionStore): void {
  if (hasTranscript(session)) session.remove(TRANSCRIPT_FILE);
  session.remove(MANIFEST_FILE);
}

/** The marked files that are still the recordings that were marked, and that no run has needed since. */
export function stillObsolete(session: SessionStore, { used, obsolete, obsoleteDates }: Manifest): string[] {
  // A merge can leave a file in both lists.
  const [marked, needed, dates] = [new Set(obsolete), new Set(used), new Set(obsoleteDates)];
  const isAsMarked = (file: string): boolean => {
    const recording = obsoleteDates && session.readIfSound(file);
    return !recording || dates.has(recording.recordedAt);
  };
  const noted = new Set([...session.trash.readNotes().values()].flat());
  const isNeeded = (file: string): boolean => needed.has(file) || noted.has(withoutSlug(file));
  return session.files().filter((file) => marked.has(file) && !isNeeded(file) && isAsMarked(file));
}

export type Marks = Pick<Manifest, "used" | "obsolete" | "usedBy">;

/** Gives the lists with each name changed or left out, and leaves out the lists that this empties. */
export function mapUsedBy(
  usedBy: Manifest["usedBy"],
  change: (file: string) => string | [],
): Manifest["usedBy"] {
  const lists = Object.entries(usedBy ?? {})
    .map(([origin, files]) => [origin, [...new Set(files.flatMap(change))].sort()] as const)
    .filter(([, files]) => files.length > 0);
  return lists.length > 0 ? Object.fromEntries(lists) : undefined;
}

const pairsIn = ({ usedBy = {} }: Marks): string[] =>
  Object.entries(usedBy).flatMap(([origin, files]) => files.map((file) => `${origin} ${file}`));

/** `test` is named, so that it is stored before the long lists. */
const emptyManifest = ({ name }: SessionStore): Manifest => ({
  respool: MANIFEST_VERSION,
  session: name,
  test: undefined,
  used: [],
  obsolete: [],
});

/** Leaves `session.json` alone when its sets hold, so that a replay never dirties a checkout. */
export function keepManifest(session: SessionStore, { used, obsolete, usedBy }: Marks): void {
  const earlier = ownManifest(session);
  const dates = obsolete.flatMap((file) => session.readIfSound(file)?.recordedAt ?? []);
  const isUsed = new Set(used);
  const manifest: Manifest = {
    ...emptyManifest(session),
    test: earlier?.test,
    used,
    obsolete,
    obsoleteDates: obsolete.length > 0 ? [...new Set(dates)].sort() : undefined,
    usedBy: mapUsedBy(usedBy ?? earlier?.usedBy, (file) => (isUsed.has(file) ? file : [])),
    shared: earlier?.shared,
  };
  const holds =
    earlier &&
    listsSameFiles(earlier, manifest) &&
    sameSet(pairsIn(earlier), pairsIn(manifest)) &&
    stillObsolete(session, earlier).length === obsolete.length;
  if (used.length + obsolete.length === 0) removeManifest(session);
  else if (!holds) session.writeManifest(manifest);
}

/** A run that cannot tell what is obsolete still shows that what it used is not. */
export function unmark(session: SessionStore, files: string[]): void {
  const manifest = files.length > 0 ? soundManifest(session) : undefined;
  const needed = new Set(files);
  if (manifest?.obsolete.some((file) => needed.has(file)))
    session.writeManifest({ ...manifest, obsolete: manifest.obsolete.filter((file) => !needed.has(file)) });
}

/** Notes what a run used where `session.json` must stay as it is. `prune` spares those files until that origin passes. */
export function noteUse(session: SessionStore, origin: string, files: string[]): void {
  const noted = session.trash.readNotes().get(origin) ?? [];
  const names = new Set([...noted, ...files.map(withoutSlug)]);
  if (names.size > noted.length) writing(session, () => session.trash.writeNote(origin, [...names]));
}

export function renameNotes({ trash }: SessionStore, newNames: ReadonlyMap<string, string>): void {
  const renamed = new Map([...newNames].map(([from, to]) => [withoutSlug(from), withoutSlug(to)]));
  for (const [origin, names] of trash.readNotes())
    trash.writeNote(
      origin,
      names.map((name) => renamed.get(name) ?? name),
    );
}

/** Notes that several tests have one origin. */
export function markShared(session: SessionStore): void {
  const earlier = ownManifest(session);
  if (!earlier?.shared) session.writeManifest({ ...emptyManifest(session), ...earlier, shared: true });
}

/** Writes only when the owner differs, so that a replay never dirties a checkout. */
export function setOwner(session: SessionStore, test: Owner): void {
  const earlier = ownManifest(session);
  const fields = ["file", "config", "project", "absentFrom", "movedTo"] as const;
  const isStillSpelled = !earlier?.test?.spelled || test.spelled;
  if (isStillSpelled && fields.every((field) => earlier?.test?.[field] === test[field])) return;
  session.writeManifest({ ...emptyManifest(session), ...earlier, test });
}
