import { orNothing } from "../../core/errors.js";
import type { Recording } from "../../core/recording.js";
import { pauseIfBusy } from "../../core/system/pause.js";
import { withProgress } from "../../core/system/progress.js";
import { type Damage, orDamage } from "../format.js";
import { LARGE_SESSION, type SessionStore } from "../store.js";
import { CatalogFile, type Topic } from "./catalog-file.js";
import { fileMemo } from "./file-memo.js";

/** How many files a memo of small facts remembers, over all sessions. */
export const REMEMBERED_FILES = 1_000_000;

/** A `fileMemo` for facts that are wanted of a whole session at a time. A file that cannot be read gives its damage. */
export interface SessionMemo<Fact> {
  of(session: SessionStore, file: string): Fact | Damage | undefined;
  /** The facts are in the order of the files. A file that has gone is left out. */
  ofAll(session: SessionStore, files: readonly string[]): Promise<(Fact | Damage)[]>;
}

/** The first pass over a large session takes what it can from the disk catalog, and leaves the rest there. */
export function sessionMemo<Fact>(
  compute: (file: string, recording: Recording) => Fact,
  topic: Topic<Fact>,
): SessionMemo<Fact> {
  /** By folder. A folder stays once its first pass is over, but without its catalog. */
  const catalogs = new Map<string, CatalogFile<Fact> | undefined>();
  const memo = fileMemo(
    (session, file, stamp) => {
      const read = (): Fact | undefined => {
        const recording = session.read(file);
        return recording && compute(file, recording);
      };
      const catalog = catalogs.get(session.folder);
      return orDamage(file, catalog ? () => catalog.factOf(file, stamp, read) : read);
    },
    { maxSize: REMEMBERED_FILES },
  );
  const of: SessionMemo<Fact>["of"] = (session, file) => orDamage(file, () => memo(session, file));

  async function readAll(session: SessionStore, files: readonly string[]): Promise<(Fact | Damage)[]> {
    const facts: (Fact | Damage)[] = [];
    for (const file of withProgress("Reading recordings", files)) {
      const fact = of(session, file);
      if (fact) facts.push(fact);
      await pauseIfBusy();
    }
    return facts;
  }

  async function ofAll(session: SessionStore, files: readonly string[]): Promise<(Fact | Damage)[]> {
    const { folder } = session;
    if (files.length < LARGE_SESSION || catalogs.has(folder)) return readAll(session, files);
    const catalog = orNothing(() => new CatalogFile(session, topic, files[0] ?? ""));
    catalogs.set(folder, catalog);
    const facts = await readAll(session, files).finally(() => catalogs.set(folder, undefined));
    catalog?.close();
    return facts;
  }

  return { of, ofAll };
}
