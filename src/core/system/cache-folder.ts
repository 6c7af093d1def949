import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";

/** Where this machine keeps one kind of fact that respool can do without. */
export function cacheFolder(kind: string): string {
  const named = [process.env.XDG_CACHE_HOME, process.env.LOCALAPPDATA].find(
    (path) => path && isAbsolute(path),
  );
  return join(named ?? join(homedir(), ".cache"), "respool", kind);
}
