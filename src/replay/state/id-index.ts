import { foldReply } from "../../protocol/fold.js";
import { asObjects, asString } from "../../protocol/json.js";
import { conversationOf, responseRoute } from "../../protocol/routes.js";
import { byTime } from "../../recordings/entries.js";
import type { HttpRecording, Recording } from "../../recordings/format.js";
import type { SessionStore, Store } from "../../recordings/store.js";

export interface Located {
  session: SessionStore;
  file: string;
  recording: HttpRecording;
}

/** The responses, conversations and items that an exchange made, read or changed. */
function idsIn(recording: Recording | undefined): string[] {
  if (recording?.kind !== "http" || recording.response.status >= 300) return [];
  const { request, response } = recording;
  if (!/^\/v1\/(responses|conversations)/.test(request.path)) return [];
  const reply = foldReply(response) ?? {};
  const items = [...asObjects(reply.output), ...asObjects(reply.data)];
  const ids = [
    reply.id,
    responseRoute(request.path)?.id,
    conversationOf(request),
    ...items.map(({ id }) => id),
  ];
  return [...new Set(ids.flatMap((id) => asString(id) ?? []))];
}

// File systems keep coarse times, so a folder that changed just now may change again unseen.
const SETTLE_MS = 50;

class SessionIndex {
  readonly #files = new Map<string, { stamp?: string; ids: string[] }>();
  readonly #holders = new Map<string, Set<string>>();
  #stamp: string | undefined;
  #stampSeenAt = 0;
  #settled = false;

  constructor(readonly session: SessionStore) {}

  has(id: string): boolean {
    return this.#holders.has(id);
  }

  find(id: string): Located[] {
    this.#refresh();
    const { session } = this;
    return [...(this.#holders.get(id) ?? [])]
      .flatMap((file) => {
        const recording = session.read(file);
        return recording?.kind === "http" && idsIn(recording).includes(id)
          ? [{ session, file, recording }]
          : [];
      })
      .sort(byTime);
  }

  /** Reads only the files that are new or changed. */
  #refresh(): void {
    const folderStamp = this.session.stamp();
    if (folderStamp === this.#stamp && this.#settled) return;
    if (folderStamp !== this.#stamp) this.#stampSeenAt = Date.now();
    this.#stamp = folderStamp;
    this.#settled = Date.now() - this.#stampSeenAt > SETTLE_MS;
    const present = new Set(this.session.files());
    for (const file of this.#files.keys()) if (!present.has(file)) this.#forget(file);
    for (const file of present) {
      const stamp = this.session.stamp(file);
      if (this.#files.get(file)?.stamp === stamp) continue;
      this.#forget(file);
      const ids = idsIn(this.session.readIfSound(file));
      this.#files.set(file, { stamp, ids });
      for (const id of ids) this.#holders.set(id, (this.#holders.get(id) ?? new Set<string>()).add(file));
    }
  }

  #forget(file: string): void {
    for (const id of this.#files.get(file)?.ids ?? []) {
      this.#holders.get(id)?.delete(file);
      if (this.#holders.get(id)?.size === 0) this.#holders.delete(id);
    }
    this.#files.delete(file);
  }
}

/** Finds recordings by OpenAI's ids. It is built on first need, so plain replays never pay for it. */
export class IdIndex {
  readonly #sessions = new Map<string, SessionIndex>();

  constructor(private readonly store: Store) {}

  /** Oldest first, all from one session: `home` if it can be, else one known to have the id, else any. */
  find(id: string, home: SessionStore, accept: (found: Located[]) => boolean): Located[] | undefined {
    for (const index of this.#candidates(id, home)) {
      const found = index.find(id);
      if (found.length > 0 && accept(found)) return found;
    }
    return undefined;
  }

  *#candidates(id: string, home: SessionStore): Generator<SessionIndex> {
    yield this.#indexOf(home);
    yield* [...this.#sessions.values()].filter((index) => index.has(id));
    for (const session of this.store.sessions()) yield this.#indexOf(session);
  }

  #indexOf(session: SessionStore): SessionIndex {
    const index = this.#sessions.get(session.folder) ?? new SessionIndex(session);
    this.#sessions.set(session.folder, index);
    return index;
  }
}
