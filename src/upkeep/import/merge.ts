import { hash } from "node:crypto";
import { groupBy } from "../../core/collections.js";
import type { Recording } from "../../core/recording.js";
import { withProgress } from "../../core/system/progress.js";
import { reportOnFormat1 } from "../../format-1/report.js";
import type { Rules } from "../../matching/rules.js";
import { fileName, keyStemOf, parseFileName, stemOf } from "../../store/names.js";
import type { SessionStore } from "../../store/store.js";

/** A recording that waits in the staging folder, and when the cassette says that it was made. */
export interface Staged {
  file: string;
  startedAt: number;
  durationMs: number;
  note: string;
}

export interface Merged {
  imported: number;
  /** Those that the session held already. */
  unchanged: number;
  /** Those of `imported` that stand behind takes that the session had for the same request. */
  laterTakes: number;
}

const replyDigest = (recording: Recording): string =>
  recording.kind === "http"
    ? hash("sha256", recording.response.status + recording.response.body.join(""))
    : "";

/** The takes that a session holds for one key. */
class HeldTakes {
  readonly count: number;
  readonly #unclaimed = new Map<string, number>();
  #next: number;

  constructor(
    session: SessionStore,
    private readonly stem: string,
    files: string[],
    /** Those of format 1, which answer the first takes. */
    older: string[],
  ) {
    for (const held of [...older, ...files].flatMap((file) => session.read(file) ?? [])) {
      const digest = replyDigest(held);
      this.#unclaimed.set(digest, (this.#unclaimed.get(digest) ?? 0) + 1);
    }
    this.count = older.length + files.length;
    this.#next = older.length + 1;
  }

  /** Each take stands for one import only, so a cassette that has a reply twice gets two takes. */
  claim(recording: Recording): boolean {
    const digest = replyDigest(recording);
    const left = this.#unclaimed.get(digest) ?? 0;
    if (left > 0) this.#unclaimed.set(digest, left - 1);
    return left > 0;
  }

  *freeNames(): Generator<string> {
    for (;;) yield fileName(this.stem, this.#next++);
  }
}

/** Adds what `session` lacks, all of it or none. It overwrites nothing. */
export async function merge(
  staging: SessionStore,
  staged: Staged[],
  session: SessionStore,
  rules: Rules,
): Promise<Merged> {
  if (staged.length === 0) return { imported: 0, unchanged: 0, laterTakes: 0 };
  const format1 = await reportOnFormat1(session, rules);
  const older = new Map<string, string[]>();
  for (const { file } of format1.upgradable.size + format1.loose.size > 0 ? staged : []) {
    const recording = staging.read(file);
    if (recording) older.set(file, await format1.answering(recording));
  }
  return session.locked(() => addMissing(staging, staged, session, older));
}

/** It never waits, so that Ctrl-C takes effect before it or after it. */
function addMissing(
  staging: SessionStore,
  staged: Staged[],
  session: SessionStore,
  older: Map<string, string[]>,
): Merged {
  const keys = new Map<string, HeldTakes>();
  const filesByStem = groupBy(session.files(), (file) => keyStemOf(stemOf(file)));
  const created: string[] = [];

  let laterTakes = 0;
  try {
    for (const { file, startedAt, durationMs, note } of withProgress("Writing recordings", staged)) {
      const stem = parseFileName(file)?.stem;
      const recording = staging.read(file);
      if (!stem || recording?.kind !== "http") throw new Error(`The staged recording ${file} is gone.`);
      const held =
        keys.get(stem) ?? new HeldTakes(session, stem, filesByStem.get(stem) ?? [], older.get(file) ?? []);
      keys.set(stem, held);
      if (held.claim(recording)) continue;
      // Cassettes keep no arrival times. Without them, `speed` spreads the events over the duration.
      const response = { ...recording.response, times: undefined };
      const recordedAt = new Date(startedAt).toISOString();
      created.push(
        session.create(held.freeNames(), { ...recording, note, recordedAt, durationMs, response }),
      );
      if (held.count > 0) laterTakes++;
    }
  } catch (error) {
    for (const file of created) session.erase(file);
    throw error;
  }
  return { imported: created.length, unchanged: staged.length - created.length, laterTakes };
}
