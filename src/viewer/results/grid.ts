// The rows of an evaluation by its models. Every figure comes from the leaderboard, or from the code that made it.

import { groupBy } from "../../core/collections.js";
import { excerpt } from "../../core/printable.js";
import { meanOfRuns } from "../../evals/leaderboard.js";
import { type Flip, isLoss, type Leaderboard } from "../../evals/results.js";
import { type EvaluationRow, validScore } from "../../evals/rows/schema.js";
import { numberIn, pageOf, type Query } from "../paging.js";
import { holdsEvery, termsOf } from "../terms.js";
import { PAGE_SIZE } from "../wire.js";
import { cellView, entrantOf, keyOf, questionOf, textsInCell } from "./answers.js";

const cellOf = (model: string, runs: EvaluationRow[], flip: Flip | undefined) => ({
  model,
  /** The mean of the valid runs, or null when there is none. */
  score: meanOfRuns(runs) ?? null,
  /** The baseline's score, where the row has flipped. */
  before: flip?.before,
  runs: runs.length,
  invalid: runs.filter((run) => validScore(run) === undefined).length,
});

export type GridCell = ReturnType<typeof cellOf>;

export interface GridRow {
  key: string;
  question: string;
  /** A model that was not asked has none. */
  cells: GridCell[];
  /** The filter leaves this row out, but the address names it. */
  isOutside?: true;
}

const FILTERS = ["all", "losses", "flips", "invalid"] as const;
type GridFilter = (typeof FILTERS)[number];

/** How many of a cell's scores a filter counts. The test counts each invalid run. */
const COUNTS: Record<GridFilter, (cell: GridCell) => number> = {
  all: () => 1,
  losses: ({ score }) => Number(score !== null && isLoss(score)),
  flips: ({ before }) => Number(before !== undefined),
  invalid: ({ invalid }) => invalid,
};

const textsOf = (runs: EvaluationRow[]): string[] => (runs[0] ? textsInCell(cellView(runs, runs[0])) : []);

/**
 * The query's `only` is the one model whose cells `filter` and `find` look at. Its `row` is the key of a row to show
 * whatever the rest says, and that row's page is the one that is given.
 */
export function gridOf({ models }: Leaderboard, scored: EvaluationRow[], query: Query) {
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

  const filter = FILTERS.find((name) => name === query.filter) ?? "all";
  const kept = new Set(passing(filter));
  const rows = all.filter((row) => kept.has(row) || row.key === query.row);
  const linked = rows.findIndex(({ key }) => key === query.row);
  const page = pageOf(rows, linked === -1 ? numberIn(query, "offset") : linked - (linked % PAGE_SIZE));
  const cells = groupBy(
    [...found].flatMap((row) => row.cells),
    ({ model }) => model,
  );
  return {
    ...page,
    rows: page.rows.map((row): GridRow => (kept.has(row) ? row : { ...row, isOutside: true })),
    filter,
    /** How many rows each filter keeps. */
    counts: Object.fromEntries(FILTERS.map((name) => [name, passing(name).length])),
    /** Each model, with its number of losses, flips or invalid scores, as the filter says. */
    columns: [...names.filter(counts), ...names.filter((model) => !counts(model))].map((model) => ({
      model,
      count: (cells.get(model) ?? []).reduce((sum, cell) => sum + COUNTS[filter](cell), 0),
    })),
  };
}
