// `.trash/<session>/<batch>/` holds what respool deleted, and the answers of runs that have not passed.
// A batch is what one run or command put there. A file directly in it may return to its session.
// One in its `replaced/` folder has lost its name to another recording, so only the user can bring it back.

import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { hasCode } from "../core/errors.js";
import type { Recording } from "../core/recording.js";
import { removeFile, renameFile } from "../core/system/busy-files.js";
import { entriesOf, foldersIn, removeWhileEmpty, statsOf, writeWithFolders } from "./folders.js";
import { ifSound, parseRecording, serializeRecording } from "./format.js";
import { isFileName, stemOf } from "./names.js";

const TRASH_FOLDER = ".trash";
const REPLACED = "replaced";
const NOTE = ".USED";
/** A session's folder has no capital letter, so it cannot be taken for a batch or a note. */
const BATCH = /^\d{8}T\d{9}Z-/;

export const MAX_TRASH_DAYS = 30;
export const MAX_TRASH_BYTES = 200 * 1024 * 1024;
const oldestKept = (): number => Date.now() - MAX_TRASH_DAYS * 86_400_000;

const newBatch = (): string =>
  `${new Date().toISOString().replace(/[-:.]/g, "")}-${randomBytes(3).toString("hex")}`;

function bytesAt(path: string): Buffer | undefined {
  try {
    return fs.readFileSync(path);
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    throw error;
  }
}

/** One file in the trash. Another process may remove it at any time. */
export class Trashed {
  constructor(readonly path: string) {}

  get file(): string {
    return basename(this.path);
  }

  get exists(): boolean {
    return fs.existsSync(this.path);
  }

  get mayReturn(): boolean {
    return basename(dirname(this.path)) !== REPLACED;
  }

  /** Gives nothing when the file is gone or damaged. */
  read(): Recording | undefined {
    const bytes = bytesAt(this.path);
    return bytes && ifSound(() => parseRecording(bytes, this.file));
  }

  /** Gives the file another name and content, and leaves its age alone. */
  rewrite(file: string, recording: Recording): void {
    const { atime, mtime } = fs.statSync(this.path);
    const path = join(dirname(this.path), file);
    if (file !== this.file && fs.existsSync(path)) return;
    fs.writeFileSync(path, serializeRecording(recording));
    fs.utimesSync(path, atime, mtime);
    if (file !== this.file) this.erase();
  }

  /** Keeps the file from returning, and gives it in its new place. */
  retire(): Trashed {
    if (!this.mayReturn || !this.exists) return this;
    const path = join(dirname(this.path), REPLACED, this.file);
    try {
      fs.mkdirSync(dirname(path), { recursive: true });
      renameFile(this.path, path);
    } catch (error) {
      if (this.exists) throw error;
    }
    return new Trashed(path);
  }

  /** Erases the file once `write` has put its recording into the session. */
  moveOut(write: () => void): void {
    const retired = this.retire();
    write();
    retired.erase();
  }

  /** Deletes the file for good, and the folders that this empties, since their names may hold a secret too. */
  erase(): void {
    removeFile(this.path);
    removeWhileEmpty(dirname(this.path), (folder) => basename(folder) === TRASH_FOLDER);
  }
}

/** One session's part of the trash. */
export class SessionTrash {
  readonly #root: string;
  readonly #folder: string;
  #batch: string | undefined;

  /** `root` is the recordings folder, and `place` the session's folder below it. */
  constructor(root: string, place: string) {
    this.#root = join(root, TRASH_FOLDER);
    this.#folder = join(this.#root, place);
  }

  get isEmpty(): boolean {
    return !fs.existsSync(this.#folder);
  }

  put(file: string, content: string | Uint8Array, mayReturn: boolean): Trashed {
    const pathIn = (batch: string): string => join(this.#folder, batch, mayReturn ? "" : REPLACED, file);
    if (!this.#batch || fs.existsSync(pathIn(this.#batch))) this.#batch = newBatch();
    this.#write(pathIn(this.#batch), content);
    return new Trashed(pathIn(this.#batch));
  }

  /** The newest file of that name that may return. */
  find(file: string): Trashed | undefined {
    return this.#batches()
      .map((batch) => new Trashed(join(batch, file)))
      .findLast(({ path }) => (statsOf(path)?.mtimeMs ?? 0) > oldestKept());
  }

  /** The stems of the files that have the key of `stem`, and other evidence. */
  siblingsOf(stem: string): string[] {
    const names = this.#batches().flatMap((batch) => entriesOf(batch).map(({ name }) => name));
    return [...new Set(names.filter((name) => name.startsWith(`${stem}-`) && isFileName(name)).map(stemOf))];
  }

  /** The session has these files, so no other version may return when the user deletes one to record it again. */
  retire(files: readonly string[]): void {
    for (const batch of this.#batches()) for (const file of files) new Trashed(join(batch, file)).retire();
  }

  /** The oldest batch comes first. */
  all(): Trashed[] {
    return this.#batches().flatMap((batch) =>
      [join(batch, REPLACED), batch].flatMap((folder) =>
        entriesOf(folder).flatMap(({ name }) => (isFileName(name) ? new Trashed(join(folder, name)) : [])),
      ),
    );
  }

  /** For each origin, the files that it used in runs which could not say so in `session.json`. Names lack their slugs. */
  readNotes(): Map<string, string[]> {
    const notes = this.isEmpty ? [] : entriesOf(this.#folder).filter(({ name }) => name.endsWith(NOTE));
    return new Map(
      notes.map(({ name }) => [
        basename(name, NOTE),
        bytesAt(join(this.#folder, name))?.toString().split("\n") ?? [],
      ]),
    );
  }

  writeNote(origin: string, names: readonly string[]): void {
    const path = join(this.#folder, origin + NOTE);
    if (names.length > 0) this.#write(path, names.join("\n"));
    else new Trashed(path).erase();
  }

  #batches(): string[] {
    if (this.isEmpty) return [];
    return entriesOf(this.#folder)
      .flatMap(({ name }) => (BATCH.test(name) ? join(this.#folder, name) : []))
      .sort();
  }

  #write(path: string, content: string | Uint8Array): void {
    const ignore = join(this.#root, ".gitignore");
    if (!fs.existsSync(ignore)) writeWithFolders(ignore, "*\n");
    writeWithFolders(path, content);
  }
}

const SWEEP_INTERVAL_MS = 60_000;

/** The trash of all sessions. */
export class Trash {
  readonly #folder: string;
  #sweptAt = 0;

  constructor(root: string) {
    this.#folder = join(root, TRASH_FOLDER);
  }

  all(): Trashed[] {
    return [...foldersIn(this.#folder)].flatMap(({ place, names }) =>
      names.filter(isFileName).map((name) => new Trashed(join(this.#folder, place, name))),
    );
  }

  /** Erases what is too old, and then the oldest of what is too much. A suite asks after each test, so most calls do nothing. */
  sweep(): void {
    if (Date.now() - this.#sweptAt < SWEEP_INTERVAL_MS) return;
    this.#sweptAt = Date.now();
    const files = this.all().map((trashed) => {
      const { size = 0, mtimeMs = 0 } = statsOf(trashed.path) ?? {};
      return { trashed, size, mtimeMs };
    });
    let bytes = 0;
    for (const { trashed, size, mtimeMs } of files.sort((a, b) => b.mtimeMs - a.mtimeMs)) {
      bytes += size;
      if (bytes > MAX_TRASH_BYTES || mtimeMs < oldestKept()) trashed.erase();
    }
  }
}
