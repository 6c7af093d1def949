import { hash } from "node:crypto";
import { basename } from "node:path";
import type { Settings } from "../../config/settings.js";
import { RespoolError } from "../../core/errors.js";
import type { Recording } from "../../core/recording.js";
import { pauseIfBusy } from "../../core/system/pause.js";
import { withProgress } from "../../core/system/progress.js";
import { scratchFolder } from "../../core/system/scratch-folder.js";
import { readTurn } from "../../dialects/index.js";
import { PROCESSING_TIME_HEADER } from "../../dialects/openai/common.js";
import { Engine } from "../../runs/engine.js";
import type { Run } from "../../runs/run.js";
import { FolderStore } from "../../store/folder-store.js";
import { withSafeNames } from "../../transcript/safe-names.js";
import { keepTranscript } from "../../transcript/transcript-file.js";
import { Bodies } from "./bodies.js";
import { readCassette } from "./cassette.js";
import { readSource } from "./document.js";
import { feed } from "./feed.js";
import { headerIn, type Interaction, timeFrom } from "./interaction.js";
import { badCassette, inMib, MAX_BYTES, overLimit, RESTORE } from "./limits.js";
import { type Merged, merge, type Staged, stagedIn } from "./merge.js";
import { readTraces, type TraceFile } from "./traces/framing.js";
import { type SkipReason, stageTraces, type TraceReport } from "./traces/stage.js";

/** Without `lines`, the file is empty. */
export interface Unread {
  file: string;
  lines?: number[];
}

export interface SessionImport extends Merged {
  session: string;
  files: string[];
  skipped: Partial<Record<SkipReason, number>>;
  /** The hosts of the requests that were skipped as `otherHost`. */
  otherHosts: string[];
  /** The hosts that `intercept` must list for the app to replay what was imported from them. */
  intercept: string[];
  /** Headers that count in the key, and that a cassette did not keep. */
  lostHeaders: string[];
  /** The files that were empty, and the lines of traces that were damaged. */
  unread: Unread[];
  /** What the traces among the files held and lacked. */
  traces?: TraceReport;
  /** Why nothing was imported into this session. */
  error?: string;
}

function durationOf({ durationMs, response }: Interaction): number {
  const known = [durationMs, Number(headerIn(response, PROCESSING_TIME_HEADER))];
  return Math.round(known.find((ms) => ms !== undefined && ms > 0 && ms < 2 ** 31) ?? 0);
}

/** When the upstream says that it made its answer. */
function createdAt(recording: Recording | undefined): number | undefined {
  const isNew = recording?.kind === "http" && recording.request.method === "POST";
  return isNew ? timeFrom(new Date(readTurn(recording).setup.createdAt ?? Number.NaN).toJSON()) : undefined;
}

const locatedAt = (where: string, error: unknown): unknown =>
  error instanceof RespoolError ? new RespoolError(error.code, `${where}: ${error.message}`) : error;

/** One session's files on their way through the pipeline, into a folder of their own. */
class Importer {
  readonly staged: Staged[] = [];
  readonly skipped: SessionImport["skipped"] = {};
  readonly otherHosts = new Set<string>();
  readonly intercept = new Set<string>();
  readonly lostHeaders = new Set<string>();
  readonly unread: Unread[] = [];
  readonly #contents = new Set<string>();
  readonly #traces = new Map<string, TraceFile>();
  #traceBytes = 0;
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
      if (bytes.length === 0) return void this.unread.push({ file: path });
      const digest = hash("sha256", bytes);
      // A file named twice, or beside its gzipped copy.
      if (this.#contents.has(digest)) return;
      this.#contents.add(digest);
      const traces = readTraces(bytes, basename(path));
      if (traces) return this.#keepTraces(path, traces, bytes.length);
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
        if (fed.hostToIntercept) this.intercept.add(this.run.scrubber.secrets.text(fed.hostToIntercept));
        for (const name of fed.lostHeaders) this.lostHeaders.add(name);
        // Sessions are ordered by time, and cassettes' dates are coarse or absent, so each is made later than the last.
        const dated = entry.startedAt ?? createdAt(this.run.session.read(fed.file));
        const startedAt = dated ?? previous ?? Math.max(Date.now(), this.#clock + 1);
        previous = Math.max(startedAt, (previous ?? 0) + 1);
        if (dated === undefined) this.#clock = Math.max(this.#clock, previous);
        const origin = { startedAt: previous, durationMs: durationOf(entry), note };
        this.staged.push(stagedIn(this.run.session, fed.file, origin));
      }
    } catch (error) {
      throw locatedAt(where, error);
    }
  }

  /** Traces wait in memory until all files are read, so their limit holds for them together. */
  #keepTraces(path: string, traces: TraceFile, bytes: number): void {
    this.#traceBytes += bytes;
    if (this.#traceBytes > MAX_BYTES) throw overLimit("With it, the session's traces are", inMib(MAX_BYTES));
    this.#traces.set(path, traces);
    if (traces.damagedLines.length > 0) this.unread.push({ file: path, lines: traces.damagedLines });
  }

  /** Stages the traces of the files that were added, in `dir`. */
  async addTraces(dir: string): Promise<TraceReport | undefined> {
    const [first] = this.#traces.keys();
    if (first === undefined) return undefined;
    const files = [...this.#traces.values()];
    try {
      const { staged, skipped, report } = await stageTraces(files, this.run.session.name, {
        ...this.settings,
        dir,
      });
      for (const each of staged) this.staged.push(each);
      for (const [reason, count] of Object.entries(skipped) as [SkipReason, number][])
        this.skipped[reason] = (this.skipped[reason] ?? 0) + count;
      return report;
    } catch (error) {
      throw locatedAt(files.length > 1 ? `${first} and ${files.length - 1} more` : first, error);
    }
  }
}

/** Imports all of `files` or, when one is bad, none: the session is not touched until each has been read to its end. */
export async function importSession(
  session: string,
  files: string[],
  settings: Settings,
): Promise<SessionImport> {
  const staging = scratchFolder("respool-import-");
  try {
    const engine = new Engine({ ...settings, dir: staging.pathOf("cassettes") });
    const run = engine.open({ session, mode: "record", note: "Imported" });
    const importer = new Importer(engine, run, settings);
    for (const path of withProgress("Importing files", files)) await importer.add(path);
    // A collector that has just begun a new file leaves it empty, which must not keep the others out.
    if (files.length > 0 && importer.unread.filter(({ lines }) => !lines).length === files.length)
      throw badCassette(`${files[0]}: It is empty`, RESTORE);
    const traces = await importer.addTraces(staging.pathOf("traces"));
    const target = withSafeNames(new FolderStore(settings.dir), engine.secrets).session(session);
    const merged = await merge(importer.staged, target, settings);
    if (merged.imported > 0) keepTranscript(target, settings);
    const { skipped, otherHosts, intercept, lostHeaders, unread } = importer;
    return {
      session,
      files,
      ...merged,
      skipped,
      otherHosts: [...otherHosts],
      intercept: [...intercept],
      lostHeaders: [...lostHeaders],
      unread,
      ...(traces && { traces }),
    };
  } catch (error) {
    if (!(error instanceof RespoolError)) throw error;
    const nothing = {
      imported: 0,
      unchanged: 0,
      laterTakes: 0,
      skipped: {},
      otherHosts: [],
      intercept: [],
      lostHeaders: [],
      unread: [],
    };
    return { session, files, ...nothing, error: error.message };
  } finally {
    staging.remove();
  }
}
