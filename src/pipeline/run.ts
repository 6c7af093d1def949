import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, RespoolError } from "../core/errors.js";
import { plural, printable } from "../core/printable.js";
import { ServerState } from "../dialects/responses/state/server-state.js";
import { Scrubber } from "../redaction/scrubber.js";
import type { Entry, Outcome } from "../store/entries.js";
import { FORMAT_VERSION, type Recording, type Summary } from "../store/format.js";
import { DEFAULT_SESSION } from "../store/names.js";
import type { SessionStore } from "../store/store.js";
import type { Engine } from "./engine.js";
import { Journal, type MissDetail, type Problem, type RunReport } from "./journal.js";
import { keepManifest, surveySession } from "./obsolete.js";
import type { FinishOptions, RunOptions, RunSettings } from "./options.js";
import { Rebinding } from "./rebinding.js";
import { type Take, Takes } from "./takes.js";

interface Served {
  outcome: Exclude<Outcome, "miss">;
  what: string;
  take?: Take;
  tag?: string;
  /** The cost of the original call, for a replay. */
  saved?: { summary: Summary; durationMs: number };
  /** Called only when the run captures. */
  recording?: () => Recording;
}

/** A live call or a running tool. */
interface Work {
  done?: Promise<unknown>;
  abandon(): void;
}

const RECENT_RECORDINGS = 20;
const FINISH_GRACE_MS = 30_000;

/** One pass over a session. */
export class Run {
  readonly id = randomUUID();
  readonly session: SessionStore;
  readonly takes: Takes;
  readonly journal: Journal;
  readonly scrubber: Scrubber;
  readonly rebinding = new Rebinding();
  readonly state = new ServerState();
  readonly work = new Set<Work>();
  /** The session's files that derived reads and resent calls drew on. They count as used. */
  readonly consulted = new Set<string>();
  /** For each key under `fault`: its attempts so far, and how many failed in a row. */
  readonly faulted = new Map<string, { attempts: number; streak: number }>();
  readonly #cycled = new Set<string>();
  readonly #captured: (Omit<Entry, "file"> & { take?: Take })[] = [];

  constructor(
    readonly engine: Engine,
    readonly options: RunSettings & RunOptions,
  ) {
    this.session = engine.store.session(options.session);
    this.takes = new Takes(this.session);
    this.journal = new Journal(engine.journal);
    this.scrubber = new Scrubber(engine.rules, engine.secretValues, () =>
      this.takes
        .usedFiles()
        .slice(-RECENT_RECORDINGS)
        .flatMap((file) => this.session.readIfSound(file) ?? []),
    );
    this.scrubber.secrets.learn(options.secrets ?? []);
  }

  log(line: string): void {
    this.engine.log(this.#safe(line));
  }

  /** Says once for each key that its takes started over. */
  noteCycle(stem: string, what: string): void {
    if (this.#cycled.has(stem)) return;
    this.#cycled.add(stem);
    this.log(`${what} used up its takes of ${stem}; starting over from the first (--repeat cycle).`);
  }

  /** The fields that every new recording starts with. */
  heading(summary: Summary, startedAt: number, durationMs: number) {
    const note = this.options.note || undefined;
    const recordedAt = new Date(startedAt).toISOString();
    return {
      respool: FORMAT_VERSION,
      summary,
      note,
      session: this.session.name,
      recordedAt,
      durationMs,
    } as const;
  }

  served({ outcome, what, take, tag, saved, recording }: Served): void {
    this.journal.served(outcome, saved?.summary.tokens, saved?.durationMs);
    if (this.options.capture && recording)
      this.#captured.push({ recording: recording(), outcome, take, tag });
    this.engine.announce({ session: this.session.name, outcome, what, file: take?.file });
  }

  /** Fails the run, and returns the error in words that are safe to show. */
  fail(error: unknown, what: string, detail?: MissDetail): RespoolError {
    const { code, status } = error instanceof RespoolError ? error : { code: "internal", status: 500 };
    const problem: Problem = {
      code,
      session: this.session.name,
      message: this.#safe(messageOf(error)),
      ...detail,
    };
    this.journal.failed(problem);
    this.engine.announce({ session: this.session.name, outcome: "miss", what, problem });
    return new RespoolError(code, problem.message, status);
  }

  report(): RunReport {
    const entries = this.#captured.map(({ take, ...entry }) => ({ ...entry, file: take?.file }));
    return {
      id: this.id,
      session: this.session.name,
      counts: this.journal.counts,
      problems: this.journal.problems,
      used: [...new Set([...this.takes.usedFiles(), ...this.consulted])],
      obsolete: [],
      pruned: [],
      entries: this.options.capture ? entries : undefined,
    };
  }

  /** Use `Engine.finish`, which also retires the run's id. */
  async finish({ passed, partial, prune }: FinishOptions): Promise<RunReport> {
    await this.#settle();
    const report = this.report();
    if (!passed || report.problems.length > 0) return report;
    try {
      this.takes.dropSuperseded();
      if (partial || this.options.pool || this.session.name === DEFAULT_SESSION) return report;
      const { used, obsolete } = surveySession(this.session, report.used, this.options);
      const unstored = this.takes.unstored();
      if (unstored > 0 && obsolete.length > 0) {
        const name = JSON.stringify(this.session.name);
        this.log(
          `${plural(unstored, "live call")} of session ${name} stored nothing, so its unused recordings stay.`,
        );
        return report;
      }
      const { mode, toolMode } = this.options;
      if (mode === "strict" || (mode === "off" && toolMode !== "auto" && toolMode !== "record"))
        return { ...report, obsolete };
      if (prune) for (const file of obsolete) this.session.remove(file);
      keepManifest(this.session, { used, obsolete: prune ? [] : obsolete });
      return { ...report, obsolete, pruned: prune ? obsolete : [] };
    } catch (error) {
      this.fail(error, "finish");
      return report;
    }
  }

  /** Gives calls that are still being recorded time to end. */
  async #settle(): Promise<void> {
    if (this.work.size === 0) return;
    const allDone = (): Promise<unknown> => Promise.allSettled([...this.work].map(({ done }) => done));
    await Promise.race([allDone(), sleep(FINISH_GRACE_MS, undefined, { ref: false })]);
    for (const work of this.work) work.abandon();
    await allDone();
  }

  #safe(text: string): string {
    return printable(this.scrubber.secrets.text(text));
  }
}
