import * as fs from "node:fs";
import { dirname, join, sep } from "node:path";
import { hasCode, messageOf, RespoolError } from "../core/errors.js";

export function entriesOf(folder: string): fs.Dirent[] {
  try {
    return fs.readdirSync(folder, { withFileTypes: true });
  } catch (error) {
    if (hasCode(error, "ENOENT")) return [];
    throw new RespoolError(
      "bad_dir",
      `Cannot list ${folder}: ${messageOf(error)}. Check --dir and its permissions.`,
    );
  }
}

export const isOutOfSpace = (error: unknown): boolean => hasCode(error, "ENOSPC", "EDQUOT", "EFBIG");

export const statsOf = (path: string): fs.Stats | undefined => fs.statSync(path, { throwIfNoEntry: false });

/** Removes the folder and those above it, up to the top or the first that still holds something. */
export function removeWhileEmpty(folder: string, isTop: (folder: string) => boolean): void {
  try {
    for (; !isTop(folder); folder = dirname(folder)) fs.rmdirSync(folder);
  } catch {
    // It is not empty.
  }
}

/** A prune removes empty folders, and may do so between the two steps. */
export function writeWithFolders(path: string, text: string | Uint8Array, retries = 3): void {
  try {
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(path, text);
  } catch (error) {
    // A full disk leaves a part of the file.
    if (isOutOfSpace(error)) fs.rmSync(path, { force: true });
    if (retries === 0 || !hasCode(error, "ENOENT")) throw error;
    writeWithFolders(path, text, retries - 1);
  }
}

/** Where a link to a folder leads. Nothing for one that is broken or leads to a file. */
function linkedFolder(link: string): string | undefined {
  return fs.existsSync(link) && fs.statSync(link).isDirectory() ? fs.realpathSync(link) : undefined;
}

const holds = (outer: string, inner: string): boolean => join(inner, sep).startsWith(join(outer, sep));

/** Every folder below `root`, once and in order, with the names in it. `place` is relative and has `/`. */
export function* foldersIn(root: string): Generator<{ place: string; names: string[] }> {
  if (!fs.existsSync(root)) return;
  const entered = [fs.realpathSync(root)];
  const isNew = (link: string): boolean => {
    const target = linkedFolder(link);
    // A link into what is walked anyway would list sessions twice, and one to a folder above would never end.
    if (!target || entered.some((known) => holds(known, target) || holds(target, known))) return false;
    entered.push(target);
    return true;
  };
  function* walk(place: string): Generator<{ place: string; names: string[] }> {
    const entries = entriesOf(join(root, place));
    if (place) yield { place, names: entries.map(({ name }) => name) };
    const below = entries.filter(
      (entry) =>
        !/^(\.|node_modules$)/.test(entry.name) &&
        (entry.isDirectory() || (entry.isSymbolicLink() && isNew(join(root, place, entry.name)))),
    );
    for (const name of below.map((entry) => entry.name).sort())
      yield* walk(place ? `${place}/${name}` : name);
  }
  yield* walk("");
}
