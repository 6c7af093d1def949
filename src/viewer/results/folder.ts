// Reads the results that evaluations wrote. All of it passes the redactor here.

import { readdir, readFile, stat } from "node:fs/promises";
import { basename, dirname, join, resolve, sep } from "node:path";
import * as z from "zod";
import { describeIssue, messageOf, RespoolError } from "../../core/errors.js";
import { utf8Text } from "../../core/utf8.js";
import { LEADERBOARD_FILE, type Leaderboard, ROWS_FILE } from "../../evals/results.js";
import { readRows } from "../../evals/row-files.js";
import type { EvaluationRow } from "../../evals/rows/schema.js";
import type { Secrets } from "../../redaction/secrets.js";
import { stampOf, untilChanged } from "../watch.js";

const list = z.array(z.unknown()).default([]);
/** Enough to draw it. Release 0.1 wrote only `name` and `models`. */
const leaderboardSchema = z.looseObject({
  name: z.string(),
  models: z.array(z.looseObject({ model: z.string(), winRate: z.number().nullable() })),
  failures: list,
  notes: list,
  comparisons: list,
});

async function readLeaderboard(folder: string): Promise<Leaderboard> {
  const path = join(folder, LEADERBOARD_FILE);
  try {
    return leaderboardSchema.parse(JSON.parse(utf8Text(await readFile(path)))) as unknown as Leaderboard;
  } catch (error) {
    const cause = error instanceof z.ZodError ? describeIssue(error) : messageOf(error);
    throw new RespoolError("damaged_file", `Cannot read ${path}: ${cause}. Run the evaluation again.`);
  }
}

/** The files hold no date, so that a replay writes the same leaderboard. */
const writtenAt = async (folder: string, file: string): Promise<string | undefined> =>
  (await stat(join(folder, file)).catch(() => undefined))?.mtime.toISOString();

/** `id` is the evaluation's folder, from the results folder on. `passed` is absent when its leaderboard cannot be read. */
async function linkTo(id: string, folder: string, secrets: Secrets) {
  const leaderboard = await readLeaderboard(folder).catch(() => undefined);
  const { name = id, passed, unfinished, models } = secrets.shown(leaderboard) ?? {};
  const first = unfinished ? undefined : models?.[0];
  const best = first && { model: first.model, winRate: first.winRate };
  return { id, name, passed, unfinished, best, writtenAt: await writtenAt(folder, LEADERBOARD_FILE) };
}

export type EvaluationLink = Awaited<ReturnType<typeof linkTo>>;

export class ResultsFolder {
  readonly dir: string;
  readonly #links = untilChanged<Promise<EvaluationLink[]>>();
  /** One evaluation's rows are kept, since each click on the grid needs them. */
  readonly #rows = untilChanged<Promise<EvaluationRow[]>>();

  constructor(
    dir: string,
    private readonly secrets: Secrets,
  ) {
    this.dir = resolve(dir);
  }

  async links(): Promise<EvaluationLink[]> {
    const folders = await this.#folders();
    const files = [...folders.values()].flatMap((folder) =>
      [LEADERBOARD_FILE, ROWS_FILE].map((file) => join(folder, file)),
    );
    return this.#links(this.#stampOf(files), () =>
      Promise.all([...folders].map(([id, folder]) => linkTo(id, folder, this.secrets))),
    );
  }

  async leaderboard(id: string | undefined): Promise<Leaderboard & { scoredAt?: string }> {
    const folder = await this.#folderOf(id);
    const leaderboard = this.secrets.shown(await readLeaderboard(folder));
    return { ...leaderboard, scoredAt: await writtenAt(folder, ROWS_FILE) };
  }

  async rows(id: string | undefined): Promise<EvaluationRow[]> {
    const path = join(await this.#folderOf(id), ROWS_FILE);
    return this.#rows(this.#stampOf([path]), async () => this.secrets.shown(await readRows(path)));
  }

  /** What was read before a secret became known must be read again. */
  #stampOf(files: string[]): string {
    return `${this.secrets.generation} ${stampOf(files)}`;
  }

  /** Each evaluation's folder by its id. A folder is named after its test, whose name may hold a secret. */
  async #folders(): Promise<Map<string, string>> {
    const files = await readdir(this.dir, { recursive: true }).catch(() => []);
    const paths = files.filter((file) => basename(file) === LEADERBOARD_FILE).map(dirname);
    return new Map(
      paths.sort().map((path) => [this.secrets.slugs(path.replaceAll(sep, "/")), join(this.dir, path)]),
    );
  }

  /** An id is looked up among the folders found, and never used as a path. */
  async #folderOf(id = ""): Promise<string> {
    const folder = (await this.#folders()).get(id);
    if (folder) return folder;
    const message = `${this.dir} holds no such evaluation. Run it, or check --results.`;
    throw new RespoolError("unknown_evaluation", message, 404);
  }
}
