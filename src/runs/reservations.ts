import { randomUUID } from "node:crypto";
import type { RunOptions } from "./options.js";

/** Goes before the id of a reserved run whose test has ended, since nobody has told the proxy of that end. */
export const LATE_PREFIX = "late-";

export interface Reservation {
  id: string;
  /** Its session has files, which a test that sends nothing has left unused. */
  isStored: boolean;
  /** Finishing it neither writes nor fails it for what went unused. */
  onlyReports: boolean;
}

type Reserved = RunOptions & { session: string };

/** Runs that have an id and open only when a request names it, so that a test which sends nothing costs nothing. */
export class Reservations {
  readonly #options = new Map<string, Reserved>();
  readonly #idBySession = new Map<string, string>();
  readonly #idsByOwner = new Map<string, string[]>();

  /** `owner` is the id of the run whose end releases it. */
  add(owner: string, options: Reserved): string {
    const id = randomUUID();
    this.#options.set(id, options);
    this.#idBySession.set(options.session, id);
    if (!this.#idsByOwner.get(owner)?.push(id)) this.#idsByOwner.set(owner, [id]);
    return id;
  }

  sessionOf(id: string): string | undefined {
    return this.#options.get(id)?.session;
  }

  idOf(session: string): string | undefined {
    return this.#idBySession.get(session);
  }

  take(id: string): Reserved | undefined {
    const options = this.#options.get(id);
    this.#options.delete(id);
    if (options && this.idOf(options.session) === id) this.#idBySession.delete(options.session);
    return options;
  }

  /** Gives those that never opened. */
  release(owner: string): { id: string; session: string }[] {
    const ids = this.#idsByOwner.get(owner) ?? [];
    this.#idsByOwner.delete(owner);
    return ids.flatMap((id) => {
      const options = this.take(id);
      return options ? [{ id, session: options.session }] : [];
    });
  }
}
