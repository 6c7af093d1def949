import type { KeySwap } from "../client/scope.js";
import type { Mode } from "../pipeline/modes.js";

/** What the plugin tells each worker. */
export interface WorkerSetup {
  /** The proxy's URL without `/v1`. */
  proxy: string;
  /** Session names hold each test file's path from here. */
  root: string;
  /** Goes before the file in session names, so that projects which run the same file keep apart. */
  project?: string;
  mode: Mode;
  /** Vitest is updating snapshots. */
  update: boolean;
  /** Repeated in the command that a miss recommends. */
  flags: string[];
  /** The setting that keeps `vitest -u` from recording, if there is one. */
  pinnedBy?: string;
  /** Set when the environment holds the placeholder instead of a real key. */
  keys?: KeySwap;
}

/** What a worker tells the plugin about one test file. */
export interface FileReport {
  /** The session of every test and hook in the file, whether it ran or not. */
  sessions: string[];
  /** The sessions that its tests name and share. */
  shared: string[];
  /** The names of skipped suites, which may not have declared all their tests. */
  skippedSuites: string[];
  /** Its own sessions that hold recordings, and that this run was allowed to write to. */
  written: string[];
  unused: { session: string; files: string[]; pruned: boolean }[];
}

/** Not declared on vitest's own types, where users would see them. */
export const SETUP_KEY = "respool:setup" as never;
export type FileMeta = { "respool:report"?: FileReport };
