// Pairs expected calls with the calls that were made, so that the pairs earn the most credit in all.
import { munkres } from "munkres";

/** What each pair would earn: a row for each expected call, and a column for each call that was made. */
export type Credits = number[][];
export type Pair = [expected: number, made: number];

const creditAt = (credits: Credits, row: number, column: number): number => credits[row]?.[column] ?? 0;

export function pairInAnyOrder(credits: Credits): Pair[] {
  const costs = credits.map((row) => row.map((credit) => 1 - credit));
  return munkres(costs).filter(([row, column]) => creditAt(credits, row, column) > 0);
}

/** No two pairs cross. This is the longest common subsequence, with weights. */
export function pairInOrder(credits: Credits): Pair[] {
  const columns = credits[0]?.length ?? 0;
  // The most that the calls from this row and this column on can earn.
  const best: Credits = credits.map(() => new Array(columns).fill(0));
  const ifPaired = (row: number, column: number): number =>
    creditAt(credits, row, column) + creditAt(best, row + 1, column + 1);
  for (const [row, cells] of [...best.entries()].reverse()) {
    for (let column = columns - 1; column >= 0; column--) {
      const ifSkipped = Math.max(creditAt(best, row + 1, column), creditAt(best, row, column + 1));
      cells[column] = Math.max(ifPaired(row, column), ifSkipped);
    }
  }

  const pairs: Pair[] = [];
  for (let [row, column] = [0, 0]; row < credits.length && column < columns; ) {
    const most = creditAt(best, row, column);
    if (creditAt(credits, row, column) > 0 && ifPaired(row, column) === most) pairs.push([row++, column++]);
    else if (creditAt(best, row + 1, column) === most) row++;
    else column++;
  }
  return pairs;
}
