// What the server sends to the results page.

import type { Page } from "./wire.js";

export interface EvaluationLink {
  /** Its folder, from the results folder on. */
  id: string;
  name: string;
  /** Absent when its leaderboard cannot be read. */
  passed?: boolean;
  best?: { model: string; winRate: number | null };
  writtenAt: string;
}

export interface EvaluationList {
  dir: string;
  evaluations: EvaluationLink[];
}

export interface GridCell {
  /** The mean of the valid runs, or null when there is none. */
  score: number | null;
  /** The baseline's score. */
  before?: number;
}

export interface GridRow {
  key: string;
  question: string;
  /** In the leaderboard's order. Null where a model was not asked. */
  cells: (GridCell | null)[];
}

export const GRID_FILTERS = ["all", "losses", "flips", "invalid"] as const;
export type GridFilter = (typeof GRID_FILTERS)[number];

export interface Grid extends Page<GridRow> {
  counts: Record<GridFilter, number>;
}

export interface CellView {
  conversation: { role: string; text: string }[];
  groundTruth?: string;
  before?: number;
  runs: {
    answer: string;
    score: number | null;
    reason?: string;
    metrics: { name: string; score: number; reason: string }[];
  }[];
}
