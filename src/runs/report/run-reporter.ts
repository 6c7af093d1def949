import { kindOfError, messageOf, RespoolError } from "../../core/errors.js";
import { printable, quoted } from "../../core/printable.js";
import type { Entry, Recording } from "../../core/recording.js";
import type { Engine } from "../engine.js";
import { sizeOf } from "../memory-budget.js";
import type { Run } from "../run.js";
import type { Take } from "../takes.js";
import {
  type Journal,
  Miss,
  type Problem,
  type RunReport,
  type Saved,
  type TrafficEvent,
} from "./journal.js";
import type { Diagnosis } from "./misses.js";

export interface Served extends Pick<TrafficEvent, "label" | "status" | "notStored" | "fault"> {
  outcome: Exclude<TrafficEvent["outcome"], "miss">;
  take?: Pick<Take, "file">;
  tag?: string;
  /** The cost of the original call, for a replay. */
  saved?: Saved;
  /** Called only when the run captures. */
  recording?: () => Recording;
}

/** Tells the journal, the log and the listeners what becomes of a run's calls, in words that hold no secret. */
export class RunReporter {
  #captured: (Omit<Entry, "file"> & Pick<Served, "take">)[] | undefined;

  constructor(
    private readonly engine: Engine,
    private readonly run: Run,
    private readonly journal: Journal,
  ) {
    this.#captured = run.options.capture ? [] : undefined;
  }

  log(line: string): void {
    this.engine.log(this.safe(line));
  }

  served({ outcome, label, take, tag, saved, recording, status, notStored, fault }: Served): void {
    this.journal.served(outcome, saved);
    if (this.#captured && recording && outcome !== "faulted") {
      const captured = recording();
      this.#captured.push({ recording: captured, outcome, take, tag });
      this.engine.captures.add(this, sizeOf(captured));
    }
    const session = this.run.session.name;
    this.engine.announce({ session, outcome, label, file: take?.file, status, notStored, fault });
  }

  fail(error: unknown, label: string): RespoolError {
    const { code, status } = kindOfError(error);
    const whole = this.safe(messageOf(error));
    const diagnosis = code === "miss" ? this.#safeDiagnosis(error, whole) : undefined;
    const summary = this.engine.summaryOf(this.run.options.suite);
    const message = diagnosis && summary ? summary.misses.shortened(whole, diagnosis) : whole;
    // The app may well retry, so this alone does not fail the run.
    if (code === "upstream_unreachable") this.engine.log(message);
    else {
      const problem: Problem = {
        code,
        session: this.run.session.name,
        message,
        ...(error instanceof Miss && error.detail),
      };
      const brief = diagnosis && this.engine.journal.misses.shortened(whole, diagnosis);
      this.journal.failed(problem, diagnosis);
      this.engine.announce({ session: this.run.session.name, outcome: "miss", label, problem, brief });
    }
    return new RespoolError(code, message, status);
  }

  #safeDiagnosis(error: unknown, message: string): Diagnosis {
    const diagnosis = error instanceof Miss ? error.diagnosis : undefined;
    if (!diagnosis) return { text: message, causes: [{ key: message }] };
    const causes = diagnosis.causes.map(({ key, shown }) => ({
      key,
      shown: shown && { path: this.safe(shown.path), text: this.safe(shown.text) },
    }));
    return { ...diagnosis, text: this.safe(diagnosis.text), causes };
  }

  entries(): RunReport["entries"] {
    return this.#captured?.map(({ take, ...entry }) => ({ ...entry, file: take?.file }));
  }

  /** Frees what the run has captured. A report with a part of it would mislead, so the run fails. */
  dropCapture(): void {
    this.#captured = undefined;
    const message = `The captured exchanges of session ${quoted(this.run.session.name)} were dropped, since all open runs together may fill only a quarter of the heap. Finish each run, or raise --max-old-space-size.`;
    this.fail(new RespoolError("capture_dropped", message), "capture");
  }

  safe(text: string): string {
    return printable(this.run.scrubber.secrets.slugs(text));
  }
}
