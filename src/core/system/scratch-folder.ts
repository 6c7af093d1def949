import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { removeFolder } from "./busy-files.js";

export interface ScratchFolder {
  /** The path of an entry in the folder. */
  pathOf(name: string): string;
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
  const pathOf = (name: string): string => {
    if (!folder) process.once("exit", remove);
    folder ??= mkdtempSync(join(tmpdir(), prefix));
    return join(folder, name);
  };
  const write = (name: string, text: string, mode?: number): string => {
    writeFileSync(pathOf(name), text, { mode });
    return pathOf(name);
  };
  return { pathOf, write, remove };
}
