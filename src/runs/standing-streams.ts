import { RespoolError } from "../core/errors.js";

/**
 * Some answers come on a stream that the app opens before it asks, so the question is not in that stream's key.
 * A new question must not get the stream that was recorded for the old one.
 */
export class StandingStreams {
  /** The reads that were replayed when the run last made them. */
  readonly #replayed = new Set<string>();

  replayed(label: string): void {
    if (label.startsWith("GET ")) this.#replayed.add(label);
  }

  /** `answeredOn` is the path of the stream that will carry the call's answer. */
  goesLive(label: string, answeredOn: string | undefined): void {
    this.#replayed.delete(label);
    if (!answeredOn || !this.#replayed.has(`GET ${answeredOn}`)) return;
    throw new RespoolError(
      "history_lost",
      `${label} has no recording, and its answer would come on a stream that is being replayed for other input. ` +
        "Record the session again, in mode record (RESPOOL_MODE=record).",
    );
  }
}
