import { hash, randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import { hasCode, messageOf } from "../core/errors.js";
import type { Recording } from "../core/recording.js";
import { removeFile, renameFile } from "../core/system/busy-files.js";
import { entriesOf, foldersIn, removeWhileEmpty, statsOf, writeWithFolders } from "./folders.js";
import {
  damagedFile,
  formatIn,
  HEAD_BYTES,
  ifSound,
  listedIn,
  parseCaptured,
  parseRecording,
  serializeCaptured,
  serializeRecording,
} from "./format.js";
import { type Manifest, parseManifest, serializeManifest } from "./manifest.js";
import {
  fileName,
  isCallName,
  isCapturedName,
  isFileName,
  MANIFEST_FILE,
  mayBeRecording,
  sessionFolder,
  TRANSCRIPT_FILE,
} from "./names.js";
import { SessionTrash, Trash } from "./trash.js";
import { renameIfFree, writeFailure, writing } from "./writing.js";

/** A smaller session is read in about a second, and its catalog is not kept on disk. */
export const LARGE_SESSION = 2000;

/** One session's recordings. A file's name is a handle: `names.ts` makes and reads them. */
export class SessionStore {
  /** Tells sessions apart, whatever they are called. */
  readonly folder: string;
  readonly name: string;
  readonly trash: SessionTrash;

  /** `place` is the folder, relative to `root` and with `/`. */
  constructor(root: string, place: string, name?: string) {
    this.folder = join(root, place);
    this.trash = new SessionTrash(root, place);
    this.name = name ?? this.#nameAt(place);
  }

  /** A hashed folder name cannot be turned back, so its files say whose it is. */
  #nameAt(place: string): string {
    const fits = (name: string | undefined): name is string =>
      name !== undefined && sessionFolder(name) === place;
    if (sessionFolder(place) === place) return place;
    const listed = ifSound(() => this.readManifest())?.session;
    if (fits(listed)) return listed;
    for (const file of this.allFiles()) {
      const name = this.readIfSound(file)?.session;
      if (fits(name)) return name;
    }
    return place;
  }

  /** The path to show a person: relative when it is below the working directory. `withSafeNames` hides secrets in it. */
  shown(file = ""): string {
    const path = join(this.folder, file);
    const near = relative(process.cwd(), path);
    return near.startsWith("..") || isAbsolute(near) ? path : near.replaceAll(sep, "/") || ".";
  }

  /** The recordings' names, sorted. */
  files(): string[] {
    return this.#named(isFileName);
  }

  /** The recordings and the captured calls, which are there to be read and never replay. */
  allFiles(): string[] {
    return this.#named(isCallName);
  }

  #named(isWanted: (file: string) => boolean): string[] {
    // The slash asks for a folder, so a file that stands in its place counts as none.
    if (!fs.existsSync(`${this.folder}/`)) return [];
    return fs.readdirSync(this.folder).filter(isWanted).sort();
  }

  /** Those, and files that may be recordings under a name that no lookup finds. */
  filesUnderAnyName(): string[] {
    const files = entriesOf(this.folder).filter((entry) => !entry.isDirectory());
    return files
      .map(({ name }) => name)
      .filter(mayBeRecording)
      .sort();
  }

  /** Changes when the file does. Without a file, when one is added to the session or removed. */
  stamp(file = ""): string | undefined {
    const stats = this.#ifPresent(file, statsOf);
    // The low bits of the microseconds, since printing a fraction costs as much as the call.
    return stats && `${stats.ino}:${stats.size}:${(stats.ctimeMs * 1000) | 0}`;
  }

  /** Whether there is a first take of the key. */
  holds(stem: string): boolean {
    return fs.existsSync(`${this.folder}/${fileName(stem, 1)}`);
  }

  /** Whether the file, or else the list of files, was written after that time. */
  changedSince(time: number, file = ""): boolean {
    return Math.floor(this.#ifPresent(file, statsOf)?.ctimeMs ?? 0) > time;
  }

  /** Whether a recording may have been written after that file was. */
  hasNewerThan(file: string): boolean {
    const time = this.#ifPresent(file, statsOf)?.ctimeMs ?? 0;
    return this.files().some((recording) => (this.#ifPresent(recording, statsOf)?.ctimeMs ?? 0) > time);
  }

  /** Throws when the file is damaged, which must never pass for a miss. */
  read(file: string): Recording | undefined {
    const bytes = this.#bytes(file);
    return bytes && (isCapturedName(file) ? parseCaptured : parseRecording)(bytes, () => this.shown(file));
  }

  /** The number of a file's format, from its first bytes alone. Nothing when they do not tell. */
  formatOf(file: string): number | undefined {
    return formatIn(this.#head(file));
  }

  /** The `listed` of a captured call, from its first bytes alone. */
  listedOf(file: string): string | undefined {
    return listedIn(this.#head(file));
  }

  #head(file: string): Buffer {
    const head = Buffer.alloc(HEAD_BYTES);
    try {
      const descriptor = fs.openSync(`${this.folder}/${file}`, "r");
      try {
        fs.readSync(descriptor, head);
      } finally {
        fs.closeSync(descriptor);
      }
    } catch {
      // Whoever reads the file reports what is wrong with it.
    }
    return head;
  }

  /** For searches that one bad file should not end. */
  readIfSound(file: string): Recording | undefined {
    return ifSound(() => this.read(file));
  }

  /** Writes under the first name that is free, and returns it. Never overwrites. */
  create(names: Iterable<string>, recording: Recording): string {
    return this.#publish(serializeRecording(recording), (temporary) => {
      for (const file of names) {
        if (!renameIfFree(temporary, join(this.folder, file))) continue;
        this.trash.retire([file]);
        return file;
      }
      throw new Error("the name is taken");
    });
  }

  /** Runs `work`, which adds files with `create`, and returns how many it added. If it throws, they are erased again. */
  createAllOrNone(work: (create: (names: Iterable<string>, recording: Recording) => void) => void): number {
    const created: string[] = [];
    try {
      work((names, recording) => created.push(this.create(names, recording)));
    } catch (error) {
      for (const file of created) this.erase(file);
      throw error;
    }
    return created.length;
  }

  /** Writes a captured call under a `capturedName`, and holds up nothing else meanwhile. */
  async append(file: string, recording: Recording, listed?: string): Promise<void> {
    const { writeInBackground } = await import("./background-writes.js");
    await writeInBackground({ folder: this.folder, file, text: serializeCaptured(recording, listed) }).catch(
      (error: unknown) => {
        throw writeFailure(this, error);
      },
    );
  }

  /** What had the name goes to the trash. */
  replace(file: string, recording: Recording): void {
    this.keepInTrash(file, false);
    this.amend(file, recording);
    writing(this, () => this.trash.retire([file]));
  }

  /** Writes a fuller result of the call that the file holds already, so there is nothing to keep. */
  amend(file: string, recording: Recording): void {
    this.#overwrite(file, serializeRecording(recording));
  }

  /** Returns false, and changes nothing, when the new name is taken or the file is gone. */
  move(from: string, to: string): boolean {
    return writing(
      this,
      () => this.stamp(from) !== undefined && renameIfFree(join(this.folder, from), join(this.folder, to)),
    );
  }

  /** A recording goes to the trash. Unless `mayReturn` is false, `auto` gets it back from there. */
  remove(file: string, { mayReturn = true } = {}): void {
    this.keepInTrash(file, mayReturn);
    this.erase(file);
  }

  /** The one door to the trash. `session.json` and the transcript do not pass it, since they can be made again. */
  keepInTrash(file: string, mayReturn: boolean): void {
    const bytes = isFileName(file) && this.#bytes(file);
    if (bytes) writing(this, () => this.trash.put(file, bytes, mayReturn));
  }

  /** Deletes for good. It is for what holds a secret, and for undoing a write. */
  erase(file: string): void {
    writing(this, () => removeFile(join(this.folder, file)));
  }

  readManifest(): Manifest | undefined {
    const bytes = this.#bytes(MANIFEST_FILE);
    return bytes && parseManifest(bytes, this.shown(MANIFEST_FILE));
  }

  writeManifest(manifest: Manifest): void {
    this.#overwrite(MANIFEST_FILE, serializeManifest(manifest));
  }

  readTranscript(): string | undefined {
    const bytes = this.#bytes(TRANSCRIPT_FILE);
    return bytes && new TextDecoder().decode(bytes);
  }

  writeTranscript(text: string): void {
    // It can always be made again, so it is not worth a temporary file that a killed process would leave.
    this.remove(TRANSCRIPT_FILE);
    writing(this, () => writeWithFolders(join(this.folder, TRANSCRIPT_FILE), text));
  }

  /** Of the file's bytes. Unlike a stamp, it outlasts a copy of the folder. */
  digest(file: string): string | undefined {
    const bytes = this.#bytes(file);
    return bytes && hash("sha256", bytes);
  }

  #bytes(file: string): Buffer | undefined {
    return this.#ifPresent<Buffer>(file, fs.readFileSync);
  }

  #ifPresent<T>(file: string, read: (path: string) => T): T | undefined {
    try {
      return read(`${this.folder}/${file}`);
    } catch (error) {
      // A file that stands where the folder belongs holds no recordings either. The first write reports it.
      if (hasCode(error, "ENOENT", "ENOTDIR")) return undefined;
      throw damagedFile(this.shown(file), messageOf(error), "Check the path and its permissions.");
    }
  }

  #overwrite(file: string, text: string): void {
    this.#publish(text, (temporary) => renameFile(temporary, join(this.folder, file)));
  }

  /** The text is whole before it has a name that anything reads. */
  #publish<T>(text: string, giveName: (temporary: string) => T): T {
    return writing(this, () => {
      const temporary = join(this.folder, `.${randomUUID()}.tmp`);
      try {
        writeWithFolders(temporary, text);
        return giveName(temporary);
      } finally {
        removeFile(temporary);
      }
    });
  }
}

