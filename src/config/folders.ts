import { existsSync, realpathSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Folders } from "../matching/rules.js";

function repositoryOf(folder: string): string[] {
  if (existsSync(join(folder, ".git"))) return [folder];
  return dirname(folder) === folder ? [] : repositoryOf(dirname(folder));
}

/** A program may print a folder as it was named, or with its links followed. */
const spellings = (...folders: string[]): string[] => [
  ...new Set(
    folders.flatMap((folder) => [resolve(folder), ...(existsSync(folder) ? [realpathSync(folder)] : [])]),
  ),
];

export const machineFolders = (root: string): Folders => ({
  checkout: spellings(root, ...repositoryOf(root)),
  home: spellings(homedir()),
  temp: spellings(tmpdir()),
});
