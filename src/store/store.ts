import type { Recording } from "../core/recording.js";
import type { Manifest } from "./manifest.js";
import type { SessionTrash, Trash } from "./trash.js";

/** A smaller session is read in about a second, and its catalog is not kept on disk. */
export const LARGE_SESSION = 2000;

/** One session's recordings. A file's name is a handle: `names.ts` makes and reads them. */
export interface SessionStore {
  readonly name: string;
  /** Tells sessions apart, whatever they are called. */
  readonly folder: string;
  readonly trash: SessionTrash;
  /** The path to show a person: relative when it is below the working directory. `withSafeNames` hides secrets in it. */
  shown(file?: string): string;
  /** The recordings' names, sorted. */
  files(): string[];
  /** Those, and files that may be recordings under a name that no lookup finds. */
  filesUnderAnyName(): string[];
  /** The recordings and the captured calls, which are there to be read and never replay. */
  allFiles(): string[];
  /** Changes when the file does. Without a file, when one is added to the session or removed. */
  stamp(file?: string): string | undefined;
  /** Whether there is a first take of the key. */
  holds(stem: string): boolean;
  /** Whether the file, or else the list of files, was written after that time. */
  changedSince(time: number, file?: string): boolean;
  /** Whether a recording may have been written after that file was. */
  hasNewerThan(file: string): boolean;
  /** Throws when the file is damaged, which must never pass for a miss. */
  read(file: string): Recording | undefined;
  /** The number of a file's format, from its first bytes alone. Nothing when they do not tell. */
  formatOf(file: string): number | undefined;
  /** For searches that one bad file should not end. */
  readIfSound(file: string): Recording | undefined;
  /** Writes under the first name that is free, and returns it. Never overwrites. */
  create(names: Iterable<string>, recording: Recording): string;
  /** Writes a captured call under a `capturedName`, and holds up nothing else meanwhile. */
  append(file: string, recording: Recording, listed?: string): Promise<void>;
  /** The `listed` of a captured call, from its first bytes alone. */
  listedOf(file: string): string | undefined;
  /** What had the name goes to the trash. */
  replace(file: string, recording: Recording): void;
  /** Writes a fuller result of the call that the file holds already, so there is nothing to keep. */
  amend(file: string, recording: Recording): void;
  /** Returns false, and changes nothing, when the new name is taken or the file is gone. */
  move(from: string, to: string): boolean;
  /** A recording goes to the trash. Unless `mayReturn` is false, `auto` gets it back from there. */
  remove(file: string, options?: { mayReturn?: boolean }): void;
  /** Deletes for good. It is for what holds a secret, and for undoing a write. */
  erase(file: string): void;
  readManifest(): Manifest | undefined;
  writeManifest(manifest: Manifest): void;
  readTranscript(): string | undefined;
  writeTranscript(text: string): void;
  /**
   * Runs `work` while no other upkeep does, after completing a rewrite that was cut short. Recording takes no lock,
   * so `work` must check that a file is as it saw it before deleting it.
   */
  locked<T>(work: () => T | Promise<T>): Promise<T>;
  /** Of the file's bytes. Unlike a stamp, it outlasts a copy of the folder. */
  digest(file: string): string | undefined;
  /** Starts a change to many files. Call it inside `locked`. */
  beginRewrite(): Rewrite;
}

/** A change to a session that takes effect as a whole or not at all. */
export interface Rewrite {
  /** Reads a file. Only one that was read, and that has not changed since, is replaced or removed. */
  read(file: string): Recording | undefined;
  readManifest(): Manifest | undefined;
  write(file: string, recording: Recording): void;
  /** The file's old version holds a secret, so it does not go to the trash. */
  keepNoCopy(file: string): void;
  /** `moves` gives old and new names. A file that was not written anew keeps its bytes. Throws `changed_meanwhile` when one has changed. */
  commit(moves: readonly (readonly [string, string])[], remove: string[], manifest?: Manifest): void;
  /** Forgets whatever was not committed. */
  discard(): void;
}

/** A folder of recordings. It is synchronous: files are small, and a take is then checked and claimed in one step. */
export interface Store {
  readonly root: string;
  readonly trash: Trash;
  session(name: string): SessionStore;
  /** Those that hold a recording, a captured call or a manifest, sorted by folder. `renamed` looks into files of other names too. */
  sessions(options?: { renamed?: boolean }): SessionStore[];
  /** The same sessions one at a time, each with its recordings' names. */
  walk(): Iterable<{ session: SessionStore; files: string[] }>;
  /** Removes the session's folder and those above it, up to the first that still holds something. */
  removeIfEmpty(session: Pick<SessionStore, "folder">): void;
  /** Removes the empty folders that `isUnwanted` picks by their path below the root. */
  removeEmptyFolders(isUnwanted: (place: string) => boolean): void;
}
