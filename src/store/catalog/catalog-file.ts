// What was worked out from a large session's files, kept between processes. Deleting it only costs time.
// The recordings have all that the catalog has, so no failure here is reported.
import { hash, scryptSync } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { deserialize, serialize } from "node:v8";
import { crc32 } from "node:zlib";
import { orNothing } from "../../core/errors.js";
import { cacheFolder } from "../../core/system/cache-folder.js";
import { withoutSlug } from "../names.js";
import type { SessionStore } from "../store.js";
import { hasSettled } from "./file-memo.js";

const LIFETIME_MS = 30 * 24 * 60 * 60 * 1000;
/** For all catalogs together. One of 100,000 recordings takes a tenth of it. */
const MOST_BYTES = 500e6;
const CHECKSUM_BYTES = 4;
const IGNORE_FILE = ".gitignore";

/** How one kind of fact is kept on disk. It is kept as numbers and hashes, since any text may turn out to be a secret. */
export interface Topic<Fact> {
  name: string;
  /** All that the facts depend on beside the files and respool's own code. */
  basis?(): string;
  /** Takes the text out of a fact. It gives nothing for a file that every process must read. */
  toDisk(fact: Fact): Fact | undefined;
  /** Gives nothing when the file must be read after all. */
  fromDisk(fact: Fact, file: string): Fact | undefined;
}

/** Changes with each installation of a file of code. */
export function installationOf(path: string): string {
  const { ino, ctimeMs } = fs.statSync(path);
  return `${ino}:${ctimeMs}`;
}

/** A catalog does not name its folder, so one whose folder is gone is known by its lack of use. */
function removeUnused(): void {
  const folder = cacheFolder("catalog");
  const paths = fs.readdirSync(folder).flatMap((name) => (name === IGNORE_FILE ? [] : join(folder, name)));
  const files = paths.map((path) => ({ path, stats: fs.statSync(path) }));
  let bytes = 0;
  for (const { path, stats } of files.sort((a, b) => b.stats.mtimeMs - a.stats.mtimeMs)) {
    if (bytes > MOST_BYTES || stats.mtimeMs < Date.now() - LIFETIME_MS) fs.rmSync(path, { force: true });
    bytes += stats.size;
  }
}

/** One session's facts of one topic, for the length of one pass over its files. */
export class CatalogFile<Fact> {
  readonly #path: string;
  /** The checksum starts from this. It is a slow hash, because the basis may hold secrets. */
  readonly #seal: number;
  readonly #loaded: Map<string, Fact>;
  readonly #toSave = new Map<string, Fact>();
  #hasNew = false;
  readonly #basisHolds: () => boolean;

  constructor(
    private readonly session: SessionStore,
    private readonly topic: Topic<Fact>,
    anyFile: string,
  ) {
    const name = `${hash("sha256", session.folder).slice(0, 32)}.${topic.name}`;
    const basis = installationOf(fileURLToPath(import.meta.url)) + (topic.basis?.() ?? "");
    this.#path = join(cacheFolder("catalog"), name);
    this.#seal = crc32(scryptSync(basis, name, 16));
    this.#loaded = orNothing(() => this.#load()) ?? new Map();
    // A secret that is learned from a file is not in the basis. It changes every stamp, so one file is enough to tell.
    const stampNow = () => orNothing(() => session.stamp(anyFile));
    const stampAtStart = stampNow();
    this.#basisHolds = () => stampNow() === stampAtStart;
  }

  /** The fact that an earlier process kept, or else a new one. */
  factOf(file: string, stamp: string, compute: () => Fact | undefined): Fact | undefined {
    // Omit the readable part of the name: it may hold a secret.
    const id = `${withoutSlug(file)} ${stamp}`;
    const loaded = this.#loaded.get(id);
    if (loaded) {
      this.#toSave.set(id, loaded);
      return this.topic.fromDisk(loaded, file) ?? compute();
    }
    const isSettled = hasSettled(this.session, file);
    const fact = compute();
    const withoutText = fact && isSettled && this.#basisHolds() && this.topic.toDisk(fact);
    if (withoutText) {
      this.#toSave.set(id, withoutText);
      this.#hasNew = true;
    }
    return fact;
  }

  close(): void {
    if (this.#hasNew || this.#toSave.size < this.#loaded.size) orNothing(() => this.#save());
    orNothing(removeUnused);
  }

  #load(): Map<string, Fact> | undefined {
    const bytes = fs.readFileSync(this.#path);
    const content = bytes.subarray(CHECKSUM_BYTES);
    if (bytes.readUInt32LE() !== crc32(content, this.#seal)) return undefined;
    orNothing(() => fs.utimesSync(this.#path, new Date(), new Date()));
    return deserialize(content);
  }

  /** It needs no temporary file, since a file that is half written fails its checksum. */
  #save(): void {
    const folder = dirname(this.#path);
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    // A home folder may be a repository, and CI may keep its cache in the checkout.
    fs.writeFileSync(join(folder, IGNORE_FILE), "*\n");
    const [content, checksum] = [serialize(this.#toSave), Buffer.alloc(CHECKSUM_BYTES)];
    checksum.writeUInt32LE(crc32(content, this.#seal));
    fs.writeFileSync(this.#path, checksum);
    fs.appendFileSync(this.#path, content);
  }
}
