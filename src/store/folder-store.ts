import { hash, randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { messageOf, RespoolError } from "../core/errors.js";
import type { Recording } from "../core/recording.js";
import { removeFile, renameFile } from "../core/system/busy-files.js";
import { entriesOf, foldersIn, hasCode, writeWithFolders } from "./folders.js";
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
import { lockUpkeep } from "./lock.js";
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
import { finishInterrupted, Staging } from "./staging.js";
import type { Rewrite, SessionStore, Store } from "./store.js";
import { SessionTrash, Trash } from "./trash.js";
import { renameIfFree, writeFailure, writing } from "./writing.js";

const LOCK_PATIENCE_MS = 120_000;

/** A file that stands where the folder belongs holds no recordings either. The first write reports it. */
const isAbsent = (error: unknown): boolean => hasCode(error, "ENOENT") || hasCode(error, "ENOTDIR");

export class FolderSession implements SessionStore {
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

  shown(file = ""): string {
    const path = join(this.folder, file);
    const near = relative(process.cwd(), path);
    return near.startsWith("..") || isAbsolute(near) ? path : near.replaceAll(sep, "/") || ".";
  }

  files(): string[] {
    return this.#named(isFileName);
  }

  allFiles(): string[] {
    return this.#named(isCallName);
  }

  #named(isWanted: (file: string) => boolean): string[] {
    // The slash asks for a folder, so a file that stands in its place counts as none.
    if (!fs.existsSync(`${this.folder}/`)) return [];
    return fs.readdirSync(this.folder).filter(isWanted).sort();
  }

  filesUnderAnyName(): string[] {
    const files = entriesOf(this.folder).filter((entry) => !entry.isDirectory());
    return files
      .map(({ name }) => name)
      .filter(mayBeRecording)
      .sort();
  }

  stamp(file = ""): string | undefined {
    const stats = this.#stats(file);
    // The low bits of the microseconds, since printing a fraction costs as much as the call.
    return stats && `${stats.ino}:${stats.size}:${(stats.ctimeMs * 1000) | 0}`;
  }

  holds(stem: string): boolean {
    return fs.existsSync(`${this.folder}/${fileName(stem, 1)}`);
  }

  changedSince(time: number, file = ""): boolean {
    return Math.floor(this.#stats(file)?.ctimeMs ?? 0) > time;
  }

  hasNewerThan(file: string): boolean {
    const time = this.#stats(file)?.ctimeMs ?? 0;
    return this.files().some((recording) => (this.#stats(recording)?.ctimeMs ?? 0) > time);
  }

  read(file: string): Recording | undefined {
    const bytes = this.#bytes(file);
    return bytes && (isCapturedName(file) ? parseCaptured : parseRecording)(bytes, () => this.shown(file));
  }

  formatOf(file: string): number | undefined {
    return formatIn(this.#head(file));
  }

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

  readIfSound(file: string): Recording | undefined {
    return ifSound(() => this.read(file));
  }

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

  async append(file: string, recording: Recording, listed?: string): Promise<void> {
    const { writeInBackground } = await import("./background-writes.js");
    await writeInBackground({ folder: this.folder, file, text: serializeCaptured(recording, listed) }).catch(
      (error: unknown) => {
        throw writeFailure(this, error);
      },
    );
  }

  replace(file: string, recording: Recording): void {
    this.keepInTrash(file, false);
    this.amend(file, recording);
    writing(this, () => this.trash.retire([file]));
  }

  amend(file: string, recording: Recording): void {
    this.#overwrite(file, serializeRecording(recording));
  }

  move(from: string, to: string): boolean {
    return writing(
      this,
      () => this.stamp(from) !== undefined && renameIfFree(join(this.folder, from), join(this.folder, to)),
    );
  }

  remove(file: string, { mayReturn = true } = {}): void {
    this.keepInTrash(file, mayReturn);
    this.erase(file);
  }

  /** The one door to the trash. `session.json` and the transcript do not pass it, since they can be made again. */
  keepInTrash(file: string, mayReturn: boolean): void {
    const bytes = isFileName(file) && this.#bytes(file);
    if (bytes) writing(this, () => this.trash.put(file, bytes, mayReturn));
  }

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

  async locked<T>(work: () => T | Promise<T>): Promise<T> {
    const unlock = await lockUpkeep(this.folder, LOCK_PATIENCE_MS).catch((error: unknown) => {
      throw writeFailure(this, error);
    });
    if (!unlock) {
      throw new RespoolError(
        "locked",
        `Another rekey, prune or import is still at work in ${this.shown()}. Try again when it has ended.`,
      );
    }
    try {
      finishInterrupted(this);
      return await work();
    } finally {
      writing(this, unlock);
    }
  }

  digest(file: string): string | undefined {
    const bytes = this.#bytes(file);
    return bytes && hash("sha256", bytes);
  }

  beginRewrite(): Rewrite {
    return new Staging(this);
  }

  #stats(file: string): fs.Stats | undefined {
    try {
      return fs.statSync(`${this.folder}/${file}`, { throwIfNoEntry: false });
    } catch (error) {
      if (isAbsent(error)) return undefined;
      throw this.#unreadable(file, error);
    }
  }

  #bytes(file: string): Buffer | undefined {
    try {
      return fs.readFileSync(`${this.folder}/${file}`);
    } catch (error) {
      if (isAbsent(error)) return undefined;
      throw this.#unreadable(file, error);
    }
  }

  #unreadable(file: string, error: unknown): RespoolError {
    return damagedFile(this.shown(file), messageOf(error), "Check the path and its permissions.");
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

export class FolderStore implements Store {
  readonly root: string;
  readonly trash: Trash;

  constructor(dir: string) {
    this.root = resolve(dir);
    this.trash = new Trash(this.root);
  }

  session(name: string): SessionStore {
    return new FolderSession(this.root, sessionFolder(name), name);
  }

  sessions({ renamed = false } = {}): SessionStore[] {
    return Array.from(this.walk(renamed), ({ session }) => session);
  }

  *walk(renamed = false): Generator<{ session: SessionStore; files: string[] }> {
    for (const { place, names } of foldersIn(this.root)) {
      const files = names.filter(isFileName);
      const isRenamed = (name: string): boolean =>
        mayBeRecording(name) && new FolderSession(this.root, place, place).readIfSound(name) !== undefined;
      const isSession = files.length > 0 || names.includes(MANIFEST_FILE) || names.some(isCapturedName);
      if (isSession || (renamed && names.some(isRenamed)))
        yield { session: new FolderSession(this.root, place), files };
    }
  }

  removeEmptyFolders(isUnwanted: (place: string) => boolean): void {
    for (const { place, names } of [...foldersIn(this.root)])
      if (names.length === 0 && isUnwanted(place))
        this.removeIfEmpty(new FolderSession(this.root, place, place));
  }

  removeIfEmpty(session: Pick<SessionStore, "folder">): void {
    try {
      for (let folder = session.folder; folder !== this.root; folder = dirname(folder)) fs.rmdirSync(folder);
    } catch {
      // It is not empty.
    }
  }
}
