import { LRUCache } from "lru-cache";
import { pauseIfBusy } from "../core/pause.js";
import type { Entry } from "../core/recording.js";
import type { Session } from "../core/turn.js";
import type { Listed, SessionListing } from "../store/listing.js";
import { sessionOf } from "../transcript/session.js";
import { barsOf } from "./bars.js";
import { blocksOf } from "./blocks.js";
import type { Bar, Block } from "./wire.js";

/** A session read in full, without its damaged files. */
export interface Reading {
  session: Session;
  blocks: Block[];
  bars: Bar[];
}

export async function readSound({ store, current, obsolete }: SessionListing): Promise<Session> {
  const entries: Entry[] = [];
  for (const { file } of current) {
    const recording = store.readIfSound(file);
    if (recording) entries.push({ file, recording });
    await pauseIfBusy();
  }
  return sessionOf(
    store.name,
    entries,
    obsolete.map(({ file }) => file),
  );
}

/** The last few sessions that were opened, so that turning a page reads nothing. */
export class Readings {
  readonly #kept = new LRUCache<string, { of: Listed[]; reading: Promise<Reading> }>({ max: 3 });

  of(digest: SessionListing): Promise<Reading> {
    const { store, current } = digest;
    const kept = this.#kept.get(store.folder);
    // A digest is replaced when its file changes.
    if (kept?.of.length === current.length && kept.of.every((known, index) => known === current[index]))
      return kept.reading;
    const reading = readSound(digest).then((session) => ({
      session,
      blocks: [...blocksOf(session)],
      bars: barsOf(session),
    }));
    this.#kept.set(store.folder, { of: current, reading });
    return reading;
  }
}
