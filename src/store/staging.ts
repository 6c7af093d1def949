import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { messageOf, RespoolError } from "../core/errors.js";
import type { Recording } from "../core/recording.js";
import { parseFile, serializeRecording } from "./format.js";
import { type Manifest, serializeManifest } from "./manifest.js";
import { MANIFEST_FILE } from "./names.js";
import type { Rewrite, SessionStore } from "./store.js";

const PREFIX = ".rekey-";
const PLAN = "plan";

const name = z.string().regex(/^[^./\\][^/\\]*$/);
const planSchema = z.object({
  /** Staged files, each with the name that it gets in the session. */
  publish: z.array(z.tuple([name, name])),
  remove: z.array(name),
});
type Plan = z.infer<typeof planSchema>;

function writing<T>(session: SessionStore, write: () => T): T {
  try {
    return write();
  } catch (error) {
    if (error instanceof RespoolError) throw error;
    throw new RespoolError(
      "write_failed",
      `Cannot write to ${session.shown()}: ${messageOf(error)}. Nothing is lost. ` +
        "Free some space or make the folder writable, then run `respool rekey` again.",
    );
  }
}

/** Each step can be done twice, so a plan that was cut short is simply carried out again. */
function carryOut(session: SessionStore, folder: string, { publish, remove }: Plan): void {
  for (const [staged, file] of publish)
    if (fs.existsSync(join(folder, staged))) fs.renameSync(join(folder, staged), join(session.folder, file));
  // Should the new files have been cleaned away since, the old ones are all there is.
  if (publish.every(([, file]) => session.stamp(file))) for (const file of remove) session.remove(file);
  fs.rmSync(folder, { recursive: true, force: true });
}

const leftoversOf = (session: SessionStore): string[] =>
  fs.readdirSync(session.folder).filter((entry) => entry.startsWith(PREFIX));

/** Completes a rekey that had written its plan, and forgets one that had not. */
function finishInterrupted(session: SessionStore): void {
  writing(session, () => {
    for (const leftover of leftoversOf(session)) {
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
 * A session's new files, kept in a hidden folder until all are written. A session changes as a whole,
 * because the tool result that shows a value to be sanitized is needed for every request after it.
 */
export class Staging implements Rewrite {
  readonly #folder: string;
  /** By the file that each replaces. */
  readonly #staged = new Map<string, string>();

  constructor(private readonly session: SessionStore) {
    finishInterrupted(session);
    this.#folder = join(session.folder, `${PREFIX}${randomUUID()}`);
  }

  write(file: string, recording: Recording): void {
    this.#stage(file, serializeRecording(recording));
  }

  #stage(file: string, content: string | Uint8Array): void {
    writing(this.session, () => {
      if (this.#staged.size === 0) fs.mkdirSync(this.#folder);
      const staged = String(this.#staged.size);
      this.#staged.set(file, staged);
      fs.writeFileSync(join(this.#folder, staged), content);
    });
  }

  commit(renames: readonly (readonly [string, string])[], remove: string[], manifest?: Manifest): void {
    if (manifest) this.#stage(MANIFEST_FILE, serializeManifest(manifest));
    const moves = manifest ? [...renames, [MANIFEST_FILE, MANIFEST_FILE] as const] : renames;
    if (moves.length + remove.length === 0) return;
    writing(this.session, () => {
      for (const [file] of moves)
        if (!this.#staged.has(file)) this.#stage(file, fs.readFileSync(join(this.session.folder, file)));
      const plan: Plan = { publish: moves.map(([from, to]) => [this.#staged.get(from) ?? "", to]), remove };
      if (moves.length > 0) {
        fs.writeFileSync(join(this.#folder, `${PLAN}.tmp`), JSON.stringify(plan));
        fs.renameSync(join(this.#folder, `${PLAN}.tmp`), join(this.#folder, PLAN));
      }
      carryOut(this.session, this.#folder, plan);
    });
  }

  /** Leaves a written plan for the next run to complete. */
  discard(): void {
    if (!fs.existsSync(join(this.#folder, PLAN))) fs.rmSync(this.#folder, { recursive: true, force: true });
  }
}
