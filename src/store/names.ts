import { hash, randomBytes } from "node:crypto";
import { slugify } from "../matching/slug.js";

export const DEFAULT_SESSION = "default";
export const MANIFEST_FILE = "session.json";
export const TRANSCRIPT_FILE = "transcript.md";
/** How it begins, which tells it from a file of the user's. */
export const TRANSCRIPT_MARK = "<!-- Written by respool";

/** `stem` is `<slug>.<key>`. The first take carries no number. */
export const fileName = (stem: string, take: number): string =>
  take === 1 ? `${stem}.json` : `${stem}.${take}.json`;

const FILE_NAME = /^([^./\\][^/\\]*\.([0-9a-f]{20})(?:-[0-9a-f]{8})?)(?:\.([1-9]\d*))?\.json$/;
const KEY_AND_EXTENSION = 26;

const SIBLING_TAG = /-[0-9a-f]{8}$/;

/** The stem of recordings that have the same key as `stem`, and other evidence. `tag` is hexadecimal. */
export const siblingStem = (stem: string, tag: string): string => `${stem}-${tag.slice(0, 8)}`;

/** The stem that a sibling stands beside. Any other stem is returned as it is. */
export const keyStemOf = (stem: string): string => stem.replace(SIBLING_TAG, "");

export const isSiblingName = (file: string): boolean => SIBLING_TAG.test(stemOf(file));

export const isFileName = (file: string): boolean => FILE_NAME.test(file);

const CAPTURED_NAME = /^\d{8}T\d{12}Z-[0-9a-f]{16}\.json$/;

/** The name of a captured call: the time to the microsecond, and 64 random bits. It has no key, so no lookup finds it. */
export function capturedName(time: number): string {
  const microseconds = String(Math.round(time * 1000) % 1000).padStart(3, "0");
  const digits = new Date(time).toISOString().replace(/[-:.Z]/g, "");
  return `${digits}${microseconds}Z-${randomBytes(8).toString("hex")}.json`;
}

export const isCapturedName = (file: string): boolean => CAPTURED_NAME.test(file);

/** Whether the name is that of a recording or of a captured call. */
export const isCallName = (file: string): boolean => isCapturedName(file) || isFileName(file);

/** Where the slug of a recording's name ends. A large session has many names, so it parses nothing. */
const slugEnd = (file: string): number => file.lastIndexOf(".", file.length - KEY_AND_EXTENSION);

/** `file` is a recording's name. */
export const stemOf = (file: string): string => file.slice(0, file.indexOf(".", slugEnd(file) + 1));

export function parseFileName(file: string): { stem: string; key: string; take: number } | undefined {
  const [, stem, key, take] = FILE_NAME.exec(file) ?? [];
  return stem && key ? { stem, key, take: Number(take ?? 1) } : undefined;
}

const MAX_FOLDER_LENGTH = 120;
const WINDOWS_DEVICE = /^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/;

const isPortable = (segment: string): boolean =>
  /^[a-z0-9_]([a-z0-9_.-]*[a-z0-9_-])?$/.test(segment) &&
  !WINDOWS_DEVICE.test(segment) &&
  !segment.endsWith(".json") &&
  segment !== "node_modules";

/**
 * The session's folder, relative and with `/`. A name that is safe on every file system is its own folder.
 * Any other is simplified and ends in `~` and a hash, which no safe name can contain.
 */
export function sessionFolder(session: string): string {
  const segments = session.split("/");
  if (session.length <= MAX_FOLDER_LENGTH && segments.every(isPortable)) return session;
  const readable = segments
    .map((segment) => (isPortable(segment) ? segment : slugify(segment, 60)))
    .filter(Boolean)
    .join("/")
    .slice(0, MAX_FOLDER_LENGTH - 13)
    .split("/")
    .map((segment) => (isPortable(segment) ? segment : `_${slugify(segment, 60)}`))
    .join("/");
  return `${readable}~${hash("sha256", JSON.stringify(session)).slice(0, 12)}`;
}

/** A fork stands beside its original. It belongs to no test, so it follows no rename and is never an orphan. */
export const forkName = (original: string, number: number): string => `${original}.fork-${number}`;

export const isForkName = (session: string): boolean => /\.fork-\d+$/.test(session);

export const mayBeRecording = (file: string): boolean =>
  /^[^.].*\.json$/.test(file) && file !== MANIFEST_FILE && !isCapturedName(file);

export const takeOf = (file: string): number => parseFileName(file)?.take ?? 1;

/** What no two files of a session share, whatever their slugs: the key, the take and the extension. */
export const withoutSlug = (file: string): string => (isFileName(file) ? file.slice(slugEnd(file)) : file);

/** The readable half of a stem, which comes from the question or the tool. */
export const slugOf = (stem: string): string => stem.slice(0, stem.lastIndexOf("."));

export const slugIn = (file: string): string => slugOf(parseFileName(file)?.stem ?? ".");
