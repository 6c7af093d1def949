import { groupBy } from "../../core/collections.js";
import { withProgress } from "../../core/system/progress.js";
import { type Damage, ifSound, isDamage, orDamage } from "../format.js";
import { isCapturedName, isSiblingName, keyStemOf, MANIFEST_FILE, slugOf, stemOf, takeOf } from "../names.js";
import type { SessionStore } from "../store.js";
import { type FileMemo, hasSettled } from "./file-memo.js";
import { IdIndex } from "./id-index.js";
import { type Listed, listSession, type SessionListing } from "./listing.js";
import { mostAlike, type Outline, SHORTLIST, type Sought } from "./outlines.js";
import type { SessionMemo } from "./session-memo.js";

/** What is remembered of each file. All sessions of a folder share these. */
export interface FileFacts {
  outlines: SessionMemo<Outline>;
  entries: SessionMemo<Listed>;
  ids: FileMemo<string[]>;
}

/** What has been put together from one list of a session's files. Each part is made when it is first needed. */
interface Views {
  filesByStem?: Map<string, string[]>;
  siblings?: Map<string, string[]>;
  outlines?: Promise<(Outline | Damage)[]>;
  ids?: IdIndex;
}

/** A file that cannot even be stamped has no remembered entry, so damage is compared by what it says. */
const isSameEntry = (a: Listed | Damage, b: Listed | Damage | undefined): boolean =>
  a === b || (b !== undefined && isDamage(a) && isDamage(b) && a.problem === b.problem);

/** What one session holds, as of the last `refresh`. */
export class SessionIndex {
  /** The recordings. Only they can answer a call. */
  files: readonly string[] = [];
  /** Those and the captured calls. */
  #allFiles: readonly string[] = [];
  #views: Views = {};
  /** It outlasts a refresh, as a hint of where to search first. */
  #lastIds: IdIndex | undefined;
  /** The folder's stamp when it was listed. It is absent when the folder may have changed since under the same stamp. */
  #stamp: string | undefined;
  #lastListing: { entries: (Listed | Damage)[]; manifestStamp?: string; value: SessionListing } | undefined;

  constructor(
    readonly session: SessionStore,
    private readonly facts: FileFacts,
  ) {}

  /** Lists the files again if one may have come or gone. It reads none of them. */
  refresh(): this {
    const stamp = this.session.stamp();
    if (stamp !== undefined && stamp === this.#stamp) return this;
    const isSettled = hasSettled(this.session);
    this.#allFiles = this.session.allFiles();
    this.files = this.#allFiles.filter((file) => !isCapturedName(file));
    this.#views = {};
    this.#stamp = isSettled ? stamp : undefined;
    return this;
  }

  /** How many different requests are recorded. */
  get size(): number {
    return this.#filesByStem().size;
  }

  get capturedCalls(): number {
    return this.#allFiles.length - this.files.length;
  }

  /** In the order of their takes. */
  filesOf(stem: string): readonly string[] {
    return this.#filesByStem().get(stem) ?? [];
  }

  /** For a key's stem, the stems of its recordings with other evidence. */
  siblings(): ReadonlyMap<string, readonly string[]> {
    this.#views.siblings ??= groupBy([...new Set(this.files.filter(isSiblingName).map(stemOf))], keyStemOf);
    return this.#views.siblings;
  }

  /** How many requests ask the same question. */
  countWithSlug(slug: string): number {
    return [...this.#filesByStem().keys()].filter((stem) => slugOf(stem) === slug).length;
  }

  /** The first takes that may have a placeholder for a secret in their key. A damaged one may be mended yet. */
  async keyedWithSecrets(): Promise<string[]> {
    const outlines = await this.#outlines();
    return outlines.filter((outline) => isDamage(outline) || outline.hasSecretInKey).map(({ file }) => file);
  }

  /** Whether `respool extract` made any of the recordings. */
  async hasExtracted(): Promise<boolean> {
    return (await this.#outlines()).some((outline) => !isDamage(outline) && outline.isExtracted);
  }

  /** The stems of the few requests that are worth comparing in full. */
  async shortlist(sought: Sought): Promise<string[]> {
    if (this.size <= SHORTLIST) return [...this.#filesByStem().keys()];
    return mostAlike(await this.#outlines(), sought);
  }

  /** Which files name which ids. */
  ids(): IdIndex {
    if (this.#views.ids) return this.#views.ids;
    const index = new IdIndex();
    for (const file of withProgress("Reading recordings", this.files)) {
      const ids = ifSound(() => this.facts.ids(this.session, file));
      if (ids?.length) index.set(file, ids);
    }
    this.#views.ids = index;
    this.#lastIds = index;
    return index;
  }

  /** Whether a file named the id when the ids were last read. It does not touch the disk. */
  isKnownToHold(id: string): boolean {
    return Boolean(this.#lastIds?.holdersOf(id).length);
  }

  /**
   * Checks every file, since an edit in place leaves the folder's stamp alone. It gives the same object until something
   * changes. `session` has the name to show today.
   */
  async listing(session: SessionStore): Promise<SessionListing> {
    const entries = await this.facts.entries.ofAll(this.session, this.#allFiles);
    const stamp = orDamage(MANIFEST_FILE, () => this.session.stamp(MANIFEST_FILE));
    const manifestStamp = typeof stamp === "object" ? stamp.problem : stamp;
    const last = this.#lastListing;
    const hasSameEntries =
      last?.entries.length === entries.length &&
      entries.every((entry, index) => isSameEntry(entry, last.entries[index]));
    if (hasSameEntries && last.manifestStamp === manifestStamp) return last.value;
    this.#lastListing = { entries, manifestStamp, value: listSession(session, entries) };
    return this.#lastListing.value;
  }

  #filesByStem(): Map<string, string[]> {
    if (!this.#views.filesByStem) {
      this.#views.filesByStem = groupBy(this.files, stemOf);
      for (const takes of this.#views.filesByStem.values()) takes.sort((a, b) => takeOf(a) - takeOf(b));
    }
    return this.#views.filesByStem;
  }

  /** All takes of a key have the same request, so the first stands for them. */
  #outlines(): Promise<(Outline | Damage)[]> {
    this.#views.outlines ??= this.facts.outlines.ofAll(
      this.session,
      Array.from(this.#filesByStem().values(), ([first = ""]) => first),
    );
    return this.#views.outlines;
  }
}
