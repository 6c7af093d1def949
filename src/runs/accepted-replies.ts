// A harness that watches an SDK sees replies and no recordings, so it asks the run which of them were accepted.
import type { LRUCache } from "lru-cache";
import { recentMap } from "../core/collections.js";
import type { Exchange } from "../core/http/exchange.js";
import type { Accepted } from "../core/recording.js";
import { readTurn } from "../dialects/index.js";

const MAX_REMEMBERED = 10_000;

/** The accepted answers that a run has served, by the provider's id for each reply. */
export class AcceptedReplies {
  #changes?: LRUCache<string, string[]>;

  /** The original has the same id, and clears the mark. A run that has served nothing accepted reads no reply. */
  note(accepted: Accepted | undefined, exchange: () => Exchange): void {
    if (accepted) this.#changes ??= recentMap(MAX_REMEMBERED);
    const id = this.#changes && readTurn(exchange()).turn.responseId;
    if (id) this.#changes?.set(id, accepted?.changed);
  }

  /** Says where the set-up has changed since the provider gave this reply, if it is an accepted one. */
  changesOf(responseId: string): string[] | undefined {
    return this.#changes?.get(responseId);
  }
}
