import { RespoolError } from "../../core/errors.js";
import { rankedScore } from "../../evals/leaderboard.js";
import type { Standing } from "../../evals/results.js";
import type { Query } from "../paging.js";
import { cellView, entrantOf, keyOf } from "./answers.js";
import type { ResultsFolder } from "./folder.js";
import { gridOf } from "./grid.js";

export interface StandingView extends Standing {
  /** The score that gave the model its place, where its invalid scores made that lower than its win rate. */
  rankedAs?: number;
}

function standingView(standing: Standing): StandingView {
  const rankedAs = rankedScore(standing);
  return standing.winRate !== null && rankedAs < standing.winRate ? { ...standing, rankedAs } : standing;
}

/** An evaluation's leaderboard, and the rows behind each score. Each takes `?evaluation=`. */
export const resultsViews = (results: ResultsFolder) => ({
  async leaderboard({ evaluation }: Query) {
    const leaderboard = await results.leaderboard(evaluation);
    return { ...leaderboard, models: leaderboard.models.map(standingView) };
  },
  async grid({ evaluation, ...query }: Query) {
    return gridOf(await results.leaderboard(evaluation), await results.rows(evaluation), query);
  },
  async cell({ evaluation, row = "", model = "" }: Query) {
    const rows = await results.rows(evaluation);
    const runs = rows.filter((run) => keyOf(run) === row && entrantOf(run) === model);
    if (runs[0]) return cellView(runs, runs[0]);
    throw new RespoolError("unknown_row", "The last run has no such answer. Choose a cell again.", 404);
  },
});
