import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import { getOrInsert, groupBy } from "../core/collections.js";
import { digest } from "../core/digest.js";
import { RespoolError } from "../core/errors.js";
import { type CompletionParams, withoutConnection } from "./provider.js";
import { isInstruction, taskParams } from "./requests.js";
import type { RolloutProcessor } from "./rollout.js";
import { messageDigest, withoutTrailingAnswers } from "./rows/message-text.js";
import { type EvaluationRow, type Message, withWholeToolLoop } from "./rows/schema.js";
import type { PaidCall } from "./spending.js";

/** One answer of one model to one row, on its way to a score. */
export interface Sample {
  row: EvaluationRow;
  /** Pairs it with the other models' answers and with the baseline: the row's id, made unique. */
  rowKey: string;
  /** Equal for the rows of one conversation. */
  cluster: string;
  /** Its row's index in the dataset. */
  place: number;
  /** From 1. */
  run: number;
  /** The line of the leaderboard that it counts toward. */
  entrant: string;
  params: CompletionParams;
  /** Equal for rows that could lead to the same request. */
  question: string;
  /** These stay with its row, whatever a rollout or an evaluator returns. */
  ids: Record<"invocation_id" | "experiment_id" | "rollout_id" | "run_id", string>;
  /** What scoring it took, also when that gave no valid score. */
  judgeCalls: Set<PaidCall>;
}

const UNKNOWN_MODEL = "unknown model";

/** Its label, or else the model's name with what tells it from other entries for the same model. */
function entrantNames(entries: readonly CompletionParams[]): string[] {
  const names = entries.map((entry) => {
    if (entry.label) return entry.label;
    const others = entries.filter(({ model, label }) => model === entry.model && !label);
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

/** A name that is made up to tell entries apart changes with the other entries, so a baseline cannot go by it. */
export function checkLastingNames(entries: readonly CompletionParams[] = []): void {
  const names = entries.map(({ label, model }) => label ?? model);
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  if (repeated !== undefined)
    throw new RespoolError(
      "bad_config",
      `Two entries of completionParams are called ${JSON.stringify(repeated)}, and a baseline pairs them by name. Give the newer one a label of its own.`,
    );
}

/** Sorted, because the order of parallel results is not in a recording's key. */
const questionOf = (messages: Message[]): string => digest(messages.map(messageDigest).sort().join());

interface Plan {
  completionParams?: readonly CompletionParams[];
  numRuns: number;
  processor?: RolloutProcessor;
  /** Names and keys go into files to commit. */
  redact: (text: string) => string;
}

/** By model, then row, then run. Without `completionParams`, each row stands for the model that it names. */
export function samplesOf(rows: EvaluationRow[], plan: Plan): Sample[] {
  const { completionParams: entries, numRuns, processor, redact } = plan;
  const names = entrantNames(entries ?? []).map(redact);
  const swapsInstructions = entries?.some(({ instructions }) => instructions !== undefined);
  const questionsById = new Map<string, Map<string, number>>();
  const described = rows.map(({ evaluation_result, rollout_status, ...rest }, place) => {
    // How an earlier rollout ended must not pass for how the next one did.
    const row: EvaluationRow = { ...rest, ...(!processor && { rollout_status }) };
    const asked = processor?.taskOf?.(row).messages ?? withoutTrailingAnswers(row.messages);
    const id = redact(row.input_metadata.row_id ?? "");
    // Rows that share an id are one row only when they ask the same.
    const numbers = getOrInsert(questionsById, id, () => new Map<string, number>());
    const content = questionOf(asked);
    const number = getOrInsert(numbers, content, () => numbers.size + 1);
    const rowKey = number > 1 ? `${id} #${number}` : id;
    const question = swapsInstructions ? questionOf(asked.filter((each) => !isInstruction(each))) : content;
    return { row, rowKey, place, question, cluster: row.input_metadata.cluster_id ?? rowKey };
  });

  const [invocation_id, experiment_id] = [randomUUID(), randomUUID()];
  return (entries ?? [undefined]).flatMap((entry, entryIndex) =>
    described.flatMap(({ row, ...about }) => {
      const own = row.input_metadata.completion_params;
      const params = entry
        ? { ...taskParams(own), ...entry }
        : { ...withoutConnection(own), model: own.model ?? UNKNOWN_MODEL };
      const input_metadata = {
        ...row.input_metadata,
        completion_params: withoutConnection(entry ? params : own),
      };
      const entrant = names[entryIndex] ?? redact(params.model);
      return Array.from({ length: numRuns }, (_, index) => {
        const ids = { invocation_id, experiment_id, rollout_id: randomUUID(), run_id: String(index + 1) };
        // The tokens and the time of the captured conversation are not those of a model that answers anew.
        const execution_metadata = { ...(!processor && withWholeToolLoop(row.execution_metadata)), ...ids };
        return {
          ...about,
          row: { ...row, input_metadata, execution_metadata },
          run: index + 1,
          entrant,
          params,
          ids,
          judgeCalls: new Set<PaidCall>(),
        };
      });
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
  const limit = pLimit(concurrency);
  const walk = async (lane: Sample[]): Promise<void> => {
    for (const sample of lane) await work(sample);
  };
  // Row by row, so that a slow spell of the machine or the network falls on all models alike.
  const lanes = [...groupBy(samples, laneOf).values()].sort(([a], [b]) => (a?.place ?? 0) - (b?.place ?? 0));
  await Promise.all(lanes.map((lane) => limit(walk, lane)));
}
