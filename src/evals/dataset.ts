import { digest } from "../core/digest.js";
import { RespoolError } from "../core/errors.js";
import { canonicalJson, type Json } from "../core/json/values.js";
import type { RolloutProcessor } from "./rollout.js";
import { readRows } from "./row-files.js";
import { withoutTrailingAnswers } from "./rows/message-text.js";
import { checkRow, type EvaluationRow, type EvaluationRowInput } from "./rows/schema.js";

type Rows = readonly EvaluationRowInput[];
export type Preprocess = (rows: EvaluationRow[]) => Rows | Promise<Rows>;

export interface DataLoader {
  load(): Rows | Promise<Rows>;
}

export interface DatasetOptions {
  dataLoaders?: DataLoader | readonly DataLoader[];
  inputRows?: Rows;
  /** Paths of JSONL files. */
  inputDataset?: string | readonly string[];
  /** Gets the rows of all sources together. */
  preprocessFn?: Preprocess;
  /** Keeps this many rows, counted after `preprocessFn`. */
  maxDatasetRows?: number;
}

function checkRows(rows: unknown, source: string): EvaluationRow[] {
  if (!Array.isArray(rows)) throw new RespoolError("bad_row", `Expected an array of rows from ${source}.`);
  return rows.map((row, index) => checkRow(row, `Row ${index + 1} from ${source}`));
}

const preprocess = async (rows: EvaluationRow[], preprocessFn?: Preprocess): Promise<EvaluationRow[]> =>
  preprocessFn ? checkRows(await preprocessFn(rows), "preprocessFn") : rows;

/** Calls its generators at each load, one after another. */
export class DynamicDataLoader implements DataLoader {
  constructor(
    private readonly options: {
      generators: readonly (() => Rows | Promise<Rows>)[];
      preprocessFn?: Preprocess;
    },
  ) {
    if (!Array.isArray(options?.generators) || options.generators.some((each) => typeof each !== "function"))
      throw new RespoolError("bad_config", "DynamicDataLoader takes { generators: [() => rows] }.");
  }

  async load(): Promise<EvaluationRow[]> {
    const batches: EvaluationRow[][] = [];
    for (const [index, generate] of this.options.generators.entries())
      batches.push(checkRows(await generate(), `generator ${generate.name || index + 1}`));
    return preprocess(batches.flat(), this.options.preprocessFn);
  }
}

function withRowId(row: EvaluationRow): EvaluationRow {
  // Without the answer, so that a row keeps its id when a model answers it differently.
  const content = [withoutTrailingAnswers(row.messages), row.tools, row.ground_truth] as Json;
  const row_id = row.input_metadata.row_id ?? digest(canonicalJson(content));
  return { ...row, input_metadata: { ...row.input_metadata, row_id } };
}

/** `leftOut` has, for each row that was, the tool that it needs. */
export async function loadDataset(
  options: DatasetOptions,
  processor?: RolloutProcessor,
): Promise<{ rows: EvaluationRow[]; leftOut: string[] }> {
  const batches: EvaluationRow[][] = [];
  for (const loader of [options.dataLoaders ?? []].flat())
    batches.push(checkRows(await loader.load(), "a data loader"));
  batches.push(checkRows(options.inputRows ?? [], "inputRows"));
  for (const path of [options.inputDataset ?? []].flat()) batches.push(await readRows(path));

  const loaded = batches.flat();
  const rows = await preprocess(loaded, options.preprocessFn);
  const missingTools = rows.map((row) => processor?.taskOf?.(row).missingTool);
  const leftOut = missingTools.flatMap((tool) => tool ?? []);
  const kept = rows.filter((_, index) => missingTools[index] === undefined);
  if (kept.length > 0) return { rows: kept.slice(0, options.maxDatasetRows).map(withRowId), leftOut };
  const why =
    rows.length > 0
      ? `: every ground truth calls a tool that cannot be offered, such as ${leftOut[0]}. Give the rows their tools.`
      : loaded.length > 0
        ? `: preprocessFn kept none of ${loaded.length}.`
        : ". Give some through dataLoaders, inputRows or inputDataset.";
  throw new RespoolError("no_rows", `There are no rows to evaluate${why}`);
}
