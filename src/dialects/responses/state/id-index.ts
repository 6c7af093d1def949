import { LRUCache } from "lru-cache";
import type { JsonObject } from "../../../core/json.js";
import type { HttpRecording } from "../../../store/format.js";
import type { SessionStore, Store } from "../../../store/store.js";
import { foldReply } from "../../fold.js";
import { FileIds, idsIn, touchesState } from "./file-ids.js";

export interface Located {
  session: SessionStore;
  file: string;
  recording: HttpRecording;
  /** The recorded reply, folded. */
  reply: JsonObject;
  ids: ReadonlySet<string>;
}

// File systems keep coarse times, so a folder that changed just now may change again unseen.
const SETTLE_MS = 50;
const CACHED_CHARACTERS = 32 * 1024 * 1024;

class SessionIndex {
  readonly ids = new FileIds();
  #stamp: string | undefined;
  #stampSeenAt = 0;
  #settled = false;

  constructor(readonly session: SessionStore) {}

  /** Reads only the files that are new or changed. */
  refresh(): void {
    const { session, ids } = this;
    const folderStamp = session.stamp();
    if (folderStamp === this.#stamp && this.#settled) return;
    if (folderStamp !== this.#stamp) this.#stampSeenAt = Date.now();
    this.#stamp = folderStamp;
    this.#settled = Date.now() - this.#stampSeenAt > SETTLE_MS;
    const present = new Set(session.files());
    for (const file of ids.files.keys()) if (!present.has(file)) ids.forget(file);
    for (const file of present) {
      const stamp = session.stamp(file);
      if (ids.files.get(file)?.stamp !== stamp) ids.set(file, stamp, idsIn(session.readIfSound(file)));
    }
  }
}

/** Finds recordings by OpenAI's ids. It is built on first need, so plain replays never pay for it. */
export class IdIndex {
  readonly #sessions = new Map<string, SessionIndex>();
  /** Each page of a long chain or conversation draws on all of its files. */
  readonly #parsed = new LRUCache<string, Located & { stamp: string }>({
    maxSize: CACHED_CHARACTERS,
    sizeCalculation: ({ recording }) => JSON.stringify(recording).length,
  });

  constructor(private readonly store: Store) {}

  read(session: SessionStore, file: string): Located | undefined {
    const path = `${session.folder}/${file}`;
    const stamp = session.stamp(file);
    if (stamp === undefined) return undefined;
    const cached = this.#parsed.get(path);
    if (cached?.stamp === stamp) return cached;
    const recording = session.read(file);
    if (!touchesState(recording)) return undefined;
    const reply = foldReply(recording.response) ?? {};
    const located = { session, file, recording, reply, ids: new Set(idsIn(recording)), stamp };
    this.#parsed.set(path, located);
    return located;
  }

  /** The files that `known` lists for an id, and that still name it. */
  holders(id: string, session: SessionStore, known: FileIds): Located[] {
    return known
      .holdersOf(id)
      .flatMap((file) => this.read(session, file) ?? [])
      .filter(({ ids }) => ids.has(id));
  }

  /** An id's recordings, a session at a time: `home`, then those known to have the id, then the rest. */
  *bySession(id: string, home: SessionStore): Generator<Located[]> {
    const visited = new Set<SessionIndex>();
    for (const index of this.#candidates(id, home)) {
      if (visited.has(index)) continue;
      visited.add(index);
      index.refresh();
      yield this.holders(id, index.session, index.ids);
    }
  }

  *#candidates(id: string, home: SessionStore): Generator<SessionIndex> {
    yield this.#indexOf(home);
    yield* [...this.#sessions.values()].filter(({ ids }) => ids.holdersOf(id).length > 0);
    for (const session of this.store.sessions()) yield this.#indexOf(session);
  }

  #indexOf(session: SessionStore): SessionIndex {
    const index = this.#sessions.get(session.folder) ?? new SessionIndex(session);
    this.#sessions.set(session.folder, index);
    return index;
  }
}
