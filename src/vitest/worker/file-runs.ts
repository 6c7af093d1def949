import { relative, sep } from "node:path";
import { callProxy } from "../../client/proxy.js";
import { messageOf, RespoolError } from "../../core/errors.js";
import type { RunReport } from "../../pipeline/journal.js";
import type { Mode } from "../../pipeline/modes.js";
import { environmentSecrets } from "../../redaction/environment-secrets.js";
import type { FileReport, WorkerSetup } from "../handover.js";
import type { TestSettings } from "../test-settings.js";
import { updateCommand } from "../update-command.js";

export interface OpenRun {
  id: string;
  mode: Mode;
  isShared: boolean;
}

export interface Ending {
  passed: boolean;
  /** It may not have made every call that its session is for. */
  partial?: boolean;
}

/** Opens and finishes the runs of one test file, and keeps what the plugin needs to know of them. */
export class FileRuns {
  /** What the names of the file's sessions start with. */
  readonly path: string;
  readonly report: FileReport = { sessions: [], shared: [], skippedSuites: [], written: [], unused: [] };
  readonly #command: string;

  constructor(
    readonly setup: WorkerSetup,
    filepath: string,
  ) {
    const from = (folder: string): string => relative(folder, filepath).replaceAll(sep, "/");
    this.path = [setup.project, from(setup.root)].filter(Boolean).join("/");
    this.#command = updateCommand([from(process.cwd()), ...setup.flags]);
  }

  async open(ownSession: string, settings: TestSettings): Promise<OpenRun> {
    const { proxy, mode } = this.setup;
    const isShared = settings.session !== undefined;
    const isPinned = settings.mode === "strict" || settings.toolMode === "strict";
    const pinnedBy = isPinned ? '"strict" from this test\'s meta.respool' : this.setup.pinnedBy;
    const run = await callProxy<Omit<OpenRun, "isShared">>(proxy, "runs", {
      ...settings,
      mode: settings.mode ?? mode,
      session: settings.session ?? ownSession,
      pool: isShared,
      capture: true,
      remedy: pinnedBy ? `${this.#command} (first remove ${pinnedBy})` : this.#command,
      secrets: environmentSecrets(process.env),
    }).catch((error: unknown) => {
      if (!(error instanceof RespoolError) || error.code !== "bad_config") throw error;
      throw new RespoolError(error.code, messageOf(error).replace("body for /_respool/runs", "meta.respool"));
    });
    return { ...run, isShared };
  }

  /** Returns the messages of the run's misses and other problems. */
  async finish({ id, mode, isShared }: OpenRun, { passed, partial }: Ending): Promise<string[]> {
    const { proxy, update } = this.setup;
    // After a pass, `record` drops the recordings that the run did not use. In a shared session another test needs them.
    const ending = { passed: passed && !isShared, partial, prune: update };
    const report = await callProxy<RunReport>(proxy, `runs/${id}/finish`, ending);
    const { session, used, obsolete, pruned, problems } = report;
    if (!isShared && mode !== "strict" && used.length + obsolete.length > pruned.length)
      this.report.written.push(session);
    if (obsolete.length > 0) this.report.unused.push({ session, files: obsolete, pruned: pruned.length > 0 });
    return [...new Set(problems.map(({ message }) => message))];
  }
}
