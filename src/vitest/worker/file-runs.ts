import { relative, sep } from "node:path";
import { callProxy } from "../../client/proxy.js";
import { finishRun, openRun, type TestRun } from "../../client/test-run.js";
import { marksLeftovers, mayWrite, namesOfflineMode } from "../../core/modes.js";
import type { FinishOptions, RunOptions } from "../../runs/options.js";
import type { RunReport } from "../../runs/report/journal.js";
import type { Declaration } from "../../runs/suite.js";
import type { FileReport } from "../../upkeep/prune/test-sessions.js";
import type { WorkerSetup } from "../handover.js";
import type { TestSettings } from "../test-settings.js";
import { updateCommand } from "../update-command.js";

/** Opens and finishes the runs of one test file, and keeps what the plugin needs to know of them. */
export class FileRuns {
  /** What the names of the file's sessions start with. */
  readonly path: string;
  readonly report: Required<FileReport> = {
    sessions: [],
    shared: [],
    skippedSuites: [],
    written: [],
    unused: [],
  };
  readonly #command: string;

  constructor(
    readonly setup: WorkerSetup,
    private readonly filepath: string,
  ) {
    const from = (folder: string): string => relative(folder, filepath).replaceAll(sep, "/");
    this.path = [setup.project, from(setup.root)].filter(Boolean).join("/");
    this.#command = updateCommand([from(process.cwd()), ...setup.flags]);
  }

  /** Tells the proxy which tests the file has, so that a renamed one can find its recordings. */
  async declare({ sessions, skippedSuites }: Pick<FileReport, "sessions" | "skippedSuites">): Promise<void> {
    const { proxy, suite, project, mode } = this.setup;
    if (!mayWrite(mode)) return;
    const files = [{ path: this.filepath, name: this.path, sessions, skippedSuites }];
    await callProxy(proxy, "suite/files", { suite, project, files } satisfies Declaration);
  }

  open(ownSession: string, settings: TestSettings & Pick<RunOptions, "setsUp" | "within">): Promise<TestRun> {
    const pinned = [settings.mode, settings.toolMode].find(namesOfflineMode);
    const pinnedBy = pinned ? `"${pinned}" from this test's meta.respool` : this.setup.pinnedBy;
    const options = {
      ...settings,
      session: settings.session ?? ownSession,
      mode: settings.mode ?? this.setup.mode,
      pool: settings.session !== undefined,
      suite: this.setup.suite,
      // A mode that the test chose for itself holds in watch mode too.
      holdsChanges: settings.mode ? false : undefined,
      capture: true,
      remedy: pinnedBy ? `${this.#command}\n  First remove ${pinnedBy}.` : this.#command,
    };
    return openRun(this.setup.proxy, options, "meta.respool");
  }

  async finish(run: TestRun, ending: FinishOptions): Promise<RunReport> {
    const report = await finishRun(run, { ...ending, prune: this.setup.update });
    const { session, used, obsolete, pruned } = report;
    if (!run.isShared && marksLeftovers(run.mode) && used.length + obsolete.length > pruned.length)
      this.report.written.push(session);
    if (obsolete.length > 0) this.report.unused.push({ session, files: obsolete, pruned: pruned.length > 0 });
    return report;
  }
}
