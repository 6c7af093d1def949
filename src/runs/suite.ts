import { existsSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import * as z from "zod";
import { renameFile } from "../core/system/busy-files.js";
import type { Secrets } from "../redaction/secrets.js";
import type { TitleSecrets } from "../redaction/title-secrets.js";
import { MovedFolders } from "../store/moved-folder.js";
import { pathFrom } from "../store/owners.js";
import type { SessionStore, Store } from "../store/store.js";
import { writing } from "../store/writing.js";
import { safeSession } from "../transcript/safe-names.js";
import { FormerSessions } from "./renames/former-sessions.js";
import { OtherSessions } from "./renames/other-sessions.js";
import { StoredSessions, type TestFile } from "./renames/stored-sessions.js";
import type { Journal } from "./report/journal.js";

const names = z.array(z.string().min(1));

/** What a runner says of the test files that it has collected, before it runs their tests. */
export const declarationSchema = z.strictObject({
  suite: z.string().min(1).max(200),
  project: z.string().optional(),
  /** For each session, the names and values of the test's parameters that stand in its name. */
  parameters: z.record(z.string(), z.array(z.tuple([z.string(), z.string()]))).optional(),
  files: z.array(
    z.strictObject({
      path: z.string(),
      /** What the names of the file's sessions start with. */
      name: z.string(),
      sessions: names,
      skippedSuites: names,
    }),
  ),
});
export type Declaration = z.infer<typeof declarationSchema>;

/** One pass over a test suite. */
export class Suite {
  readonly #movedFolders: MovedFolders;
  /** By their names. */
  readonly #files = new Map<string, TestFile>();
  /** By their paths from the recordings folder. */
  readonly #filesByPath = new Map<string, TestFile>();
  #renames: { former: FormerSessions; others: OtherSessions } | undefined;

  constructor(
    private readonly store: Store,
    private readonly secrets: Secrets,
    readonly journal: Journal,
    private readonly titleSecrets: TitleSecrets,
  ) {
    this.#movedFolders = new MovedFolders(store.root);
  }

  /** Finds the recordings of tests that were renamed. The first use lists every session. */
  get renames(): { former: FormerSessions; others: OtherSessions } {
    if (this.#renames) return this.#renames;
    const stored = new StoredSessions(this.store, this.#filesByPath);
    this.#renames = { former: new FormerSessions(stored), others: new OtherSessions(stored) };
    return this.#renames;
  }

  declare({ project, files, parameters = {} }: Declaration): void {
    for (const [session, given] of Object.entries(parameters)) this.titleSecrets.learn(session, given);
    for (const { sessions, ...rest } of files) {
      // The store takes secrets out of a session's name.
      const file = {
        ...rest,
        project,
        sessions: new Set(sessions.map((name) => this.store.session(name).name)),
      };
      this.#files.set(file.name, file);
      this.#filesByPath.set(pathFrom(this.store.root, file.path), file);
    }
  }

  /** Finds a session in a folder that the user has moved, too. With `mayWrite`, that folder gets the session's name. */
  session(name: string, mayWrite: boolean): SessionStore {
    const own = this.store.session(name);
    const moved = existsSync(own.folder) ? undefined : this.#movedFolders.find(own.name);
    if (!moved) return own;
    if (!mayWrite) return safeSession(moved, this.secrets);
    writing(own, () => {
      mkdirSync(dirname(own.folder), { recursive: true });
      renameFile(moved.folder, own.folder);
    });
    this.store.removeIfEmpty({ folder: dirname(moved.folder) });
    return own;
  }

  /** The declared file that a session belongs to. A session that tests name and share has none. */
  fileOf(session: string): TestFile | undefined {
    for (let end = session.indexOf("/"); end > 0; end = session.indexOf("/", end + 1)) {
      const file = this.#files.get(session.slice(0, end));
      if (file) return file;
    }
    return undefined;
  }
}
