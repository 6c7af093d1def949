/** A pairing of the first rows, as its last column and the pairing before that. */
type Path = { total: number; column: number; before?: Path };

/**
 * Gives each row a column, keeping their order, so that the pairs score the most. There are `spare` more columns than
 * rows, and the scores decide only which of them are left out. In a tie, the last ones are.
 */
export function pairInOrder<Row>(
  rows: Row[],
  spare: number,
  scoreOf: (row: Row, column: number, skipped: number) => number,
): number[] {
  // The entry at `skipped` is the best pairing of the rows so far that leaves out at most that many columns.
  let best: Path[] = [];
  for (const [index, row] of rows.entries()) {
    const earlier = best;
    best = [];
    for (let skipped = 0; skipped <= spare; skipped++) {
      const [before, rival, column] = [earlier[skipped], best.at(-1), index + skipped];
      const total = (before?.total ?? 0) + scoreOf(row, column, skipped);
      best.push(rival && rival.total >= total ? rival : { total, column, before });
    }
  }
  const columns: number[] = [];
  for (let path = best.at(-1); path; path = path.before) columns.push(path.column);
  return columns.reverse();
}
