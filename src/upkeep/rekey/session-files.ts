import { existsSync, readdirSync } from "node:fs";
import { MANIFEST_FILE } from "../../store/names.js";
import type { SessionStore } from "../../store/store.js";

export const mayBeRecording = (file: string): boolean =>
  /^[^.].*\.json$/.test(file) && file !== MANIFEST_FILE;

/** A session's recordings, with any that were renamed so that no lookup finds them. */
export function jsonFilesOf({ folder }: SessionStore): string[] {
  if (!existsSync(folder)) return [];
  return readdirSync(folder, { withFileTypes: true })
    .filter((entry) => !entry.isDirectory() && mayBeRecording(entry.name))
    .map(({ name }) => name)
    .sort();
}
