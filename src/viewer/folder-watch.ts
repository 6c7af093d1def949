import type { Catalog } from "../store/catalog.js";
import type { SessionListing } from "../store/listing.js";

const LEAST_REST_MS = 500;
const MOST_REST_MS = 10_000;
// So that watching a large folder takes about a tenth of a proxy's time.
const REST_PER_WORK = 10;

/** Tells an open page when the folder has changed, whoever changed it. It looks only while a page asks. */
export class FolderWatch {
  #revision = 0;
  #seen: SessionListing[] | undefined;
  /** The page's own first request is a look too. */
  #nextLookAt = performance.now() + LEAST_REST_MS;
  #looking = 0;
  #shared: { occasion?: string; sessions: Promise<SessionListing[]> } | undefined;

  constructor(private readonly catalog: Catalog) {}

  /** Goes up after a change. It does not wait for the look that it may start. */
  revision(): number {
    if (this.#looking === 0 && performance.now() >= this.#nextLookAt) void this.#lookAndRest();
    return this.#revision;
  }

  /** Calls that give the same `occasion` share one look at the disk, as the keystrokes of a search do. */
  sessions(occasion?: string): Promise<SessionListing[]> {
    if (!occasion || this.#shared?.occasion !== occasion) this.#shared = { occasion, sessions: this.#look() };
    return this.#shared.sessions;
  }

  async #look(): Promise<SessionListing[]> {
    this.#looking++;
    const sessions = await this.catalog.scan().finally(() => this.#looking--);
    const seen = this.#seen ?? sessions;
    if (seen.length !== sessions.length || seen.some((session, index) => session !== sessions[index]))
      this.#revision++;
    this.#seen = sessions;
    return sessions;
  }

  async #lookAndRest(): Promise<void> {
    const start = performance.now();
    // The routes report a folder that cannot be read.
    await this.#look().catch(() => undefined);
    const restMs = REST_PER_WORK * (performance.now() - start);
    this.#nextLookAt = performance.now() + Math.min(MOST_REST_MS, Math.max(LEAST_REST_MS, restMs));
  }
}
