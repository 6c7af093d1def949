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
import type { RunOptions } from "../../runs/options.js";
import { Store } from "../../store/store.js";
import { withSafeNames } from "../../transcript/safe-names.js";
import { keepTranscript } from "../../transcript/transcript-file.js";
import { Bodies } from "./bodies.js";
import { readCassette } from "./cassette.js";
import { readSource } from "./document.js";
import { feed } from "./feed.js";
import { headerIn, type Interaction, timeFrom } from "./interaction.js";
import { badCassette, inMib, MAX_BYTES, overLimit, RESTORE } from "./limits.js";
import { type Merged, merge } from "./merge.js";
import { type Skipped, Staging } from "./staging.js";
import { readTraces, type TraceFile } from "./traces/framing.js";
import { stageTraces, type TraceReport } from "./traces/stage.js";

/** Without `lines`, the file is empty. */
export interface Unread {
  file: string;
  lines?: number[];
}

export interface SessionImport extends Merged {
  session: string;
  files: string[];
  skipped: Skipped;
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

function addOnce(list: string[], value: string): void {
  if (!list.includes(value)) list.push(value);
}

/** Stages the cassettes among one session's files and keeps its traces for later. It notes in `result` what it met. */
class Importer {
  readonly traces = new Map<string, TraceFile>();
  readonly #contents = new Set<string>();
  #traceBytes = 0;
  #clock = 0;

  constructor(
    private readonly staging: Staging,
    private readonly result: SessionImport,
  ) {}

  async add(path: string): Promise<void> {
    const { staging, result } = this;
    const { secrets } = staging.run.scrubber;
    let where = path;
    try {
      const bytes = await readSource(path);
      if (bytes.length === 0) return void result.unread.push({ file: path });
      const digest = hash("sha256", bytes);
      // A file named twice, or beside its gzipped copy.
      if (this.#contents.has(digest)) return;
      this.#contents.add(digest);
      const traces = readTraces(bytes, basename(path));
      if (traces) return this.#keepTraces(path, traces, bytes.length);
      const note = staging.settings.note || secrets.text(`Imported from ${basename(path)}`);
      const bodies = new Bodies();
      let previous: number | undefined;
      for (const entry of withProgress("Importing calls", await readCassette(bytes))) {
        await pauseIfBusy();
        where = `${path}, entry ${entry.number}`;
        const fed = await feed(staging, entry, bodies);
        where = path;
        if ("skipped" in fed) {
          staging.skip(fed.skipped);
          if (fed.host) addOnce(result.otherHosts, secrets.text(fed.host));
          continue;
        }
        if (fed.hostToIntercept) addOnce(result.intercept, secrets.text(fed.hostToIntercept));
        for (const name of fed.lostHeaders) addOnce(result.lostHeaders, name);
        // Sessions are ordered by time, and cassettes' dates are coarse or absent, so each is made later than the last.
        const dated = entry.startedAt ?? createdAt(staging.run.session.read(fed.file));
        const startedAt = dated ?? previous ?? Math.max(Date.now(), this.#clock + 1);
        previous = Math.max(startedAt, (previous ?? 0) + 1);
        if (dated === undefined) this.#clock = Math.max(this.#clock, previous);
        staging.keep(fed.file, { startedAt: previous, durationMs: durationOf(entry), note });
      }
    } catch (error) {
      throw locatedAt(where, error);
    }
  }

  /** Traces wait in memory until all files are read, so their limit holds for them together. */
  #keepTraces(path: string, traces: TraceFile, bytes: number): void {
    this.#traceBytes += bytes;
    if (this.#traceBytes > MAX_BYTES) throw overLimit("With it, the session's traces are", inMib(MAX_BYTES));
    this.traces.set(path, traces);
    if (traces.damagedLines.length > 0) this.result.unread.push({ file: path, lines: traces.damagedLines });
  }
}

/** Imports all of `files` or, when one is bad, none: the session is not touched until each has been read to its end. */
export async function importSession(
  session: string,
  files: string[],
  settings: Settings,
): Promise<SessionImport> {
  const nothing: SessionImport = {
    session,
    files,
    imported: 0,
    unchanged: 0,
    laterTakes: 0,
    skipped: {},
    otherHosts: [],
    intercept: [],
    lostHeaders: [],
    unread: [],
  };
  const result = structuredClone(nothing);
  const scratch = scratchFolder("respool-import-");
  const stagingIn = (folder: string, options: RunOptions): Staging =>
    new Staging({ ...settings, dir: scratch.pathOf(folder) }, { ...options, session }, result.skipped);
  try {
    const cassettes = stagingIn("cassettes", { note: "Imported" });
    const importer = new Importer(cassettes, result);
    for (const path of withProgress("Importing files", files)) await importer.add(path);
    // A collector that has just begun a new file leaves it empty, which must not keep the others out.
    if (files.length > 0 && result.unread.filter(({ lines }) => !lines).length === files.length)
      throw badCassette(`${files[0]}: It is empty`, RESTORE);
    let { staged } = cassettes;
    const [first, ...others] = importer.traces.keys();
    if (first !== undefined) {
      // A failed call is part of what a user went through, so it is kept whatever its status.
      const traces = stagingIn("traces", { toolMode: "record", recordErrors: true });
      result.traces = await stageTraces([...importer.traces.values()], traces).catch((error: unknown) => {
        throw locatedAt(others.length > 0 ? `${first} and ${others.length} more` : first, error);
      });
      staged = staged.concat(traces.staged);
    }
    const target = withSafeNames(new Store(settings.dir), cassettes.engine.secrets).session(session);
    const merged = await merge(staged, target, settings);
    if (merged.imported > 0) keepTranscript(target, settings);
    return { ...result, ...merged };
  } catch (error) {
    if (!(error instanceof RespoolError)) throw error;
    return { ...nothing, error: error.message };
  } finally {
    scratch.remove();
  }
}