/** A folder of recordings. It is synchronous: files are small, and a take is then checked and claimed in one step. */
export class Store {
  readonly root: string;
  readonly trash: Trash;

  constructor(dir: string) {
    this.root = resolve(dir);
    this.trash = new Trash(this.root);
  }

  session(name: string): SessionStore {
    return new SessionStore(this.root, sessionFolder(name), name);
  }

  /** Those that hold a recording, a captured call or a manifest, sorted by folder. `renamed` looks into files of other names too. */
  sessions({ renamed = false } = {}): SessionStore[] {
    return Array.from(this.walk(renamed), ({ session }) => session);
  }

  /** The same sessions one at a time, each with its recordings' names. */
  *walk(renamed = false): Generator<{ session: SessionStore; files: string[] }> {
    for (const { place, names } of foldersIn(this.root)) {
      const files = names.filter(isFileName);
      const isRenamed = (name: string): boolean =>
        mayBeRecording(name) && new SessionStore(this.root, place, place).readIfSound(name) !== undefined;
      const isSession = files.length > 0 || names.includes(MANIFEST_FILE) || names.some(isCapturedName);
      if (isSession || (renamed && names.some(isRenamed)))
        yield { session: new SessionStore(this.root, place), files };
    }
  }

  /** Removes the empty folders that `isUnwanted` picks by their path below the root. */
  removeEmptyFolders(isUnwanted: (place: string) => boolean): void {
    for (const { place, names } of [...foldersIn(this.root)])
      if (names.length === 0 && isUnwanted(place))
        this.removeIfEmpty(new SessionStore(this.root, place, place));
  }

  /** Removes the session's folder and those above it, up to the first that still holds something. */
  removeIfEmpty(session: Pick<SessionStore, "folder">): void {
    removeWhileEmpty(session.folder, (folder) => folder === this.root);
  }
}
