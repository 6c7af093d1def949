import { getOrInsert } from "../../core/collections.js";
import type { Links } from "../../core/dialect.js";
import type { HttpRecording, Recording } from "../../core/recording.js";
import { pauseIfBusy } from "../../core/system/pause.js";
import { withProgress } from "../../core/system/progress.js";
import { existingSession } from "../find-session.js";
import { isDamage } from "../format.js";
import { stemOf } from "../names.js";
import type { SessionStore, Store } from "../store.js";
import { type FileMemo, fileMemo } from "./file-memo.js";
import type { IdIndex } from "./id-index.js";
import {
  type Listed,
  type ListingRules,
  listed,
  listingMemo,
  nameToShow,
  type SessionListing,
} from "./listing.js";
import { outlineMemo } from "./outlines.js";
import { type FileFacts, SessionIndex } from "./session-index.js";
import { REMEMBERED_FILES } from "./session-memo.js";

/** A recording that was found by an id. */
export interface Located {
  session: SessionStore;
  file: string;
  recording: HttpRecording;
  ids: ReadonlySet<string>;
}

const CACHED_CHARACTERS = 32 * 1024 * 1024;
/** A walk over all sessions is good for this many times as long as it took, so walks take a bounded share of the time. */
const WALK_LIFETIME = 20;

/**
 * What a folder holds: an index of each session, and the searches that cross sessions. It is built on first need, so
 * plain replays never pay for it, and it reads a file again only when that changes.
 */
export class Catalog {
  /**
   * Gives nothing for a file that names no id. Recordings stay in memory, because each page of a long chain or
   * conversation draws on all of its files.
   */
  readonly read: FileMemo<Located>;
  readonly #facts: FileFacts;
  /** By folder. */
  readonly #indexes = new Map<string, SessionIndex>();
  #sessionsByStem: Promise<Map<string, SessionStore[]>> | undefined;
  #walkExpiresAt = 0;

  constructor(
    readonly store: Store,
    private readonly linksOf: (recording: Recording) => Links,
    rules?: ListingRules,
  ) {
    this.#facts = {
      outlines: outlineMemo(),
      entries: listingMemo(linksOf, rules),
      ids: fileMemo((session, file) => this.idsIn(session.read(file)), { maxSize: REMEMBERED_FILES }),
    };
    this.read = fileMemo((session, file) => this.#locate(session, file), {
      maxSize: CACHED_CHARACTERS,
      sizeOf: ({ recording }) => JSON.stringify(recording).length,
    });
  }

  /** The session's index, refreshed. */
  indexOf(session: SessionStore): SessionIndex {
    const index = getOrInsert(this.#indexes, session.folder, () => new SessionIndex(session, this.#facts));
    return index.refresh();
  }

  /** Every session. One that has not changed keeps its listing, as one file that has not keeps its `Listed`. */
  async scan(): Promise<SessionListing[]> {
    const sessions: SessionListing[] = [];
    for (const session of withProgress("Reading sessions", this.store.sessions()))
      sessions.push(await this.indexOf(session).listing(session));
    const present = new Set(sessions.map(({ store }) => store.folder));
    for (const folder of this.#indexes.keys()) if (!present.has(folder)) this.#indexes.delete(folder);
    return sessions;
  }

  async session(name: string): Promise<SessionListing> {
    const session = existingSession(this.store, name);
    return this.indexOf(session).listing(session);
  }

  /** The name under which a file is listed. */
  nameToShow(session: SessionStore, file: string): string {
    const entry = this.#facts.entries.of(session, file);
    return entry && !isDamage(entry) ? nameToShow(entry) : file;
  }

  /** An entry from the disk catalog lacks the recording's label, question and answer. This adds them. */
  inFull<T extends Listed>(session: SessionStore, entry: T): T {
    const recording = entry.label ? undefined : session.readIfSound(entry.file);
    return recording ? { ...entry, ...listed(entry.file, recording, this.linksOf(recording)) } : entry;
  }

  /** An id's recordings, a session at a time: `home`, then those known to have the id, then the rest. */
  *bySession(id: string, home: SessionStore): Generator<Located[]> {
    const visited = new Set<string>();
    for (const session of this.#likeliestFirst(id, home)) {
      if (visited.has(session.folder)) continue;
      visited.add(session.folder);
      yield this.holders(id, session, this.indexOf(session).ids());
    }
  }

  /** The files that `known` lists for an id, and that still name it. */
  holders(id: string, session: SessionStore, known: IdIndex): Located[] {
    return known
      .holdersOf(id)
      .flatMap((file) => this.read(session, file) ?? [])
      .filter(({ ids }) => ids.has(id));
  }

  idsIn(recording: Recording | undefined): string[] {
    return recording ? this.linksOf(recording).ids : [];
  }

  /**
   * The sessions that hold a request. No stamp covers a whole folder, and every test of a suite may miss, so misses share
   * a walk. In a large folder, it may not know yet of a recording that was made a moment ago.
   */
  async sessionsWith(stem: string): Promise<SessionStore[]> {
    if (!this.#sessionsByStem || performance.now() > this.#walkExpiresAt) {
      const start = performance.now();
      this.#walkExpiresAt = Infinity;
      this.#sessionsByStem = this.#walk().finally(() => {
        this.#walkExpiresAt = start + WALK_LIFETIME * (performance.now() - start);
      });
    }
    return (await this.#sessionsByStem).get(stem) ?? [];
  }

  async #walk(): Promise<Map<string, SessionStore[]>> {
    const holders = new Map<string, SessionStore[]>();
    for (const { session, files } of this.store.walk()) {
      for (const stem of new Set(files.map(stemOf))) getOrInsert(holders, stem, () => []).push(session);
      await pauseIfBusy();
    }
    return holders;
  }

  #locate(session: SessionStore, file: string): Located | undefined {
    const recording = session.read(file);
    const ids = new Set(this.idsIn(recording));
    return recording?.kind === "http" && ids.size > 0 ? { session, file, recording, ids } : undefined;
  }

  *#likeliestFirst(id: string, home: SessionStore): Generator<SessionStore> {
    yield home;
    yield* [...this.#indexes.values()]
      .filter((index) => index.isKnownToHold(id))
      .map(({ session }) => session);
    yield* this.store.sessions();
  }
}
