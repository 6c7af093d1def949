import type { JsonObject } from "../core/json.js";
import type { Entry } from "../store/entries.js";
import { parseFileName, sessionFolder } from "../store/names.js";

export interface Timing {
  startedAt?: string;
  finishedAt?: string;
  durationMs?: number;
}

export function timingOf(startedAt: string | undefined, durationMs: number | undefined): Timing {
  if (startedAt === undefined || durationMs === undefined) return {};
  return {
    startedAt,
    finishedAt: new Date(Date.parse(startedAt) + durationMs).toJSON() ?? undefined,
    durationMs,
  };
}

export const timingOfEntry = (entry: Entry | undefined): Timing =>
  timingOf(entry?.recording.recordedAt, entry?.recording.durationMs);

/** In vitest-evals' shape. The path starts inside the recordings folder. */
export function replayOf(entry: Entry | undefined, session: string): JsonObject | undefined {
  if (!entry?.file) return undefined;
  return {
    status: entry.outcome === "replayed" ? "replayed" : "recorded",
    recordingPath: `${sessionFolder(session)}/${entry.file}`,
    cacheKey: parseFileName(entry.file)?.key,
  };
}
