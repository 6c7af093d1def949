// The rows of an evaluation by its models. Every figure comes from the leaderboard, or from the code that made it.

import { groupBy } from "../../core/collections.js";
import { excerpt } from "../../core/printable.js";
import { meanOfRuns } from "../../evals/leaderboard.js";
import { type Flip, isLoss, type Leaderboard } from "../../evals/results.js";
import { type EvaluationRow, validScore } from "../../evals/rows/schema.js";
import { pageOf } from "../paging.js";
import { holdsEvery, termsOf } from "../terms.js";
import { PAGE_SIZE } from "../wire.js";
import { cellView, entrantOf, keyOf, questionOf, textsInCell } from "./answers.js";
import { GRID_FILTERS, type Grid, type GridCell, type GridFilter, type GridRow } from "./wire.js";

export interface GridQuery {
  filter?: string;
  /** The one model whose cells the filter and the search look at. */
  only?: string;
  find?: string;
  offset?: number;
  /** The key of a row to show whatever the rest says. Its page is the one that is given. */
  row?: string;
}

/** How many of a cell's scores a filter counts. The test counts each invalid run. */
const COUNTS: Record<GridFilter, (cell: GridCell) => number> = {
  all: () => 1,
  losses: ({ score }) => Number(score !== null && isLoss(score)),
  flips: ({ before }) => Number(before !== undefined),
  invalid: ({ invalid }) => invalid,
};

const cellOf = (model: string, runs: EvaluationRow[], flip: Flip | undefined): GridCell => ({
  model,
  score: meanOfRuns(runs) ?? null,
  before: flip?.before,
  runs: runs.length,
  invalid: runs.filter((run) => validScore(run) === undefined).length,
});

const textsOf = (runs: EvaluationRow[]): string[] => (runs[0] ? textsInCell(cellView(runs, runs[0])) : []);

export function gridOf({ models }: Leaderboard, scored: EvaluationRow[], query: GridQuery): Grid {
  const names = models.map(({ model }) => model);
  const only = names.find((model) => model === query.only);
  const counts = (model: string): boolean => only === undefined || model === only;
  const flips = new Map(
    models.map(({ model, versusBaseline }) => [
      model,
      groupBy(versusBaseline?.flips ?? [], ({ row }) => row),
    ]),
  );
  const terms = termsOf(query.find);

  const found = new Set<GridRow>();
  const all = [...groupBy(scored, keyOf)].map(([key, rows]): GridRow => {
    const byModel = [...groupBy(rows, entrantOf)];
    const cells = byModel.map(([model, runs]) => cellOf(model, runs, flips.get(model)?.get(key)?.[0]));
    const row = { key, question: excerpt(rows[0] ? questionOf(rows[0]) : "", 160), cells };
    const searched = byModel.flatMap(([model, runs]) => (counts(model) ? [runs] : []));
    if (terms.length === 0 || holdsEvery([key, ...searched.flatMap(textsOf)], terms)) found.add(row);
    return row;
  });
  const passing = (filter: GridFilter): GridRow[] =>
    [...found].filter(({ cells }) => cells.some((cell) => counts(cell.model) && COUNTS[filter](cell) > 0));

  const filter = GRID_FILTERS.find((name) => name === query.filter) ?? "all";
  const kept = new Set(passing(filter));
  const rows = all.filter((row) => kept.has(row) || row.key === query.row);
  const linked = rows.findIndex(({ key }) => key === query.row);
  const page = pageOf(rows, linked === -1 ? query.offset : linked - (linked % PAGE_SIZE));
  const cells = groupBy(
    [...found].flatMap((row) => row.cells),
    ({ model }) => model,
  );
  return {
    ...page,
    rows: page.rows.map((row) => (kept.has(row) ? row : { ...row, isOutside: true })),
    filter,
    counts: Object.fromEntries(GRID_FILTERS.map((name) => [name, passing(name).length])) as Grid["counts"],
    columns: [...names.filter(counts), ...names.filter((model) => !counts(model))].map((model) => ({
      model,
      count: (cells.get(model) ?? []).reduce((sum, cell) => sum + COUNTS[filter](cell), 0),
    })),
  };
}
