import * as fs from "node:fs";
import { dirname } from "node:path";
import { hasCode, messageOf, RespoolError } from "../core/errors.js";
import { removeFile, renameFile } from "../core/system/busy-files.js";
import { isOutOfSpace } from "./folders.js";
import { whileNaming } from "./lock.js";

type Session = { folder: string; shown(): string };

function remedyFor(error: unknown): string {
  if (isOutOfSpace(error)) return "Free some space";
  return hasCode(error, "EACCES", "EPERM", "EROFS") ? "Make the folder writable" : "Check the folder";
}

/** Node's recursive `mkdir` reports a read-only disk as ENOENT, so this asks the nearest folder that exists. */
function whyUnwritable(folder: string): unknown {
  try {
    fs.accessSync(folder, fs.constants.W_OK);
    return undefined;
  } catch (error) {
    return hasCode(error, "ENOENT") && dirname(folder) !== folder ? whyUnwritable(dirname(folder)) : error;
  }
}

/** Says what mends an error of the file system. */
export function writeFailure(session: Session, failure: unknown): RespoolError {
  if (failure instanceof RespoolError) return failure;
  const error = (hasCode(failure, "ENOENT") && whyUnwritable(session.folder)) || failure;
  return new RespoolError(
    "write_failed",
    `Cannot write to ${session.shown()}: ${messageOf(error)}. Existing recordings are intact. ` +
      `${remedyFor(error)} and try again, or choose another folder with --dir.`,
  );
}

export function writing<T>(session: Session, write: () => T): T {
  try {
    return write();
  } catch (error) {
    throw writeFailure(session, error);
  }
}

/** Returns false, and changes nothing, when `to` exists. */
export function renameIfFree(from: string, to: string): boolean {
  try {
    fs.linkSync(from, to);
  } catch (error) {
    if (hasCode(error, "EEXIST")) return false;
    // Some file systems have no hard links, and a rename alone would overwrite.
    return whileNaming(dirname(to), () => {
      if (fs.lstatSync(to, { throwIfNoEntry: false })) return false;
      renameFile(from, to);
      return true;
    });
  }
  removeFile(from);
  return true;
}
