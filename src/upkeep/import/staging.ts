import type { Settings } from "../../config/settings.js";
import type { Recording, Traced } from "../../core/recording.js";
import { Engine } from "../../runs/engine.js";
import type { RunOptions } from "../../runs/options.js";
import type { TrafficEvent } from "../../runs/report/journal.js";
import type { Run } from "../../runs/run.js";

export type SkipReason =
  "otherHost" | "cutOff" | "noBody" | "error" | "webSocket" | "notApiCall" | "noContent";
export type Skipped = Partial<Record<SkipReason, number>>;

/** A recording that waits in a staging folder. */
export interface Staged {
  file: string;
  /** Reads it as it is to be written. */
  read(): Recording;
}

/** What a cassette or a trace says of a call, beside the call itself. */
type Origin = { startedAt: number; durationMs: number; note: string; traced?: Traced };

/** A run in a scratch folder, `settings.dir`, which redacts and keys imported calls like any others. */
export class Staging {
  readonly staged: Staged[] = [];
  readonly engine: Engine;
  readonly run: Run;

  constructor(
    readonly settings: Settings,
    options: RunOptions,
    private readonly skipped: Skipped,
  ) {
    this.engine = new Engine(settings);
    this.run = this.engine.open({ ...options, mode: "record" });
  }

  /** Serves one call, and returns the file that holds it afterwards, if any does. */
  async fileWrittenBy(serve: () => Promise<void>): Promise<string | undefined> {
    let file: string | undefined;
    const listener = (event: TrafficEvent): void => {
      file = event.file;
    };
    this.engine.listeners.add(listener);
    await serve().finally(() => this.engine.listeners.delete(listener));
    return file;
  }

  skip(reason: SkipReason): void {
    this.skipped[reason] = (this.skipped[reason] ?? 0) + 1;
  }

  keep(file: string, { startedAt, traced, ...origin }: Origin): void {
    const read = (): Recording => {
      const staged = this.run.session.read(file);
      if (!staged) throw new Error(`The staged recording ${file} is gone.`);
      const recording = { ...staged, ...origin, recordedAt: new Date(startedAt).toISOString() };
      if (recording.kind !== "http") return recording;
      // Cassettes and traces keep no arrival times. Without them, `speed` spreads the events over the duration.
      const { request, response, ...rest } = recording;
      return { ...rest, traced, request, response: { ...response, times: undefined } };
    };
    this.staged.push({ file, read });
  }
}
