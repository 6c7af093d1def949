// What leaderboard.json holds, and how its numbers read. The page is compiled with this too, so it needs nothing of Node's.

export const RESULTS_DIR = "eval-results";
export const LEADERBOARD_FILE = "leaderboard.json";
export const ROWS_FILE = "rows.jsonl";

export interface Estimate {
  mean: number;
  /** Null when all rows are of one conversation. */
  standardError: number | null;
  interval: [number, number];
}

/** One side's scores less the other's, over the rows on which both have a valid one. */
export interface Difference extends Estimate {
  rows: number;
  /** `same` when no row differs, and otherwise `unclear` when the interval holds 0. */
  verdict: "better" | "worse" | "same" | "unclear";
}

/** A row that went from a loss to a tie or a win, or back. */
export interface Flip {
  row: string;
  before: number;
  after: number;
}

/** One model's line. The three estimates are null when it has no valid score, and what is unknown is absent. */
export interface Standing {
  model: string;
  /** The mean over rows of each row's mean valid score. */
  winRate: number | null;
  interval: [number, number] | null;
  standardError: number | null;
  valid: number;
  invalid: number;
  /** The valid scores that are 0 because the model gave no answer. */
  failed: number;
  tokens?: number;
  judgeTokens?: number;
  /** What all of its own calls cost when they were made. */
  costUsd?: number;
  judgeCostUsd?: number;
  /** The median time of a rollout. */
  latencyMs?: number;
  /** An agent's calls that the capture could not answer. */
  uncapturedCalls?: number;
  /** Against the first model. */
  versusBest?: Difference;
  versusBaseline?: Difference & { flips: Flip[] };
}

export interface Leaderboard {
  name: string;
  passed: boolean;
  /** The latest run is under way or broke off, so the scores are those of an earlier one. */
  unfinished?: true;
  /** Why it did not pass. */
  failures: string[];
  /** What was left out, invalid or not compared. */
  notes: string[];
  rows: number;
  /** The independent conversations among those rows. */
  clusters: number;
  /** Rows that no model was asked, since they need a tool that cannot be offered. */
  leftOut: number;
  /** Best first. */
  models: Standing[];
  /** Every pair, the higher ranked first. */
  comparisons: (Difference & { model: string; versus: string })[];
}

/** Under `ahaJudge`, a half is level with the ground truth. */
export const isLoss = (score: number): boolean => score < 0.5;
export const isFlip = (before: number, after: number): boolean => isLoss(before) !== isLoss(after);

export const formatPercent = (share: number): string => `${(share * 100).toFixed(1)}%`;
export const formatPoints = (share: number): string => `${share > 0 ? "+" : ""}${(share * 100).toFixed(1)}`;

export const formatDifference = ({ mean, interval, verdict }: Difference): string =>
  verdict === "same"
    ? verdict
    : `${formatPoints(mean)} (${interval.map(formatPoints).join(" to ")}) ${verdict}`;
