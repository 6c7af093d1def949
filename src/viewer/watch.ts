// How the viewer follows the disk. Whatever it reads stays the same object until its files change, so a change
// of any kind shows as a new object.

import { statSync } from "node:fs";

const LEAST_REST_MS = 500;
const MOST_REST_MS = 10_000;
// So that watching a large folder takes about a tenth of a proxy's time.
const REST_PER_WORK = 10;

/** Changes whenever one of the files is written, made or removed. */
export const stampOf = (files: string[]): string =>
  files.map((file) => `${file} ${statSync(file, { throwIfNoEntry: false })?.ctimeMs}`).join();

/** Gives a function that repeats what its `read` gave last time, for as long as the stamp is the same. */
export function untilChanged<T>(): (stamp: string, read: () => T) => T {
  let kept: { stamp: string; value: T } | undefined;
  return (stamp, read) => {
    if (kept?.stamp !== stamp) kept = { stamp, value: read() };
    return kept.value;
  };
}

/** Tells an open page when anything that it shows has changed, whoever changed it. It looks only while a page asks. */
export class Watch<Shown extends Record<string, unknown[]>> {
  #revision = 0;
  #seen: unknown[] | undefined;
  /** The page's own first request is a look too. */
  #nextLookAt = performance.now() + LEAST_REST_MS;
  #looking = 0;
  #shared: { occasion?: string; shown: Promise<Shown> } | undefined;

  constructor(private readonly read: () => Promise<Shown>) {}

  /** Goes up after a change. It does not wait for the look that it may start. */
  revision(): number {
    if (this.#looking === 0 && performance.now() >= this.#nextLookAt) void this.#lookAndRest();
    return this.#revision;
  }

  /** Calls that give the same `occasion` share one look at the disk, as the keystrokes of a search do. */
  current(occasion?: string): Promise<Shown> {
    if (!occasion || this.#shared?.occasion !== occasion) this.#shared = { occasion, shown: this.#look() };
    return this.#shared.shown;
  }

  async #look(): Promise<Shown> {
    this.#looking++;
    const shown = await this.read().finally(() => this.#looking--);
    const now = Object.values(shown).flat();
    const seen = this.#seen ?? now;
    if (seen.length !== now.length || seen.some((part, index) => part !== now[index])) this.#revision++;
    this.#seen = now;
    return shown;
  }

  async #lookAndRest(): Promise<void> {
    const start = performance.now();
    // The routes report a folder that cannot be read.
    await this.#look().catch(() => undefined);
    const restMs = REST_PER_WORK * (performance.now() - start);
    this.#nextLookAt = performance.now() + Math.min(MOST_REST_MS, Math.max(LEAST_REST_MS, restMs));
  }
}
