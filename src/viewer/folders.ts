import { readdirSync } from "node:fs";
import { messageOf, RespoolError } from "../core/errors.js";
import { MANIFEST_FILE, parseFileName } from "../store/names.js";

export interface Listing {
  /** Relative, with `/`. */
  folder: string;
  files: string[];
  hasManifest: boolean;
}

export const unlistable = (path: string, error: unknown): RespoolError =>
  new RespoolError("bad_dir", `Cannot list ${path}: ${messageOf(error)}. Check --dir and its permissions.`);

function entriesOf(path: string) {
  try {
    return readdirSync(path, { withFileTypes: true });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return [];
    throw unlistable(path, error);
  }
}

/** The folders that `Store.sessions` finds, but one at a time and without opening a file, so that a scan can pause. */
export function* listSessions(root: string, folder = ""): Generator<Listing> {
  const entries = entriesOf(`${root}/${folder}`);
  const names = entries.map(({ name }) => name);
  const listing = {
    folder,
    files: names.filter(parseFileName).sort(),
    hasManifest: names.includes(MANIFEST_FILE),
  };
  if (folder && (listing.hasManifest || listing.files.length > 0)) yield listing;
  const below = entries.filter((entry) => entry.isDirectory() && !/^(\.|node_modules$)/.test(entry.name));
  for (const name of below.map(({ name }) => name).sort())
    yield* listSessions(root, folder ? `${folder}/${name}` : name);
}
