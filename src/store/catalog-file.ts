// What was worked out from a large session's files, kept between processes. Deleting it only costs time.
import { hash, randomUUID, scryptSync } from "node:crypto";
import * as fs from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { fileURLToPath } from "node:url";
import { deserialize, serialize } from "node:v8";
import { crc32 } from "node:zlib";
import { pauseIfBusy } from "../core/system/pause.js";
import { withProgress } from "../core/system/progress.js";
import { withoutSlug } from "./names.js";
import { LARGE_SESSION, type SessionStore } from "./store.js";

/** Some file systems keep times this coarse, so a newer file may change again under the same stamp. */
const COARSEST_TIME_MS = 2000;
const LIFETIME_MS = 30 * 24 * 60 * 60 * 1000;
/** For all catalogs together. One of 100,000 recordings takes a tenth of it. */
const MOST_BYTES = 500e6;
const CHECKSUM_BYTES = 4;
const IGNORE_FILE = ".gitignore";

/** One kind of fact about a file. It holds numbers and hashes but no text, since any text may turn out to be a secret. */
export interface Topic<T> {
  name: string;
  /** All that the facts depend on beside the files and respool's own code. */
  basis?: string;
  /** Nothing for a file that must be read every time. */
  workOut(file: string): T | undefined;
  /** Gets each fact, kept or new. Only a kept one comes with its file's stamp. */
  use(file: string, fact: T, stamp?: string): void;
}

function cacheFolder(): string {
  const named = [process.env.XDG_CACHE_HOME, process.env.LOCALAPPDATA].find(
    (path) => path && isAbsolute(path),
  );
  return join(named ?? join(homedir(), ".cache"), "respool", "catalog");
}

/** Changes with each installation of a file of code. */
export function installationOf(path: string): string {
  const { ino, ctimeMs } = fs.statSync(path);
  return `${ino}:${ctimeMs}`;
}

function orNothing<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    // The recordings have all that the catalog has.
    return undefined;
  }
}

interface Place {
  name: string;
  /** A slow hash, because the basis may hold secrets. */
  seal: string;
}

function placeOf(session: SessionStore, { name: topic, basis = "" }: Topic<unknown>): Place {
  const name = `${hash("sha256", session.folder).slice(0, 32)}.${topic}`;
  const code = installationOf(fileURLToPath(import.meta.url));
  return { name, seal: scryptSync(code + basis, name, 16).toString("hex") };
}

function load<T>({ name, seal }: Place): Map<string, T> | undefined {
  const path = join(cacheFolder(), name);
  const bytes = fs.readFileSync(path);
  const content = bytes.subarray(CHECKSUM_BYTES);
  if (bytes.readUInt32LE() !== crc32(content, crc32(seal))) return undefined;
  orNothing(() => fs.utimesSync(path, new Date(), new Date()));
  return deserialize(content);
}

function save({ name, seal }: Place, facts: Map<string, unknown>): void {
  const folder = cacheFolder();
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  // A home folder may be a repository, and CI may keep its cache in the checkout.
  fs.writeFileSync(join(folder, IGNORE_FILE), "*\n");
  const [content, checksum] = [serialize(facts), Buffer.alloc(CHECKSUM_BYTES)];
  checksum.writeUInt32LE(crc32(content, crc32(seal)));
  const temporary = join(folder, `${randomUUID()}.tmp`);
  try {
    fs.writeFileSync(temporary, checksum);
    fs.appendFileSync(temporary, content);
    fs.renameSync(temporary, join(folder, name));
  } finally {
    fs.rmSync(temporary, { force: true });
  }
}

/** A catalog does not name its folder, so one whose folder is gone is known by its lack of use. */
function removeUnused(): void {
  const folder = cacheFolder();
  const paths = fs.readdirSync(folder).flatMap((name) => (name === IGNORE_FILE ? [] : join(folder, name)));
  const files = paths.map((path) => ({ path, stats: fs.statSync(path) }));
  let bytes = 0;
  for (const { path, stats } of files.sort((a, b) => b.stats.mtimeMs - a.stats.mtimeMs)) {
    if (bytes > MOST_BYTES || stats.mtimeMs < Date.now() - LIFETIME_MS) fs.rmSync(path, { force: true });
    bytes += stats.size;
  }
}

/** Goes through a fact for each of the files. In a large session, a file that has not changed is not read for it again. */
export async function eachFact<T>(session: SessionStore, files: string[], topic: Topic<T>): Promise<void> {
  const place = files.length >= LARGE_SESSION ? orNothing(() => placeOf(session, topic)) : undefined;
  const kept = place && orNothing(() => load<T>(place));
  const facts = new Map<string, T>();
  const settledBy = Date.now() - COARSEST_TIME_MS;
  let hasNew = false;
  for (const file of withProgress("Cataloguing recordings", files)) {
    await pauseIfBusy();
    const stamp = place && orNothing(() => session.stamp(file));
    // A slug is text.
    const id = stamp ? `${withoutSlug(file)} ${stamp}` : "";
    const known = kept?.get(id);
    const fact = known ?? topic.workOut(file);
    if (fact === undefined) continue;
    topic.use(file, fact, known === undefined ? undefined : stamp);
    if (known === undefined) {
      if (!id || orNothing(() => session.changedSince(settledBy, file)) !== false) continue;
      hasNew = true;
    }
    facts.set(id, fact);
  }
  if (!place) return;
  if (hasNew || facts.size < (kept?.size ?? 0)) orNothing(() => save(place, facts));
  orNothing(removeUnused);
}
