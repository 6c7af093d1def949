import { RespoolError } from "../core/errors.js";
import type { Entry } from "../core/recording.js";
import type { Session, Turn, Usage } from "../core/turn.js";
import { readEntries } from "../store/entries.js";
import { existingSession } from "../store/find-session.js";
import { FolderStore } from "../store/folder-store.js";
import type { SessionStore } from "../store/store.js";
import { readSteps } from "./read-steps.js";
import { weave } from "./weave.js";

/** Puts the entries that are turns into `causal` order, in the places that turns had. The others stay put. */
export function reorder(entries: Entry[], causal: ReadonlySet<Entry | undefined>): Entry[] {
  const next = causal.values();
  return entries.map((entry) => (causal.has(entry) && next.next().value) || entry);
}

/** The session that these entries make, such as those of a run's capture. */
export function sessionOf(name: string, entries: Entry[], obsolete: string[] = []): Session {
  const { conversations, order } = weave(readSteps(entries), entries);
  return {
    name,
    entries: reorder(entries, new Set(order)),
    obsolete,
    conversations,
  };
}

/** A session on disk. One that does not exist is empty. */
export function readSession(store: SessionStore): Session {
  const { current, obsolete } = readEntries(store);
  return sessionOf(store.name, current, obsolete);
}

/** The turns' usage, added up. A turn that branches share counts once. */
export function totalUsage(turns: Iterable<Turn>): Usage {
  const total: Usage = {
    inputTokens: 0,
    outputTokens: 0,
    totalTokens: 0,
    cachedTokens: 0,
    reasoningTokens: 0,
  };
  for (const { usage } of new Set(turns)) {
    for (const field of Object.keys(total) as (keyof Usage)[])
      total[field] = (total[field] ?? 0) + (usage?.[field] ?? 0);
  }
  return total;
}

export interface LoadOptions {
  /** The recordings folder. Default: `RESPOOL_DIR`, or else `recordings`. */
  dir?: string;
}

/** Reads a stored session and rebuilds its conversations. */
export function loadSession(name: string, { dir }: LoadOptions = {}): Session {
  if (typeof name !== "string")
    throw new RespoolError(
      "bad_session",
      'loadSession needs a session\'s name, as in loadSession("checkout").',
    );
  return readSession(
    existingSession(new FolderStore(dir ?? (process.env.RESPOOL_DIR || "recordings")), name),
  );
}
