import type { Session } from "../core/turn.js";
import { type Entry, readEntries } from "../store/entries.js";
import type { SessionStore } from "../store/store.js";
import { readSteps } from "./read-steps.js";
import { weave } from "./weave.js";

/** Puts the entries that are turns into `causal` order, in the places that turns had. The others stay put. */
function reorder(entries: Entry[], causal: Set<Entry | undefined>): Entry[] {
  const next = causal.values();
  return entries.map((entry) => (causal.has(entry) && next.next().value) || entry);
}

/** The session that these entries make, such as those of a run's capture. */
export function sessionOf(name: string, entries: Entry[], obsolete: string[] = []): Session {
  const { conversations, order } = weave(readSteps(entries), entries);
  return {
    name,
    entries: reorder(entries, new Set(order.map(({ entry }) => entry))),
    obsolete,
    conversations,
  };
}

/** A session on disk. One that does not exist is empty. */
export function readSession(store: SessionStore): Session {
  const { current, obsolete } = readEntries(store);
  return sessionOf(store.name, current, obsolete);
}
