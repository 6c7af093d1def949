import type { TotalCost } from "./dollars.js";

/** What a listing says of one session. The viewer's page reads it too, so it needs nothing of Node's. */
export interface SessionTotals extends TotalCost {
  name: string;
  /** API calls and tool executions, without the obsolete ones. */
  calls: number;
  tools: number;
  models: string[];
  tokens: number;
  /** Of its newest current recording. */
  recordedAt: string | null;
  /** How many of the calls have an accepted answer, if any has. */
  accepted?: number;
  obsolete: number;
  damaged: number;
}
