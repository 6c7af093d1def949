import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { isAbsolute, join, relative, resolve } from "node:path";
import { messageOf, RespoolError } from "../core/errors.js";
import { damagedFile, parseRecording, type Recording, serializeRecording } from "./format.js";
import { type Manifest, parseManifest } from "./manifest.js";
import { MANIFEST_FILE, parseFileName, sessionFolder } from "./names.js";

const hasCode = (error: unknown, code: string): boolean => (error as NodeJS.ErrnoException).code === code;

/** Synchronous throughout: files are small, and a take is then checked and claimed in one step. */
export class SessionStore {
  readonly folder: string;

  constructor(
    root: string,
    readonly name: string,
    folder = sessionFolder(name),
  ) {
    this.folder = join(root, folder);
  }

  /** The path to show a person: relative when it is below the working directory. */
  shown(file = ""): string {
    const path = join(this.folder, file);
    const near = relative(process.cwd(), path);
    return near.startsWith("..") || isAbsolute(near) ? path : near || ".";
  }

  /** The recordings' file names, sorted. */
  files(): string[] {
    if (!fs.existsSync(this.folder)) return [];
    return fs.readdirSync(this.folder).filter(parseFileName).sort();
  }

  /** Changes when the file does. Without a file, when one is added to the folder or removed. */
  stamp(file = ""): string | undefined {
    try {
      const stats = fs.statSync(`${this.folder}/${file}`, { throwIfNoEntry: false });
      // The low bits of the microseconds, since printing a fraction costs as much as the call.
      return stats && `${stats.ino}:${stats.size}:${(stats.ctimeMs * 1000) | 0}`;
    } catch (error) {
      throw this.#unreadable(file, error);
    }
  }

  /** Throws when the file is damaged, which must never pass for a miss. */
  read(file: string): Recording | undefined {
    const bytes = this.#bytes(file);
    return bytes && parseRecording(bytes, this.shown(file));
  }

  /** For searches that one bad file should not end. */
  readIfSound(file: string): Recording | undefined {
    try {
      return this.read(file);
    } catch (error) {
      if (error instanceof RespoolError) return undefined;
      throw error;
    }
  }

  /** Writes under the first name that is free, and returns it. Never overwrites. */
  create(names: Iterable<string>, recording: Recording): string {
    return this.#publish(serializeRecording(recording), (temporary) => {
      for (const file of names) if (this.#link(temporary, file)) return file;
      throw new Error("the name is taken");
    });
  }

  replace(file: string, recording: Recording): void {
    this.#overwrite(file, serializeRecording(recording));
  }

  /** Returns false, and changes nothing, when the new name is taken. */
  move(from: string, to: string): boolean {
    return this.#writing(() => {
      const moved = this.#link(join(this.folder, from), to);
      if (moved) this.remove(from);
      return moved;
    });
  }

  remove(file: string): void {
    this.#writing(() => fs.rmSync(join(this.folder, file), { force: true }));
  }

  readManifest(): Manifest | undefined {
    const bytes = this.#bytes(MANIFEST_FILE);
    return bytes && parseManifest(bytes, this.shown(MANIFEST_FILE));
  }

  writeManifest(manifest: Manifest): void {
    this.#overwrite(MANIFEST_FILE, `${JSON.stringify(manifest, null, 2)}\n`);
  }

  #bytes(file: string): Buffer | undefined {
    try {
      return fs.readFileSync(`${this.folder}/${file}`);
    } catch (error) {
      if (hasCode(error, "ENOENT")) return undefined;
      throw this.#unreadable(file, error);
    }
  }

  #unreadable(file: string, error: unknown): RespoolError {
    return damagedFile(this.shown(file), messageOf(error), "Check the path and its permissions.");
  }

  #overwrite(file: string, text: string): void {
    this.#publish(text, (temporary) => fs.renameSync(temporary, join(this.folder, file)));
  }

  #link(source: string, file: string): boolean {
    try {
      fs.linkSync(source, join(this.folder, file));
      return true;
    } catch (error) {
      if (hasCode(error, "EEXIST")) return false;
      throw error;
    }
  }

  /** The text is whole before it has a name that anything reads. */
  #publish<T>(text: string, giveName: (temporary: string) => T): T {
    return this.#writing(() => {
      fs.mkdirSync(this.folder, { recursive: true });
      const temporary = join(this.folder, `.${randomUUID()}.tmp`);
      try {
        fs.writeFileSync(temporary, text);
        return giveName(temporary);
      } finally {
        fs.rmSync(temporary, { force: true });
      }
    });
  }

  #writing<T>(write: () => T): T {
    try {
      return write();
    } catch (error) {
      if (error instanceof RespoolError) throw error;
      throw new RespoolError(
        "write_failed",
        `Cannot write to ${this.shown()}: ${messageOf(error)}. Existing recordings are intact. ` +
          "Free some space or make the folder writable, or choose another with --dir.",
      );
    }
  }
}

export class Store {
  readonly root: string;

  constructor(dir: string) {
    this.root = resolve(dir);
  }

  session(name: string): SessionStore {
    return new SessionStore(this.root, name);
  }

  /** Every folder that holds a recording or a `session.json`, sorted by path. `renamed` looks into files of other names too. */
  sessions({ renamed = false } = {}): SessionStore[] {
    return fs.existsSync(this.root) ? [...this.#walk("", renamed)] : [];
  }

  *#walk(folder: string, renamed: boolean): Generator<SessionStore> {
    const entries = fs.readdirSync(join(this.root, folder), { withFileTypes: true });
    const isRenamed = ({ name }: fs.Dirent): unknown =>
      name.endsWith(".json") && new SessionStore(this.root, folder, folder).readIfSound(name);
    const holdsSession =
      entries.some(({ name }) => name === MANIFEST_FILE || parseFileName(name)) ||
      (renamed && entries.some(isRenamed));
    if (folder && holdsSession) yield new SessionStore(this.root, this.#nameOf(folder), folder);
    const below = entries.filter((entry) => entry.isDirectory() && !/^(\.|node_modules$)/.test(entry.name));
    for (const name of below.map((entry) => entry.name).sort())
      yield* this.#walk(folder ? `${folder}/${name}` : name, renamed);
  }

  /** A hashed folder name cannot be turned back, so its files say whose it is. */
  #nameOf(folder: string): string {
    if (sessionFolder(folder) === folder) return folder;
    const session = new SessionStore(this.root, folder, folder);
    for (const file of session.files()) {
      const name = session.readIfSound(file)?.session;
      if (name !== undefined && sessionFolder(name) === folder) return name;
    }
    return folder;
  }
}
