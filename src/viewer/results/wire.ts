// What the server sends to the results page.

import type { Leaderboard, Standing } from "../../evals/results.js";
import type { Page } from "../wire.js";

export interface EvaluationLink extends Pick<Leaderboard, "name" | "unfinished"> {
  /** Its folder, from the results folder on. */
  id: string;
  /** Absent when its leaderboard cannot be read. */
  passed?: boolean;
  best?: { model: string; winRate: number | null };
  writtenAt?: string;
}

export interface EvaluationList {
  dir: string;
  evaluations: EvaluationLink[];
}

export interface StandingView extends Standing {
  /** The score that gave the model its place, where its invalid scores made that lower than its win rate. */
  rankedAs?: number;
}

export interface LeaderboardView extends Leaderboard {
  models: StandingView[];
  scoredAt?: string;
}

export interface GridCell {
  model: string;
  /** The mean of the valid runs, or null when there is none. */
  score: number | null;
  /** The baseline's score, where the row has flipped. */
  before?: number;
  runs: number;
  invalid: number;
}

export interface GridRow {
  key: string;
  question: string;
  /** A model that was not asked has none. */
  cells: GridCell[];
  /** The filter leaves this row out, but the address names it. */
  isOutside?: true;
}

export const GRID_FILTERS = ["all", "losses", "flips", "invalid"] as const;
export type GridFilter = (typeof GRID_FILTERS)[number];

export interface Grid extends Page<GridRow> {
  filter: GridFilter;
  /** How many rows each filter keeps. */
  counts: Record<GridFilter, number>;
  /** Each model, with its number of losses, flips or invalid scores, as the filter says. */
  columns: { model: string; count: number }[];
}

/** A null score is an invalid one. */
export interface RunView {
  answer: string;
  score: number | null;
  error?: string;
  reason?: string;
  metrics: { name: string; score: number | null; reason: string }[];
}

export interface CellView {
  /** What the model was sent. The context is all but the instructions, the user's question and the last message. */
  conversation: { role: string; text: string; isContext: boolean }[];
  groundTruth?: string;
  runs: RunView[];
}
