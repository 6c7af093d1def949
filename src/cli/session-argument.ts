import { existsSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { RespoolError } from "../core/errors.js";
import { parseFileName } from "../store/names.js";
import type { Store } from "../store/store.js";

/** A shell completes paths, not names, so a session's folder or one of its files stands for it. */
export function sessionNameOf(store: Store, argument: string): string {
  if (!existsSync(argument) || store.session(argument).stamp()) return argument;
  const path = resolve(argument);
  const folder = parseFileName(path.split(sep).at(-1) ?? "") ? dirname(path) : path;
  const below = relative(store.root, folder).replaceAll(sep, "/");
  if (below.startsWith("..") && /[\\/]/.test(argument)) {
    throw new RespoolError(
      "unknown_session",
      `${argument} is not inside ${store.root}. Give its recordings folder as --dir.`,
    );
  }
  if (!below || below.startsWith("..")) return argument;
  return store.sessions().find((session) => session.folder === folder)?.name ?? below;
}
