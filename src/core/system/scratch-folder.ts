import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { removeFolder } from "./busy-files.js";

export interface ScratchFolder {
  /** Returns the file's path. */
  write(name: string, text: string, mode?: number): string;
  remove(): void;
}

/** A temporary folder that is made for its first file, and goes at the latest when the process ends. */
export function scratchFolder(prefix: string): ScratchFolder {
  let folder: string | undefined;
  const remove = (): void => {
    process.off("exit", remove);
    if (folder) removeFolder(folder);
    folder = undefined;
  };
  const write = (name: string, text: string, mode?: number): string => {
    if (!folder) process.once("exit", remove);
    folder ??= mkdtempSync(join(tmpdir(), prefix));
    writeFileSync(join(folder, name), text, { mode });
    return join(folder, name);
  };
  return { write, remove };
}
