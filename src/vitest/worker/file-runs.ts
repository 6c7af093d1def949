import { relative, sep } from "node:path";
import {
  type EndedRun,
  finishRuns,
  openRun,
  type ReservedRun,
  reserveRuns,
  type TestRun,
} from "../../client/test-run.js";
import type { Mode } from "../../core/modes.js";
import type { Problem } from "../../runs/journal.js";
import type { RunOptions } from "../../runs/options.js";
import type { FileReport } from "../../upkeep/prune/test-sessions.js";
import type { WorkerSetup } from "../handover.js";
import type { TestSettings } from "../test-settings.js";
import { updateCommand } from "../update-command.js";

/** The proxy holds their captures until they are finished. */
const MAX_WAITING_RUNS = 50;

/** Opens and finishes the runs of one test file, and keeps what the plugin needs to know of them. */
export class FileRuns {
  /** What the names of the file's sessions start with. */
  readonly path: string;
  readonly report: FileReport = { sessions: [], shared: [], skippedSuites: [], written: [], unused: [] };
  readonly #command: string;
  #reserved = new Map<string | undefined, ReservedRun>();
  /** As it was when the runs were reserved, with the secrets that it had then. */
  #environment = "";
  readonly #waiting: EndedRun[] = [];
  readonly #laterProblems: Problem[] = [];

  constructor(
    readonly setup: WorkerSetup,
    filepath: string,
  ) {
    const from = (folder: string): string => relative(folder, filepath).replaceAll(sep, "/");
    this.path = [setup.project, from(setup.root)].filter(Boolean).join("/");
    this.#command = updateCommand([from(process.cwd()), ...setup.flags]);
  }

  #optionsFor(settings: TestSettings): RunOptions & { mode: Mode } {
    const isPinned = settings.mode === "strict" || settings.toolMode === "strict";
    const pinnedBy = isPinned ? '"strict" from this test\'s meta.respool' : this.setup.pinnedBy;
    return {
      ...settings,
      mode: settings.mode ?? this.setup.mode,
      pool: settings.session !== undefined,
      capture: true,
      remedy: pinnedBy ? `${this.#command}\n  First remove ${pinnedBy}.` : this.#command,
    };
  }

  open(ownSession: string, settings: TestSettings): Promise<TestRun> {
    const options = { ...this.#optionsFor(settings), session: settings.session ?? ownSession };
    return openRun(this.setup.proxy, options, "meta.respool");
  }

  /** For the tests that have no settings of their own. */
  async reserve(owner: TestRun, sessions: string[]): Promise<void> {
    this.#environment = JSON.stringify(process.env);
    this.#reserved = await reserveRuns(owner, sessions, this.#optionsFor({}));
  }

  /** Nothing for a test's second attempt, or when the environment may hold a secret that the proxy does not know. */
  takeReserved(session: string | undefined): ReservedRun | undefined {
    const run = this.#reserved.get(session);
    this.#reserved.delete(session);
    return run && JSON.stringify(process.env) === this.#environment ? run : undefined;
  }

  /** For a run that can have no problem, which spares its test the wait for the proxy. */
  async finishLater(ended: EndedRun): Promise<void> {
    if (this.#waiting.push(ended) >= MAX_WAITING_RUNS) await this.finishWaiting();
  }

  /** Gives the problems of all that were finished later, as when an outside caller named a test's session and missed. */
  async finishWaiting(): Promise<Problem[]> {
    if (this.#waiting.length > 0)
      this.#laterProblems.push(...(await this.finish(...this.#waiting.splice(0))));
    return this.#laterProblems;
  }

  async finish(...ended: EndedRun[]): Promise<Problem[]> {
    const reports = await finishRuns(this.setup.proxy, ended, this.setup.update);
    for (const [index, { session, used, obsolete, pruned }] of reports.entries()) {
      const { isShared, mode } = (ended[index] as EndedRun).run;
      if (!isShared && mode !== "strict" && used.length + obsolete.length > pruned.length)
        this.report.written.push(session);
      if (obsolete.length > 0)
        this.report.unused.push({ session, files: obsolete, pruned: pruned.length > 0 });
    }
    return reports.flatMap(({ problems }) => problems);
  }
}
