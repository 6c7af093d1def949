import { RespoolError } from "../core/errors.js";
import { printable, quoted } from "../core/printable.js";
import type { Run } from "./run.js";

/** The open runs that take requests which name neither a run nor a session. */
export class Claims {
  /** The latest comes last. */
  #runs: Run[] = [];

  add(run: Run): void {
    const { claim } = run.options;
    // One caller's runs nest. Without a tag, a second claim is another test whose requests cannot be told apart.
    const holder = claim === true && this.holder();
    if (holder) {
      const message =
        `The run of session ${quoted(holder.session.name)} has claimed this proxy's requests and is still open. ` +
        "Run such tests one at a time, or give each worker a proxy and a backend of its own. If that test has crashed, restart the proxy.";
      throw new RespoolError("claimed", printable(message), 409);
    }
    if (claim) this.#runs.push(run);
  }

  remove(run: Run): void {
    this.#runs = this.#runs.filter((other) => other !== run);
  }

  holder(tag?: string): Run | undefined {
    const holding = (claim: string | true): Run | undefined =>
      this.#runs.findLast(({ options }) => options.claim === claim);
    return (tag ? holding(tag) : undefined) ?? holding(true);
  }
}
