import type { KeySwap } from "../config/app-environment.js";
import type { Mode } from "../core/modes.js";
import type { FileReport } from "../upkeep/prune/test-sessions.js";

/** What the plugin tells each worker. */
export interface WorkerSetup {
  /** The proxy's URL without `/v1`. */
  proxy: string;
  /** Session names hold each test file's path from here. */
  root: string;
  /** Goes before the file in session names, so that projects which run the same file keep apart. */
  project?: string;
  mode: Mode;
  /** Differs for each pass over the tests, of which watch mode makes many. */
  suite: string;
  /** Vitest is updating snapshots. */
  update: boolean;
  /** Repeated in the command that a miss recommends. */
  flags: string[];
  /** The setting that keeps `vitest -u` from recording, if there is one. */
  pinnedBy?: string;
  /** The real keys for which the environment holds placeholders. */
  keys?: KeySwap[];
  /** What `NODE_OPTIONS` would load first, which a worker thread does not read. */
  preloads: string[];
}

/** Not declared on vitest's own types, where users would see them. */
export const SETUP_KEY = "respool:setup" as never;
export type FileMeta = { "respool:report"?: FileReport };
