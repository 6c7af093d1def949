import type { Recording } from "./format.js";
import { parseFileName } from "./names.js";
import type { SessionStore } from "./store.js";

export type Outcome = "replayed" | "recorded" | "derived" | "passed" | "miss";

/** One exchange of a session on disk, or of a run's capture. */
export interface Entry {
  recording: Recording;
  /** The file's name in its session. Absent for traffic that was captured but not stored. */
  file?: string;
  /** How a run served it. Absent for an entry read from disk. */
  outcome?: Outcome;
  /** The `x-respool-tag` header, which tells apart the callers that share a run. */
  tag?: string;
}

/** Marks a judge's calls, which are recorded but are no part of what the app did. */
export const JUDGE_TAG = "judge";

export const isJudges = ({ tag, recording }: Entry): boolean =>
  tag === JUDGE_TAG || (recording.kind === "http" && recording.judge === true);

export type StoredEntry = Entry & { file: string };

const takeOf = (entry: StoredEntry): number => parseFileName(entry.file)?.take ?? 1;

export const byTime = (a: StoredEntry, b: StoredEntry): number =>
  Date.parse(a.recording.recordedAt) - Date.parse(b.recording.recordedAt) || takeOf(a) - takeOf(b);

/** A session's recordings: those that `session.json` lists, in its order, then newer ones by time. */
export function readEntries(session: SessionStore): { current: StoredEntry[]; obsolete: string[] } {
  const manifest = session.readManifest();
  const position = new Map(manifest?.used.map((file, index) => [file, index]));
  const marked = new Set(manifest?.obsolete);
  const files = session.files();
  const current = files.flatMap((file) => {
    const recording = marked.has(file) ? undefined : session.read(file);
    return recording ? [{ file, recording }] : [];
  });
  const rank = ({ file }: StoredEntry): number => position.get(file) ?? position.size;
  current.sort((a, b) => rank(a) - rank(b) || byTime(a, b));
  return { current, obsolete: files.filter((file) => marked.has(file)) };
}
