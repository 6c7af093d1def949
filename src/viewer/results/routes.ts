import { Hono } from "hono";
import { RespoolError } from "../../core/errors.js";
import { rankedScore } from "../../evals/leaderboard.js";
import type { Standing } from "../../evals/results.js";
import { numberIn } from "../paging.js";
import { cellView, entrantOf, keyOf } from "./answers.js";
import type { ResultsFolder } from "./folder.js";
import { gridOf } from "./grid.js";
import type { LeaderboardView, StandingView } from "./wire.js";

function standingView(standing: Standing): StandingView {
  const rankedAs = rankedScore(standing);
  return standing.winRate !== null && rankedAs < standing.winRate ? { ...standing, rankedAs } : standing;
}

/** An evaluation's leaderboard, and the rows behind each score. Each takes `?evaluation=`. */
export function resultsRoutes(results: ResultsFolder): Hono {
  const app = new Hono();
  app.get("/leaderboard", async (context) => {
    const leaderboard = await results.leaderboard(context.req.query("evaluation"));
    return context.json<LeaderboardView>({ ...leaderboard, models: leaderboard.models.map(standingView) });
  });
  app.get("/grid", async (context) => {
    const { evaluation, filter, only, find, row } = context.req.query();
    const query = { filter, only, find, row, offset: numberIn(context, "offset") };
    return context.json(gridOf(await results.leaderboard(evaluation), await results.rows(evaluation), query));
  });
  app.get("/cell", async (context) => {
    const { evaluation, row = "", model = "" } = context.req.query();
    const runs = (await results.rows(evaluation)).filter(
      (run) => keyOf(run) === row && entrantOf(run) === model,
    );
    if (runs[0]) return context.json(cellView(runs, runs[0]));
    throw new RespoolError("unknown_row", "The last run has no such answer. Choose a cell again.", 404);
  });
  return app;
}
