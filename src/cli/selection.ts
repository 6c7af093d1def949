// Which sessions and recordings the arguments of `show` and `compare` stand for.

import { basename, dirname, resolve, sep } from "node:path";
import { RespoolError } from "../core/errors.js";
import { printable, quoted } from "../core/printable.js";
import { existingSession } from "../store/find-session.js";
import { isCallName, withoutSlug } from "../store/names.js";
import type { SessionStore, Store } from "../store/store.js";
import { sessionNameOf } from "./flags.js";

/** For each session's name, the files that were chosen, or `all`. */
export type Selection = Map<string, Set<string> | "all">;

/** The session that the argument names, and those below it. */
function sessionsAt(store: Store, all: SessionStore[], argument: string): SessionStore[] {
  const folder = resolve(argument);
  const name = sessionNameOf(store, argument).replace(/\/$/, "");
  const byName = all.filter((session) => `${session.name}/`.startsWith(`${name}/`));
  if (byName.length > 0) return byName;
  // A folder on disk is not always spelled as its sessions' names are.
  const isInStore = (folder + sep).startsWith(store.root + sep);
  const byFolder = all.filter((session) => isInStore && (session.folder + sep).startsWith(folder + sep));
  return byFolder.length > 0 ? byFolder : [existingSession(store, name)];
}

/** A recording is named by its path, or as `compare` prints it: its session's name, then its own. */
function recordingAt(store: Store, argument: string): { session: string; file: string } {
  const session = existingSession(store, sessionNameOf(store, dirname(resolvedIfBare(argument))));
  // The readable part of a name is left out of reports when it holds a secret.
  const wanted = withoutSlug(basename(argument));
  const file = session.allFiles().find((other) => withoutSlug(other) === wanted);
  if (file) return { session: session.name, file };
  const message = `Session ${quoted(session.name)} has no recording ${quoted(basename(argument))}. Check the file's name.`;
  throw new RespoolError("unknown_recording", printable(message));
}

const resolvedIfBare = (path: string): string => (basename(path) === path ? resolve(path) : path);

/** A name stands for its session and for those below it, and a file for one recording. No argument stands for all. */
export function select(store: Store, given: readonly string[]): Selection {
  const all = store.sessions();
  if (given.length === 0) return new Map(all.map(({ name }) => [name, "all"]));
  const selection: Selection = new Map();
  for (const argument of given) {
    if (!isCallName(basename(argument))) {
      for (const { name } of sessionsAt(store, all, argument)) selection.set(name, "all");
      continue;
    }
    const { session, file } = recordingAt(store, argument);
    const files = selection.get(session) ?? new Set<string>();
    if (files !== "all") selection.set(session, files.add(file));
  }
  return selection;
}
