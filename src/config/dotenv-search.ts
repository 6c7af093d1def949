// Finds the env files that lie off the way up from the working directory, such as backend/.env and config/dev.env.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { orNothing } from "../core/errors.js";
import { DEFAULT_DIR, isSharedFolder } from "./project.js";

/** The search goes level by level, so a large repository loses only its deepest folders to these bounds. */
const MAX_DEPTH = 4;
const MAX_FOLDERS = 500;

const SKIPPED = [".git", "node_modules", "site-packages", "vendor", "__pycache__", DEFAULT_DIR];
/** A folder with one of these is another repository, or a Python environment. */
const FOREIGN_MARKS = [".git", "pyvenv.cfg", "conda-meta"];

/** The paths of the files in and below `root` whose names are wanted. Links to folders are not followed. */
export function filesBelow(root: string, isWanted: (name: string) => boolean): string[] {
  const found: string[] = [];
  const queue = [{ folder: root, depthLeft: isSharedFolder(root) ? 0 : MAX_DEPTH }];
  // The queue grows as it is walked.
  for (const { folder, depthLeft } of queue) {
    // The app cannot look into a folder that cannot be listed either.
    const entries = orNothing(() => readdirSync(folder, { withFileTypes: true })) ?? [];
    if (folder !== root && entries.some(({ name }) => FOREIGN_MARKS.includes(name))) continue;
    for (const entry of entries) {
      const { name } = entry;
      if (!entry.isDirectory()) {
        if (isWanted(name)) found.push(join(folder, name));
      } else if (depthLeft > 0 && queue.length < MAX_FOLDERS && !SKIPPED.includes(name)) {
        // A hidden folder may hold an env file, but what lies deeper in one is some tool's cache.
        queue.push({ folder: join(folder, name), depthLeft: name.startsWith(".") ? 0 : depthLeft - 1 });
      }
    }
  }
  return found;
}
