// The variables of the `paths` preset.
import type { LRUCache } from "lru-cache";
import { recentMap } from "../core/collections.js";
import type { Folders } from "./rules.js";
import { anyOf, type Finder, pathFinder, patternFinder } from "./search.js";
import { type Bindings, PATH_PREFIX, temporaryEntries } from "./variables.js";

/** A file system's root is in every path, so it is no value. */
export const isPath = (text: string): boolean => /^(?:\/|[A-Za-z]:[/\\])[^/\\]/.test(text);

/** Texts name it whatever the machine's own temporary folder is, so it is no value either. */
export const SHARED_TEMP = "/tmp";

const MAX_REMEMBERED = 200;

/** The paths that a run's requests have announced. A chained turn does not repeat them. */
export class AnnouncedPaths {
  /** Made with the first path, since most runs announce none. */
  #kinds: LRUCache<string, string> | undefined;

  add(kind: string, path: string): void {
    if (!isPath(path)) return;
    this.#kinds ??= recentMap(MAX_REMEMBERED);
    this.#kinds.set(path, kind);
  }

  addAll(other: AnnouncedPaths | undefined): this {
    for (const [kind, path] of other?.all ?? []) this.add(kind, path);
    return this;
  }

  copy(): AnnouncedPaths {
    return new AnnouncedPaths().addAll(this);
  }

  /** Oldest first. */
  get all(): [kind: string, path: string][] {
    return [...(this.#kinds ?? [])].reverse().map(([path, kind]) => [kind, path]);
  }
}

/** `/tmp/report.txt` was named by somebody, and `/tmp/tmp.x7Kq2pZa01` was not. */
const NAMED_FILE = /\.\w{1,5}$/;

export interface PathSources {
  machine?: Folders;
  announced: AnnouncedPaths;
  /** The variables of a stored request. */
  recorded?: Bindings;
  /** Each is taken for a folder only where a dot folder follows it, as in `/root/.npm`. */
  ownWords: string[];
}

export function pathsFinder({ machine, announced, recorded = {}, ownWords }: PathSources): Finder {
  const own = Object.entries({
    checkout: machine?.checkout ?? [],
    home: machine?.home ?? [],

    temp_root: machine?.temp.filter((path) => path !== SHARED_TEMP) ?? [],
  }).flatMap(([kind, paths]) => paths.map((path) => [kind, path] as const));
  const known = [
    ...Object.entries(recorded)
      .filter(([name]) => name.startsWith(PATH_PREFIX))
      .map(([name, paths]) => pathFinder(name, paths)),
    ...[...announced.all, ...own]
      .filter(([, path]) => isPath(path))
      .map(([kind, path]) => pathFinder(PATH_PREFIX + kind, [path])),
  ];
  const findKnown = anyOf(known);
  const findTemporary = patternFinder(`${PATH_PREFIX}temp`, temporaryEntries(machine?.temp ?? []));
  return (text) => [
    ...findKnown(text).filter(({ value, end }) => !ownWords.includes(value) || text.startsWith("/.", end)),
    ...findTemporary(text).filter(({ value }) => !NAMED_FILE.test(value)),
  ];
}
