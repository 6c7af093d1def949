// What `rekey` does with a recording of format 1.
import type { RecordedRequest } from "../core/http/exchange.js";
import { FORMAT_VERSION, type Recording } from "../core/recording.js";
import type { Identity } from "../matching/identity.js";
import type { Rules } from "../matching/rules.js";
import { key1 } from "./key/index.js";
import { Key1Secrets, key1EnvironmentValues } from "./key/secrets.js";

export interface Rekeyed {
  recording: Recording;
  /** Absent when the key cannot be worked out again. */
  stem?: string;
}

/** Takes the recordings of one session in the order of their run, since key 1 learns secrets as it goes. */
export class Upgrader {
  readonly #secrets: Key1Secrets;
  readonly #environment: string[];

  /** `sanitizedRequest` gives what counts of a recording, after `sanitize` and before any redaction. */
  constructor(
    private readonly rules: Rules & { key1Values?: readonly string[] },
    private readonly sanitizedRequest: (stored: Recording) => Promise<RecordedRequest>,
  ) {
    this.#secrets = new Key1Secrets(rules);
    this.#environment = [...key1EnvironmentValues(process.env), ...(rules.key1Values ?? [])];
  }

  /** `byTodaysKey` applies today's rules. A recording of format 1 keeps its format and its key unless it `upgrades`. */
  async rekey<T extends Rekeyed>(
    stored: Recording,
    upgrades: boolean,
    byTodaysKey: () => Promise<T>,
  ): Promise<T> {
    if (upgrades || stored.respool !== 1) {
      const result = await byTodaysKey();
      return upgrades ? { ...result, recording: { ...result.recording, respool: FORMAT_VERSION } } : result;
    }
    const before = stored.pinned ? undefined : await this.#identify(stored);
    const result = await byTodaysKey();
    const kept = { ...result.recording, variables: before?.variables ?? result.recording.variables };
    const after = before && (await this.#identify(kept).catch(() => undefined));
    // Today's redaction may take out what key 1 counts, and then the file's name is all that is left of the key.
    const pinned = after && after.stem === before.stem ? undefined : true;
    return { ...result, recording: { ...(pinned ? result.recording : kept), pinned }, stem: before?.stem };
  }

  async #identify(stored: Recording): Promise<Identity> {
    const request = this.#secrets.redact(await this.sanitizedRequest(stored), this.#environment);
    const historyDigest = stored.kind === "http" ? stored.conversation?.held : undefined;
    return key1(request, this.rules, { historyDigest, stored });
  }
}
