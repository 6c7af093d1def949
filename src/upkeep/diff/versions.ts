// The two versions of each session, one at the ref and one in the working tree, and how either is read.

import { readFileSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { messageOf } from "../../core/errors.js";
import type { Secrets } from "../../redaction/secrets.js";
import { inSessionOrder, type StoredEntry } from "../../store/entries.js";
import { damagedFile, ifSound, parseRecording } from "../../store/format.js";
import { parseManifest } from "../../store/manifest.js";
import { isFileName, MANIFEST_FILE, sessionFolder } from "../../store/names.js";
import type { Store } from "../../store/store.js";
import { redactedEntries } from "../../transcript/open-redacted.js";
import type { CommittedFolder } from "./git.js";

/** A session's folder on one side. */
export interface Version {
  /** The folder, below that of all recordings. */
  place: string;
  /** The ref that it is from. The working tree has none. */
  ref?: string;
  /** Git's id for the content of each recording, and of `session.json`. A file that cannot be read has none. */
  ids: Map<string, string | undefined>;
  bytes(file: string): Buffer;
}

export interface Versions {
  /** The names of the sessions whose files are the same on both sides. They are not parsed. */
  untouched: string[];
  touched: { name?: string; before?: Version; after?: Version }[];
}

function committedVersions(
  folder: CommittedFolder,
  contentOf: (id?: string) => Buffer,
): Map<string, Version> {
  const versions = new Map<string, Version>();
  for (const [path, id] of folder.list()) {
    const [, place, file = ""] = /^(.*)\/(.*)$/s.exec(path) ?? [];
    // The store does not look into hidden folders either, of which the trash is one.
    if (!place || /(^|\/)(\.|node_modules(\/|$))/.test(place)) continue;
    if (!isFileName(file) && file !== MANIFEST_FILE) continue;
    const ids = versions.get(place)?.ids ?? new Map<string, string | undefined>();
    ids.set(file, id);
    versions.set(place, { place, ref: folder.ref, ids, bytes: (name) => contentOf(ids.get(name)) });
  }
  return versions;
}

function workingVersion(root: string, place: string, files: string[], folder: CommittedFolder): Version {
  const bytes = (file: string): Buffer => {
    try {
      return readFileSync(join(root, place, file));
    } catch (error) {
      throw damagedFile(`${place}/${file}`, messageOf(error), "Check the path and its permissions.");
    }
  };
  const ids = files.map((file) => {
    const content = ifSound(() => bytes(file));
    return [file, content && folder.idOf(content)] as const;
  });
  return { place, ids: new Map(ids), bytes };
}

const haveSameFiles = (a: Version, b: Version): boolean =>
  a.ids.size === b.ids.size && [...a.ids].every(([file, id]) => b.ids.get(file) === id);

/** Lists both sides, and fetches from git what the touched sessions held. */
export function findVersions(store: Store, folder: CommittedFolder): Versions {
  let contents = new Map<string | undefined, Buffer>();
  const committed = committedVersions(folder, (id) => contents.get(id) ?? Buffer.alloc(0));
  const versions: Versions = { untouched: [], touched: [] };
  for (const { session, files } of store.walk()) {
    const place = relative(store.root, session.folder).replaceAll(sep, "/");
    const all = session.stamp(MANIFEST_FILE) ? [...files, MANIFEST_FILE] : files;
    const [before, after] = [committed.get(place), workingVersion(store.root, place, all, folder)];
    committed.delete(place);
    if (!before || !haveSameFiles(before, after))
      versions.touched.push({ name: session.name, before, after });
    else if (files.length > 0) versions.untouched.push(session.name);
  }
  for (const before of committed.values()) versions.touched.push({ before });
  const needed = versions.touched.flatMap(({ before }) => [...(before?.ids.values() ?? [])]);
  contents = folder.read(new Set(needed.filter((id) => id !== undefined)));
  return versions;
}

/** The current recordings of a version, in order and without today's secrets. */
export interface Recorded {
  name: string;
  entries: StoredEntry[];
  /** The session that got a copy of them when their test was renamed. */
  movedTo?: string;
}

/** Throws when a file that counts is damaged. */
export function readVersion({ place, ref, ids, bytes }: Version, secrets: Secrets): Recorded {
  const shown = (file: string): string => `${place}/${file}${ref ? ` at ${ref}` : ""}`;
  const manifest = ids.has(MANIFEST_FILE)
    ? parseManifest(bytes(MANIFEST_FILE), shown(MANIFEST_FILE))
    : undefined;
  const leftOut = new Set([MANIFEST_FILE, ...(manifest?.obsolete ?? [])]);
  const stored = [...ids.keys()]
    .filter((file) => !leftOut.has(file))
    .map((file) => ({ file, recording: parseRecording(bytes(file), shown(file)) }));
  // A hashed folder name cannot be turned back, so its files say whose it is.
  const names = [manifest?.session, ...stored.map(({ recording }) => recording.session)];
  const entries = redactedEntries(stored, secrets);
  return {
    name: names.find((name) => name !== undefined && sessionFolder(name) === place) ?? place,
    movedTo: manifest?.test?.movedTo,
    entries: inSessionOrder(entries, manifest, ({ recording }) => recording.recordedAt),
  };
}
