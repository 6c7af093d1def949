import { join } from "node:path";
import { RespoolError } from "../core/errors.js";
import { printable } from "../core/printable.js";
import type { SessionStore, Store } from "./store.js";

const NAMES_SHOWN = 5;

const pairsOf = (text: string): Set<string> =>
  new Set(Array.from(text, (_, at) => ` ${text}`.slice(at, at + 2).toLowerCase()));

/** The names that share most pairs of letters with `wanted`. */
function nearest(wanted: string, names: string[]): string[] {
  const own = pairsOf(wanted.slice(0, 500));
  const scored = names.map((name) => {
    const pairs = [...pairsOf(name)];
    return { name, score: pairs.filter((pair) => own.has(pair)).length / (own.size + pairs.length) };
  });
  return scored.sort((a, b) => b.score - a.score).map(({ name }) => name);
}

/** The session of that name, or an error that lists the nearest names. */
export function existingSession(store: Store, name: string): SessionStore {
  const session = store.session(name);
  if (session.allFiles().length > 0 || session.readManifest()) return session;
  const all = store.sessions();
  // A hashed folder's name is what a person sees on disk, so it will do as well.
  const byFolder = all.find(({ folder }) => folder === join(store.root, name));
  if (byFolder) return byFolder;
  const names = nearest(
    name,
    all.map((other) => other.name),
  ).slice(0, NAMES_SHOWN);
  const remedy = names.length
    ? `The nearest names are ${names.map((near) => JSON.stringify(near)).join(", ")}. "npx respool ls" lists them all, given the same --dir and --config.`
    : "That folder holds no recordings. Record some, or name another folder.";
  const message = `There is no session ${JSON.stringify(name)} in ${store.root}. ${remedy}`;
  throw new RespoolError("unknown_session", printable(message), 404);
}
