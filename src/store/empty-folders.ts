import { rmdirSync } from "node:fs";
import { dirname } from "node:path";
import type { SessionStore, Store } from "./store.js";

/** Removes the session's folder and those above it, up to the first that still holds something. */
export function removeEmptyFolders(store: Store, session: SessionStore): void {
  try {
    for (let folder = session.folder; folder !== store.root; folder = dirname(folder)) rmdirSync(folder);
  } catch {
    // It is not empty.
  }
}
