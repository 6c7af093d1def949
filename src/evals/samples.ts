import pLimit from "p-limit";
import { digest } from "../core/digest.js";
import { type CompletionParams, withoutConnection } from "./provider.js";
import { messageDigest, withoutTrailingAnswers } from "./rows/message-text.js";
import type { EvaluationRow } from "./rows/schema.js";

/** One answer of one model to one row, on its way to a score. */
export interface Sample {
  row: EvaluationRow;
  /** The row's place in the dataset. */
  rowIndex: number;
  /** The line of the leaderboard that it counts toward. */
  entrant: string;
  params: CompletionParams;
  /** Equal for rows that ask the same. */
  question: string;
}

const UNKNOWN_MODEL = "unknown model";

/** The model's name, with what tells it from other entries for the same model. */
function entrantNames(entries: readonly CompletionParams[]): string[] {
  const names = entries.map((entry) => {
    const others = entries.filter(({ model }) => model === entry.model);
    const differing = Object.entries(withoutConnection(entry))
      .map(([name, value]) => [name, JSON.stringify(value)] as const)
      .filter(([name, value]) => value && others.some((other) => JSON.stringify(other[name]) !== value));
    return differing.length
      ? `${entry.model} (${differing.map((pair) => pair.join("=")).join(", ")})`
      : entry.model;
  });
  return names.map((name, index) =>
    names.indexOf(name) === names.lastIndexOf(name) ? name : `${name} #${index + 1}`,
  );
}

/** By model, then row, then run. Without `entries`, each row stands for the model that it names. */
export function samplesOf(
  rows: EvaluationRow[],
  entries: readonly CompletionParams[] | undefined,
  numRuns: number,
): Sample[] {
  const names = entrantNames(entries ?? []);
  // Sorted, because the order of parallel results is not in a recording's key.
  const questions = rows.map(({ messages }) =>
    digest(withoutTrailingAnswers(messages).map(messageDigest).sort().join()),
  );
  return (entries ?? [undefined]).flatMap((entry, entryIndex) =>
    rows.flatMap(({ evaluation_result, ...row }, rowIndex) => {
      const own = row.input_metadata.completion_params;
      const params = entry ?? { ...withoutConnection(own), model: own.model ?? UNKNOWN_MODEL };
      return Array.from({ length: numRuns }, (_, run) => ({
        row: {
          ...row,
          input_metadata: { ...row.input_metadata, completion_params: withoutConnection(entry ?? own) },
          execution_metadata: { ...row.execution_metadata, run_id: String(run + 1) },
        },
        rowIndex,
        entrant: names[entryIndex] ?? params.model,
        params,
        question: questions[rowIndex] ?? "",
      }));
    }),
  );
}

/**
 * Identical requests get their takes in order of arrival. So samples that could send the same request share a
 * lane and go one after another, in the same order every time, and only different lanes run side by side.
 */
export async function inLanes(
  samples: Sample[],
  laneOf: (sample: Sample) => string,
  concurrency: number,
  work: (sample: Sample) => Promise<void>,
): Promise<void> {
  const lanes = new Map<string, Sample[]>();
  for (const sample of samples) {
    const lane = lanes.get(laneOf(sample)) ?? [];
    lane.push(sample);
    lanes.set(laneOf(sample), lane);
  }
  const limit = pLimit(concurrency);
  const walk = async (lane: Sample[]): Promise<void> => {
    for (const sample of lane) await work(sample);
  };
  await Promise.all([...lanes.values()].map((lane) => limit(walk, lane)));
}
