import { RespoolError } from "../core/errors.js";
import { MANIFEST_FILE, sessionFolder } from "../store/names.js";
import { SessionStore, type Store } from "../store/store.js";
import { existingSession } from "../transcript/load.js";
import { type Digest, digestOf, digestSession, isDamage, orDamage, type SessionDigest } from "./digest.js";
import { listSessions, unlistable } from "./folders.js";
import { pauseIfBusy } from "./pause.js";
import type { Damage } from "./wire.js";

type KnownFiles = Map<string, { stamp: unknown; digest: Digest | Damage }>;

function readDigest(session: SessionStore, file: string): Digest | Damage | undefined {
  return orDamage(file, () => {
    const recording = session.read(file);
    return recording && digestOf(file, recording);
  });
}

const manifestOf = (session: SessionStore) => orDamage(MANIFEST_FILE, () => session.readManifest());

/** A hashed folder name cannot be turned back, so its files say whose it is. */
function nameOf(folder: string, digests: (Digest | Damage)[]): string {
  const claimed = new Set(digests.flatMap((digest) => (isDamage(digest) ? [] : digest.session)));
  return [...claimed].find((name) => sessionFolder(name) === folder) ?? folder;
}

/** What a folder of recordings holds. A file is read once, and again only when it changes. */
export class Catalog {
  /** By session folder. */
  readonly #known = new Map<string, KnownFiles>();
  #lastScan: { occasion?: string; sessions: Promise<SessionDigest[]> } | undefined;

  constructor(readonly store: Store) {}

  /** Calls that give the same `occasion` share one look at the disk, as the keystrokes of a search do. */
  scan(occasion?: string): Promise<SessionDigest[]> {
    if (!occasion || this.#lastScan?.occasion !== occasion)
      this.#lastScan = { occasion, sessions: this.#scan() };
    return this.#lastScan.sessions;
  }

  async session(name: string): Promise<SessionDigest> {
    const session = this.locate(name);
    return digestSession(session, await this.#digests(session, session.files()), manifestOf(session));
  }

  locate(name: string): SessionStore {
    try {
      return existingSession(this.store, name);
    } catch (error) {
      throw error instanceof RespoolError ? error : unlistable(this.store.root, error);
    }
  }

  async #scan(): Promise<SessionDigest[]> {
    const { root } = this.store;
    const sessions: SessionDigest[] = [];
    for (const { folder, files, hasManifest } of listSessions(root)) {
      const digests = await this.#digests(new SessionStore(root, folder, folder), files);
      const session = new SessionStore(root, nameOf(folder, digests), folder);
      sessions.push(digestSession(session, digests, hasManifest ? manifestOf(session) : undefined));
    }
    const present = new Set(sessions.map(({ store }) => store.folder));
    for (const folder of this.#known.keys()) if (!present.has(folder)) this.#known.delete(folder);
    return sessions;
  }

  async #digests(session: SessionStore, files: string[]): Promise<(Digest | Damage)[]> {
    // Changed in place, so that scans which overlap share their work.
    const known: KnownFiles = this.#known.get(session.folder) ?? new Map();
    this.#known.set(session.folder, known);
    const present = new Set(files);
    for (const file of known.keys()) if (!present.has(file)) known.delete(file);
    const digests: (Digest | Damage)[] = [];
    for (const file of files) {
      const stamp = orDamage(file, () => session.stamp(file));
      const kept = known.get(file);
      const digest = kept && kept.stamp === stamp ? kept.digest : readDigest(session, file);
      if (digest) {
        known.set(file, { stamp, digest });
        digests.push(digest);
      }
      await pauseIfBusy();
    }
    return digests;
  }
}
