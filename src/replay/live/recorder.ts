import { holdsError } from "../../dialects/errors.js";
import { isModelsAnswer } from "../../dialects/shapes.js";
import type { Call, LiveResult, RecorderView } from "../../runs/call.js";
import type { Run } from "../../runs/run.js";
import type { Reservation, Take } from "../../runs/takes.js";
import type { WatchedCall } from "../../runs/witness.js";
import { chooseCandidates } from "../candidates.js";
import { stemFor } from "../siblings.js";

/** The one place where a live result becomes a file. It holds the call's take from the start, so takes follow arrival. */
export class Recorder implements RecorderView {
  stored: Take | undefined;
  readonly #startedAt = Date.now();
  #reservation: Reservation | undefined;
  #watched: WatchedCall | undefined;
  #isCounted = false;
  #notStored: string | undefined;

  constructor(
    private readonly run: Run,
    private readonly call: Call,
    readonly replacesError = false,
  ) {
    const { writes } = run.policyFor(call.kind);
    if (writes === "never" || writes === "append") this.#notStored = "recording is off";
    else {
      const stem = stemFor(run, call.lookup);
      this.#watched = run.witness.goesLive(call.lookup, stem);
      this.#reservation = run.takes.reserve(stem, replacesError ? "mend" : writes);
    }
  }

  get willStore(): boolean {
    return this.#reservation !== undefined && this.#notStored === undefined;
  }

  /** A second result updates the file that the first wrote. */
  record({ content, durationMs }: LiveResult): void {
    const { label, tag } = this.call;
    const evidence = this.#watched?.answered(
      () => holdsError(content) || (content.kind === "http" && isModelsAnswer(content)),
    );
    const recording = this.run.complete({ ...content, evidence }, this.#startedAt, durationMs);
    this.#reservation?.publish(recording);
    this.stored = this.#reservation?.take;
    if (this.#isCounted) return;
    this.#isCounted = true;
    this.run.served({
      outcome: this.stored ? "recorded" : "passed",
      label,
      take: this.stored,
      tag,
      status: content.kind === "http" ? content.response.status : undefined,
      notStored: this.#notStored,
      recording: () => recording,
    });
  }

  passed(status: number | undefined): void {
    if (this.replacesError) return;
    this.run.served({ outcome: "passed", label: this.call.label, status, notStored: this.#notStored });
  }

  /** Of several reasons, the user is told the first. */
  skip(reason: string): void {
    this.#notStored ??= reason;
    if (!this.replacesError) this.release();
  }

  /** Gives the take back. */
  release(): void {
    this.#watched?.end();
    this.#reservation?.release();
    this.#reservation = undefined;
  }
}

/** Whether a new recording of the call would be replayed in place of what the session has for it now. */
export async function supersedes(run: Run, call: Call): Promise<boolean> {
  const { draft, session, takes } = run;
  const stem = stemFor(run, call.lookup);
  if (draft.isOpen || !draft.hadRecordings || takes.upcoming(stem) > 1) return false;
  return session.holds(stem) || (await chooseCandidates(run, call)).length > 0;
}
