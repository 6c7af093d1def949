// The results that evaluations wrote: their leaderboards, and the rows behind each score.

import { readdir, readFile, stat } from "node:fs/promises";
import { basename, dirname, join, resolve, sep } from "node:path";
import { type Context, Hono } from "hono";
import * as z from "zod";
import { groupBy } from "../core/collections.js";
import { describeIssue, messageOf, RespoolError } from "../core/errors.js";
import { asNumber, asString } from "../core/json/values.js";
import { excerpt } from "../core/printable.js";
import { utf8Text } from "../core/utf8.js";
import { isFlip, isLoss, LEADERBOARD_FILE, type Leaderboard, ROWS_FILE } from "../evals/results.js";
import { readRows } from "../evals/row-files.js";
import { contentText, messageText } from "../evals/rows/message-text.js";
import { type EvaluationRow, type Message, validScore } from "../evals/rows/schema.js";
import { mean } from "../evals/statistics.js";
import type { Secrets } from "../redaction/secrets.js";
import { numberIn, pageOf } from "./paging.js";
import type {
  CellView,
  EvaluationLink,
  EvaluationList,
  Grid,
  GridCell,
  GridFilter,
  GridRow,
} from "./results-wire.js";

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

const extraOf = (row: EvaluationRow): Record<string, unknown> => row.execution_metadata?.extra ?? {};
const keyOf = (row: EvaluationRow): string =>
  asString(extraOf(row).row_key) ?? row.input_metadata.row_id ?? "";
const entrantOf = (row: EvaluationRow): string =>
  asString(extraOf(row).entrant) ?? row.input_metadata.completion_params.model ?? "";
const runsOf = (rows: EvaluationRow[], model: string | undefined): EvaluationRow[] =>
  rows.filter((row) => entrantOf(row) === model);

/** Where the model's part begins. An agent's is many messages long. */
function answerStart(row: EvaluationRow): number {
  const { messages } = row;
  const isAgents = extraOf(row).uncaptured_tool_calls !== undefined;
  if (isAgents) return messages.findLastIndex(({ role }) => role === "user") + 1;
  const wasAnswered =
    messages.at(-1)?.role === "assistant" && !row.evaluation_result?.error?.startsWith("The rollout");
  return messages.length - (wasAnswered ? 1 : 0);
}

function cellOf(runs: EvaluationRow[]): GridCell | null {
  const scores = runs.flatMap((row) => validScore(row) ?? []);
  return runs[0]
    ? { score: scores.length > 0 ? mean(scores) : null, before: asNumber(extraOf(runs[0]).baseline_score) }
    : null;
}

const SHOWS: Record<GridFilter, (cell: GridCell) => boolean> = {
  all: () => true,
  losses: ({ score }) => score !== null && isLoss(score),
  flips: ({ score, before }) => score !== null && before !== undefined && isFlip(before, score),
  invalid: ({ score }) => score === null,
};

const withoutRole = (text: string): string => text.replace(/^assistant: \n?/, "");
const spoken = (message: Message): string => withoutRole(messageText({ ...message, role: "assistant" }));

function cellView(runs: EvaluationRow[], first: EvaluationRow): CellView {
  const truth = first.ground_truth;
  return {
    conversation: first.messages
      .slice(0, answerStart(first))
      .map((message) => ({ role: message.role, text: spoken(message) })),
    groundTruth: truth == null ? undefined : withoutRole(asString(truth) ?? JSON.stringify(truth, null, 2)),
    before: asNumber(extraOf(first).baseline_score),
    runs: runs.map((row) => ({
      answer: row.messages
        .slice(answerStart(row))
        .map((message) => (message.role === "tool" ? `→ ${spoken(message)}` : spoken(message)))
        .join("\n"),
      score: validScore(row) ?? null,
      reason: row.evaluation_result?.error ?? row.evaluation_result?.reason ?? undefined,
      metrics: Object.entries(row.evaluation_result?.metrics ?? {}).map(([name, { score, reason }]) => ({
        name,
        score,
        reason,
      })),
    })),
  };
}

