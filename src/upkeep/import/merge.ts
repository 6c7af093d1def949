import { hash } from "node:crypto";
import { groupBy, increment } from "../../core/collections.js";
import type { Recording } from "../../core/recording.js";
import { withProgress } from "../../core/system/progress.js";
import { reportOnFormat1 } from "../../format-1/report.js";
import type { Rules } from "../../matching/rules.js";
import { fileName, keyStemOf, stemOf } from "../../store/names.js";
import { whileLocked } from "../../store/staging.js";
import type { SessionStore } from "../../store/store.js";
import type { Staged } from "./staging.js";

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
    : hash("sha256", JSON.stringify([recording.recordedAt, recording.output, recording.error]));

const tracedIdOf = (recording: Recording | undefined): string | undefined =>
  recording?.kind === "http" ? recording.traced?.id : undefined;

/** A later export may hold the call after this one, and with it the reply that an earlier import had to do without. */
function gainsReply(held: Recording | undefined, recording: Recording): boolean {
  if (held?.kind !== "http" || recording.kind !== "http" || held.accepted) return false;
  const [before, now] = [held.traced?.lacks ?? [], recording.traced?.lacks ?? []];
  if (before.includes("reply")) return !now.includes("reply");
  return now.includes("own-reply") && !before.includes("own-reply");
}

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
      increment(this.#unclaimed, digest);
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

/** Adds what `session` lacks, all of it or none. It replaces only a traced call that lacked its reply. */
export async function merge(staged: Staged[], session: SessionStore, rules: Rules): Promise<Merged> {
  if (staged.length === 0) return { imported: 0, unchanged: 0, laterTakes: 0 };
  const format1 = await reportOnFormat1(session, rules);
  const older = new Map<string, string[]>();
  for (const { file, read } of format1.upgradable.size + format1.loose.size > 0 ? staged : [])
    older.set(file, await format1.answering(read()));
  return whileLocked(session, () => addMissing(staged, session, older));
}

/** It never waits, so that Ctrl-C takes effect before it or after it. */
function addMissing(staged: Staged[], session: SessionStore, older: Map<string, string[]>): Merged {
  const keys = new Map<string, HeldTakes>();
  const filesByStem = groupBy(session.files(), (file) => keyStemOf(stemOf(file)));
  const completed = new Map<string, Recording>();
  let tracedFiles: Map<string | undefined, string> | undefined;
  // A traced call is known by its span, since `accept` may have moved its answer to another key.
  const fileOfTraced = (id: string): string | undefined => {
    tracedFiles ??= new Map(
      [...filesByStem.values()].flat().map((file) => [tracedIdOf(session.readIfSound(file)), file]),
    );
    return tracedFiles.get(id);
  };

  let laterTakes = 0;
  const created = session.createAllOrNone((create) => {
    for (const { file, read } of withProgress("Writing recordings", staged)) {
      const stem = stemOf(file);
      const recording = read();
      const held =
        keys.get(stem) ?? new HeldTakes(session, stem, filesByStem.get(stem) ?? [], older.get(file) ?? []);
      keys.set(stem, held);
      const id = tracedIdOf(recording);
      const twin = id && fileOfTraced(id);
      if (twin && keyStemOf(stemOf(twin)) === stem && gainsReply(session.readIfSound(twin), recording))
        completed.set(twin, recording);
      if (id === undefined ? held.claim(recording) : twin) continue;
      create(held.freeNames(), recording);
      if (held.count > 0) laterTakes++;
    }
    for (const [file, recording] of completed) session.replace(file, recording);
  });
  const imported = created + completed.size;
  return { imported, unchanged: staged.length - imported, laterTakes };
}
