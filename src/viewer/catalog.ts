import { messageOf, RespoolError } from "../protocol/errors.js";
import type { SessionStore, Store } from "../recordings/store.js";
import { existingSession } from "../transcript/load.js";
import { type Digest, digestOf, digestSession, orDamage, type SessionDigest } from "./digest.js";
import { pauseIfBusy } from "./pause.js";
import type { Damage } from "./wire.js";

type KnownFiles = Map<string, { stamp: unknown; digest: Digest | Damage }>;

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

  folders(): SessionStore[] {
    return this.#readingFolders(() => this.store.sessions());
  }

  async session(name: string): Promise<SessionDigest> {
    return this.#digest(this.locate(name));
  }

  locate(name: string): SessionStore {
    return this.#readingFolders(() => existingSession(this.store, name));
  }

  async #scan(): Promise<SessionDigest[]> {
    const sessions = this.folders();
    const present = new Set(sessions.map(({ folder }) => folder));
    for (const folder of this.#known.keys()) if (!present.has(folder)) this.#known.delete(folder);
    const digests: SessionDigest[] = [];
    for (const session of sessions) digests.push(await this.#digest(session));
    return digests;
  }

  async #digest(session: SessionStore): Promise<SessionDigest> {
    // Changed in place, so that scans which overlap share their work.
    const known: KnownFiles = this.#known.get(session.folder) ?? new Map();
    this.#known.set(session.folder, known);
    const files = new Set(this.#readingFolders(() => session.files()));
    for (const file of known.keys()) if (!files.has(file)) known.delete(file);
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
    return digestSession(session, digests);
  }

  #readingFolders<T>(read: () => T): T {
    try {
      return read();
    } catch (error) {
      if (error instanceof RespoolError) throw error;
      throw new RespoolError(
        "bad_dir",
        `Cannot list ${this.store.root}: ${messageOf(error)}. Check --dir and its permissions.`,
      );
    }
  }
}

function readDigest(session: SessionStore, file: string): Digest | Damage | undefined {
  return orDamage(file, () => {
    const recording = session.read(file);
    return recording && digestOf(file, recording);
  });
}