/** Each but the list takes `?evaluation=`, which is looked up among the folders found and never used as a path. */
export function resultsRoutes(resultsDir: string, secrets: Secrets): Hono {
  const dir = resolve(resultsDir);
  const findIds = async (): Promise<string[]> => {
    const files = await readdir(dir, { recursive: true }).catch(() => []);
    return files
      .filter((file) => basename(file) === LEADERBOARD_FILE)
      .map((file) => dirname(file).replaceAll(sep, "/"));
  };
  const folderOf = async ({ req }: Context): Promise<string> => {
    const id = (await findIds()).find((found) => found === req.query("evaluation"));
    if (id) return join(dir, id);
    throw new RespoolError(
      "unknown_evaluation",
      `${dir} holds no such evaluation. Run it, or check --results.`,
      404,
    );
  };

  // One evaluation's rows are kept, since each click on the grid needs them.
  let open: { stamp: string; byKey: Promise<Map<string, EvaluationRow[]>> } | undefined;
  const rowsIn = async (folder: string): Promise<Map<string, EvaluationRow[]>> => {
    const path = join(folder, ROWS_FILE);
    const stamp = `${path} ${(await stat(path).catch(() => undefined))?.ctimeMs}`;
    if (open?.stamp !== stamp)
      open = {
        stamp,
        byKey: readRows(path).then((rows) => groupBy(secrets.shown(rows), keyOf)),
      };
    return open.byKey;
  };

  const leaderboardIn = async (folder: string): ReturnType<typeof readLeaderboard> =>
    secrets.shown(await readLeaderboard(folder));

  const linkTo = async (id: string): Promise<EvaluationLink> => {
    const { name = id, passed, models } = (await leaderboardIn(join(dir, id)).catch(() => undefined)) ?? {};
    const { mtime } = await stat(join(dir, id, LEADERBOARD_FILE));
    const best = models?.[0] && { model: models[0].model, winRate: models[0].winRate };
    return { id, name, passed, best, writtenAt: mtime.toISOString() };
  };

  const app = new Hono();
  app.get("/evaluations", async (context) =>
    context.json<EvaluationList>({
      dir,
      evaluations: await Promise.all((await findIds()).sort().map(linkTo)),
    }),
  );
  app.get("/leaderboard", async (context) => context.json(await leaderboardIn(await folderOf(context))));
  app.get("/grid", async (context) => {
    const folder = await folderOf(context);
    const { models } = await leaderboardIn(folder);
    const all = [...(await rowsIn(folder))].map(([key, rows]): GridRow => {
      const asked = rows[0]?.messages.slice(0, answerStart(rows[0])).at(-1);
      const cells = models.map(({ model }) => cellOf(runsOf(rows, model)));
      return { key, question: excerpt(contentText(asked?.content), 160), cells };
    });
    const filtered = new Map(
      Object.entries(SHOWS).map(([name, shows]) => [
        name,
        all.filter(({ cells }) => cells.some((cell) => cell && shows(cell))),
      ]),
    );
    const counts = Object.fromEntries(
      [...filtered].map(([name, { length }]) => [name, length]),
    ) as Grid["counts"];
    const rows = filtered.get(context.req.query("filter") ?? "all") ?? all;
    return context.json<Grid>({ ...pageOf(rows, numberIn(context, "offset")), counts });
  });
  app.get("/cell", async (context) => {
    const rows = (await rowsIn(await folderOf(context))).get(context.req.query("row") ?? "") ?? [];
    const runs = runsOf(rows, context.req.query("model"));
    if (runs[0]) return context.json(cellView(runs, runs[0]));
    throw new RespoolError("unknown_row", "The last run has no such answer. Choose a cell again.", 404);
  });
  return app;
}
