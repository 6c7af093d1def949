import { hash } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import type { Settings } from "../../config/settings.js";
import { RespoolError } from "../../core/errors.js";
import type { Recording } from "../../core/recording.js";
import { pauseIfBusy } from "../../core/system/pause.js";
import { withProgress } from "../../core/system/progress.js";
import { readTurn } from "../../dialects/index.js";
import { Engine } from "../../runs/engine.js";
import type { Run } from "../../runs/run.js";
import { FolderStore } from "../../store/folder-store.js";
import { withSafeNames } from "../../transcript/safe-names.js";
import { keepTranscript } from "../../transcript/transcript-file.js";
import { Bodies } from "./bodies.js";
import { readCassette } from "./cassette.js";
import { readSource } from "./document.js";
import { feed, type SkipReason } from "./feed.js";
import { headerIn, type Interaction, timeFrom } from "./interaction.js";
import { type Merged, merge, type Staged } from "./merge.js";

export interface SessionImport extends Merged {
  session: string;
  files: string[];
  skipped: Partial<Record<SkipReason, number>>;
  /** The hosts of the requests that were skipped as `otherHost`. */
  otherHosts: string[];
  /** Headers that count in the key, and that a cassette did not keep. */
  lostHeaders: string[];
  /** Why nothing was imported into this session. */
  error?: string;
}

function durationOf({ durationMs, response }: Interaction): number {
  const known = [durationMs, Number(headerIn(response, "openai-processing-ms"))];
  return Math.round(known.find((ms) => ms !== undefined && ms > 0 && ms < 2 ** 31) ?? 0);
}

/** When the upstream says that it made its answer. */
function createdAt(recording: Recording | undefined): number | undefined {
  const isNew = recording?.kind === "http" && recording.request.method === "POST";
  return isNew ? timeFrom(new Date(readTurn(recording).setup.createdAt ?? Number.NaN).toJSON()) : undefined;
}

/** One session's files on their way through the pipeline, into a folder of their own. */
class Importer {
  readonly staged: Staged[] = [];
  readonly skipped: SessionImport["skipped"] = {};
  readonly otherHosts = new Set<string>();
  readonly lostHeaders = new Set<string>();
  readonly #contents = new Set<string>();
  #clock = 0;

  constructor(
    private readonly engine: Engine,
    private readonly run: Run,
    private readonly settings: Settings,
  ) {}

  async add(path: string): Promise<void> {
    let where = path;
    try {
      const bytes = await readSource(path);
      const digest = hash("sha256", bytes);
      // A file named twice, or beside its gzipped copy.
      if (this.#contents.has(digest)) return;
      this.#contents.add(digest);
      const note = this.settings.note || this.run.scrubber.secrets.text(`Imported from ${basename(path)}`);
      const bodies = new Bodies();
      let previous: number | undefined;
      for (const entry of withProgress("Importing calls", await readCassette(bytes))) {
        await pauseIfBusy();
        where = `${path}, entry ${entry.number}`;
        const fed = await feed(this.engine, this.run, entry, bodies, this.settings);
        where = path;
        if ("skipped" in fed) {
          this.skipped[fed.skipped] = (this.skipped[fed.skipped] ?? 0) + 1;
          if (fed.host) this.otherHosts.add(this.run.scrubber.secrets.text(fed.host));
          continue;
        }
        for (const name of fed.lostHeaders) this.lostHeaders.add(name);
        // Sessions are ordered by time, and cassettes' dates are coarse or absent, so each is made later than the last.
        const dated = entry.startedAt ?? createdAt(this.run.session.read(fed.file));
        const startedAt = dated ?? previous ?? Math.max(Date.now(), this.#clock + 1);
        previous = Math.max(startedAt, (previous ?? 0) + 1);
        if (dated === undefined) this.#clock = Math.max(this.#clock, previous);
        this.staged.push({ file: fed.file, startedAt: previous, durationMs: durationOf(entry), note });
      }
    } catch (error) {
      throw error instanceof RespoolError
        ? new RespoolError(error.code, `${where}: ${error.message}`)
        : error;
    }
  }
}

/** Imports all of `files` or, when one is bad, none: the session is not touched until each has been read to its end. */
export async function importSession(
  session: string,
  files: string[],
  settings: Settings,
): Promise<SessionImport> {
  const dir = mkdtempSync(join(tmpdir(), "respool-import-"));
  const cleanUp = (): void => rmSync(dir, { recursive: true, force: true });
  process.once("exit", cleanUp);
  try {
    const engine = new Engine({ ...settings, dir });
    const run = engine.open({ session, mode: "record", note: "Imported" });
    const importer = new Importer(engine, run, settings);
    for (const path of withProgress("Importing files", files)) await importer.add(path);
    const target = withSafeNames(new FolderStore(settings.dir), engine.secrets).session(session);
    const merged = await merge(run.session, importer.staged, target, settings);
    if (merged.imported > 0) keepTranscript(target, settings);
    const { skipped, otherHosts, lostHeaders } = importer;
    return { session, files, ...merged, skipped, otherHosts: [...otherHosts], lostHeaders: [...lostHeaders] };
  } catch (error) {
    if (!(error instanceof RespoolError)) throw error;
    const nothing = {
      imported: 0,
      unchanged: 0,
      laterTakes: 0,
      skipped: {},
      otherHosts: [],
      lostHeaders: [],
    };
    return { session, files, ...nothing, error: error.message };
  } finally {
    process.off("exit", cleanUp);
    cleanUp();
  }
}
