import { LRUCache } from "lru-cache";
import type { Links } from "../core/dialect.js";
import { pauseIfBusy } from "../core/pause.js";
import type { HttpRecording, Recording } from "../core/recording.js";
import { existingSession } from "./find-session.js";
import { type Damage, orDamage } from "./format.js";
import { IdIndex } from "./id-index.js";
import { type Listed, listed, listSession, type SessionListing } from "./listing.js";
import { RequestIndex } from "./request-index.js";
import { SETTLE_MS, type SessionStore, type Store } from "./store.js";

/** A recording that was found by an id. */
export interface Located {
  session: SessionStore;
  file: string;
  recording: HttpRecording;
  ids: ReadonlySet<string>;
}

const CACHED_CHARACTERS = 32 * 1024 * 1024;

/** What is known of one session's files. */
class Shelf {
  readonly files = new Map<string, { stamp: unknown; listed: Listed | Damage; buildsOn: string[] }>();
  readonly ids = new IdIndex();
  #stamp: string | undefined;
  #stampSeenAt = 0;
  #isSettled = false;

  constructor(
    readonly session: SessionStore,
    private readonly linksOf: (recording: Recording) => Links,
    private readonly costOf?: (recording: Recording) => number | undefined,
  ) {}

  /** Reads the files that are new or changed. It yields each file, so that a long scan can pause. */
  *refresh(): Generator<Listed | Damage> {
    const present = new Set(this.session.files());
    for (const file of this.files.keys()) if (!present.has(file)) this.#forget(file);
    for (const file of present) {
      const stamp = orDamage(file, () => this.session.stamp(file));
      if (!this.files.has(file) || this.files.get(file)?.stamp !== stamp) this.#read(file, stamp);
      const known = this.files.get(file);
      if (known) yield known.listed;
    }
  }

  /** For lookups, which come often: it looks only when a file has come or gone. */
  refreshIfChanged(): void {
    const stamp = this.session.stamp();
    if (stamp === this.#stamp && this.#isSettled) return;
    if (stamp !== this.#stamp) this.#stampSeenAt = Date.now();
    this.#stamp = stamp;
    this.#isSettled = Date.now() - this.#stampSeenAt > SETTLE_MS;
    Array.from(this.refresh());
  }

  #read(file: string, stamp: unknown): void {
    this.#forget(file);
    let buildsOn: string[] = [];
    const found = orDamage(file, () => {
      const recording = this.session.read(file);
      if (!recording) return undefined;
      const links = this.linksOf(recording);
      if (links.ids.length > 0) this.ids.set(file, links.ids);
      buildsOn = links.buildsOn;
      return { ...listed(file, recording, links), costUsd: this.costOf?.(recording) };
    });
    if (found) this.files.set(file, { stamp, listed: found, buildsOn });
  }

  #forget(file: string): void {
    this.files.delete(file);
    this.ids.forget(file);
  }
}

/**
 * What a folder holds: its sessions, their summaries, and the ids that servers gave out. It is built on first need,
 * so plain replays never pay for it, and it reads a file again only when that changes.
 */
export class Catalog {
  readonly requests: RequestIndex;
  /** By folder. */
  readonly #shelves = new Map<string, Shelf>();
  /** Each page of a long chain or conversation draws on all of its files. */
  readonly #parsed = new LRUCache<string, Located & { stamp: string }>({
    maxSize: CACHED_CHARACTERS,
    sizeCalculation: ({ recording }) => JSON.stringify(recording).length,
  });
  #lastScan: { occasion?: string; sessions: Promise<SessionListing[]> } | undefined;

  constructor(
    readonly store: Store,
    private readonly linksOf: (recording: Recording) => Links,
    private readonly costOf?: (recording: Recording) => number | undefined,
  ) {
    this.requests = new RequestIndex(store);
  }

  /** Every session. Calls that give the same `occasion` share one look at the disk, as the keystrokes of a search do. */
  scan(occasion?: string): Promise<SessionListing[]> {
    if (!occasion || this.#lastScan?.occasion !== occasion)
      this.#lastScan = { occasion, sessions: this.#scan() };
    return this.#lastScan.sessions;
  }

  async session(name: string): Promise<SessionListing> {
    return this.#list(existingSession(this.store, name));
  }

  /** An id's recordings, a session at a time: `home`, then those known to have the id, then the rest. */
  *bySession(id: string, home: SessionStore): Generator<Located[]> {
    const visited = new Set<Shelf>();
    for (const shelf of this.#candidates(id, home)) {
      if (visited.has(shelf)) continue;
      visited.add(shelf);
      shelf.refreshIfChanged();
      yield this.holders(id, shelf.session, shelf.ids);
    }
  }

  /** The files that `known` lists for an id, and that still name it. */
  holders(id: string, session: SessionStore, known: IdIndex): Located[] {
    return known
      .holdersOf(id)
      .flatMap((file) => this.read(session, file) ?? [])
      .filter(({ ids }) => ids.has(id));
  }

  /** Nothing for a file that names no id. */
  read(session: SessionStore, file: string): Located | undefined {
    const path = `${session.folder}/${file}`;
    const stamp = session.stamp(file);
    if (stamp === undefined) return undefined;
    const cached = this.#parsed.get(path);
    if (cached?.stamp === stamp) return cached;
    const recording = session.read(file);
    const ids = new Set(this.idsIn(recording));
    if (recording?.kind !== "http" || ids.size === 0) return undefined;
    const located = { session, file, recording, ids, stamp };
    this.#parsed.set(path, located);
    return located;
  }

  /** The ids that a session's recordings carry on from. */
  builtOn(session: SessionStore): Set<string> {
    const shelf = this.#shelfOf(session);
    shelf.refreshIfChanged();
    return new Set([...shelf.files.values()].flatMap(({ buildsOn }) => buildsOn));
  }

  idsIn(recording: Recording | undefined): string[] {
    return recording ? this.linksOf(recording).ids : [];
  }

  async #scan(): Promise<SessionListing[]> {
    const sessions: SessionListing[] = [];
    for (const session of this.store.sessions()) sessions.push(await this.#list(session));
    const present = new Set(sessions.map(({ store }) => store.folder));
    for (const folder of this.#shelves.keys()) if (!present.has(folder)) this.#shelves.delete(folder);
    return sessions;
  }

  async #list(session: SessionStore): Promise<SessionListing> {
    const files: (Listed | Damage)[] = [];
    for (const file of this.#shelfOf(session).refresh()) {
      files.push(file);
      await pauseIfBusy();
    }
    return listSession(session, files);
  }

  *#candidates(id: string, home: SessionStore): Generator<Shelf> {
    yield this.#shelfOf(home);
    yield* [...this.#shelves.values()].filter(({ ids }) => ids.holdersOf(id).length > 0);
    for (const session of this.store.sessions()) yield this.#shelfOf(session);
  }

  #shelfOf(session: SessionStore): Shelf {
    const shelf = this.#shelves.get(session.folder) ?? new Shelf(session, this.linksOf, this.costOf);
    this.#shelves.set(session.folder, shelf);
    return shelf;
  }
}
