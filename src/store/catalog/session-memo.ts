import { pauseIfBusy } from "../../core/system/pause.js";
import { withProgress } from "../../core/system/progress.js";
import { type Damage, orDamage } from "../format.js";
import { LARGE_SESSION, type SessionStore } from "../store.js";
import { CatalogFile, type Topic } from "./catalog-file.js";
import { fileMemo } from "./file-memo.js";

/** How many files a memo of small facts remembers, over all sessions. */
export const REMEMBERED_FILES = 1_000_000;

/** A `fileMemo` for facts that are wanted of a whole session at a time. */
export interface SessionMemo<Fact> {
  of(session: SessionStore, file: string): Fact | Damage | undefined;
  /** The facts are in the order of the files. A file that has none is left out. */
  ofAll(session: SessionStore, files: readonly string[]): Promise<(Fact | Damage)[]>;
}

/** The first pass over a large session takes what it can from the disk catalog, and leaves the rest there. */
export function sessionMemo<Fact>(
  compute: (session: SessionStore, file: string) => Fact | undefined,
  topic: Topic<Fact>,
): SessionMemo<Fact> {
  const openCatalogs = new Map<string, CatalogFile<Fact>>();
  const cataloguedFolders = new Set<string>();
  const memo = fileMemo(
    (session, file, stamp) => {
      const catalog = openCatalogs.get(session.folder);
      return catalog ? catalog.factOf(file, stamp, () => compute(session, file)) : compute(session, file);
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
    if (files.length < LARGE_SESSION || cataloguedFolders.has(folder)) return readAll(session, files);
    const catalog = new CatalogFile(session, topic, files[0] ?? "");
    cataloguedFolders.add(folder);
    openCatalogs.set(folder, catalog);
    const facts = await readAll(session, files).finally(() => openCatalogs.delete(folder));
    catalog.close();
    return facts;
  }

  return { of, ofAll };
}
