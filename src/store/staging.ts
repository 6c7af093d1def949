import { hash, randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { RespoolError } from "../core/errors.js";
import type { Recording } from "../core/recording.js";
import { removeFolder, renameFile } from "../core/system/busy-files.js";
import { parseFile, serializeRecording } from "./format.js";
import { lockUpkeep } from "./lock.js";
import { type Manifest, serializeManifest } from "./manifest.js";
import { fileName, MANIFEST_FILE, parseFileName } from "./names.js";
import type { SessionStore } from "./store.js";
import { renameIfFree, writeFailure, writing } from "./writing.js";

const PREFIX = ".rekey-";
const PLAN = "plan";

const name = z.string().regex(/^[^./\\][^/\\]*$/);
const planSchema = z.object({
  /** Staged files, each with the name that it gets in the session, and the name that it had. */
  publish: z.array(z.tuple([name, name, name.optional()])),
  remove: z.array(name),
  /** The digest of each file when it was read. */
  seen: z.record(z.string(), z.string()).optional(),
  /** The files whose old versions go to the trash. */
  keep: z.array(name).optional(),
});
type Plan = z.infer<typeof planSchema>;

/** Gives a staged recording the first take from `file` on that is free. A proxy may have filled that name meanwhile. */
function addAsTake(session: SessionStore, staged: string, file: string, leaving: Set<string>): void {
  const { stem = "", take: first = 1 } = parseFileName(file) ?? {};
  for (let take = first; ; take++) {
    const name = fileName(stem, take);
    if (take > first && leaving.has(name)) continue;
    if (renameIfFree(staged, join(session.folder, name))) return;
    // A rekey that was cut short got this far.
    if (session.digest(name) === hash("sha256", fs.readFileSync(staged))) return;
  }
}

/** Each step can be done twice, so a plan that was cut short is simply carried out again. */
function carryOut(session: SessionStore, folder: string, { publish, remove, seen, keep = [] }: Plan): void {
  const leaving = new Set(remove);
  // A plan of release 0.1 has no digests.
  const isAsSeen = (file: string): boolean => !seen || (file in seen && session.digest(file) === seen[file]);
  for (const file of keep) if (isAsSeen(file)) session.keepInTrash(file, false);
  for (const [name, file, was] of publish) {
    const staged = join(folder, name);
    if (!fs.existsSync(staged)) continue;
    if (isAsSeen(file)) renameFile(staged, join(session.folder, file));
    // A file that was written anew under its own name is newer than the staged copy.
    else if (was !== file) addAsTake(session, staged, file, leaving);
  }
  // Should the new files have been cleaned away since, the old ones are all there is.
  if (publish.every(([, file, was]) => was === file || session.stamp(file)))
    for (const file of remove) if (isAsSeen(file)) session.erase(file);
  removeFolder(folder);
}

/** Completes a rekey that had written its plan, and forgets one that had not. */
function finishInterrupted(session: SessionStore): void {
  writing(session, () => {
    for (const leftover of fs.readdirSync(session.folder).filter((entry) => entry.startsWith(PREFIX))) {
      const folder = join(session.folder, leftover);
      const file = join(folder, PLAN);
      const plan = fs.existsSync(file)
        ? parseFile<Plan>(fs.readFileSync(file), session.shown(join(leftover, PLAN)), planSchema)
        : { publish: [], remove: [] };
      carryOut(session, folder, plan);
    }
  });
}

/**
 * Runs `work` while no other upkeep does, after completing a rewrite that was cut short. Recording takes no lock,
 * so `work` must check that a file is as it saw it before deleting it.
 */
export async function whileLocked<T>(session: SessionStore, work: () => T | Promise<T>): Promise<T> {
  const unlock = await lockUpkeep(session.folder).catch((error: unknown) => {
    throw writeFailure(session, error);
  });
  if (!unlock) {
    throw new RespoolError(
      "locked",
      `Another rekey, prune or import is still at work in ${session.shown()}. Try again when it has ended.`,
    );
  }
  try {
    finishInterrupted(session);
    return await work();
  } finally {
    writing(session, unlock);
  }
}

/**
 * A session's new files, kept in a hidden folder until all are written. A session changes as a whole,
 * because the tool result that shows a value to be sanitized is needed for every request after it. Use it inside `whileLocked`.
 */
export class Staging {
  readonly #folder: string;
  /** By the file that each replaces. */
  readonly #staged = new Map<string, string>();
  readonly #seen: Record<string, string> = {};
  readonly #withSecrets = new Set<string>();

  constructor(private readonly session: SessionStore) {
    this.#folder = join(session.folder, `${PREFIX}${randomUUID()}`);
  }

  /** Reads a file. Only one that was read, and that has not changed since, is replaced or removed. */
  read(file: string): Recording | undefined {
    this.#note(file);
    return this.session.read(file);
  }

  readManifest(): Manifest | undefined {
    this.#note(MANIFEST_FILE);
    return this.session.readManifest();
  }

  write(file: string, recording: Recording): void {
    this.#stage(file, serializeRecording(recording));
  }

  /** The file's old version holds a secret, so it does not go to the trash. */
  keepNoCopy(file: string): void {
    this.#withSecrets.add(file);
  }

  /** `moves` gives old and new names. A file that was not written anew keeps its bytes. Throws `changed_meanwhile` when one has changed. */
  commit(renames: readonly (readonly [string, string])[], remove: string[], manifest?: Manifest): void {
    if (manifest) this.#stage(MANIFEST_FILE, serializeManifest(manifest));
    const moves = manifest ? [...renames, [MANIFEST_FILE, MANIFEST_FILE] as const] : renames;
    if (moves.length + remove.length === 0) return;
    const changed = [...moves.map(([from]) => from), ...remove].find(
      (file) => this.session.digest(file) !== this.#seen[file],
    );
    if (changed) {
      throw new RespoolError(
        "changed_meanwhile",
        `${this.session.shown(changed)} keeps changing. Try again when nothing records over it.`,
      );
    }
    writing(this.session, () => {
      // A file that only changes its name loses nothing.
      const keep = [...this.#staged.keys()].filter((file) => !this.#withSecrets.has(file));
      for (const [file] of moves)
        if (!this.#staged.has(file)) this.#stage(file, fs.readFileSync(join(this.session.folder, file)));
      const publish = moves.map(([from, to]): [string, string, string] => [
        this.#staged.get(from) ?? "",
        to,
        from,
      ]);
      const plan: Plan = { publish, remove, seen: this.#seen, keep };
      if (moves.length > 0) {
        fs.writeFileSync(join(this.#folder, `${PLAN}.tmp`), JSON.stringify(plan));
        renameFile(join(this.#folder, `${PLAN}.tmp`), join(this.#folder, PLAN));
      }
      carryOut(this.session, this.#folder, plan);
    });
  }

  /** Forgets whatever was not committed, but leaves a written plan for the next run to complete. */
  discard(): void {
    if (!fs.existsSync(join(this.#folder, PLAN))) removeFolder(this.#folder);
  }

  /** Before the file is read, so that a write in between counts as a change. */
  #note(file: string): void {
    const digest = this.session.digest(file);
    if (digest) this.#seen[file] = digest;
  }

  #stage(file: string, content: string | Uint8Array): void {
    writing(this.session, () => {
      if (this.#staged.size === 0) {
        fs.mkdirSync(this.#folder);
        // A killed rekey leaves this folder behind.
        fs.writeFileSync(join(this.#folder, ".gitignore"), "*\n");
      }
      const staged = String(this.#staged.size);
      this.#staged.set(file, staged);
      fs.writeFileSync(join(this.#folder, staged), content);
    });
  }
}
