import { digest } from "../core/digest.js";
import { RespoolError } from "../core/errors.js";
import { canonicalJson, type Json } from "../core/json.js";
import { readRows } from "./row-files.js";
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
  const content = [row.messages, row.tools, row.ground_truth] as Json;
  const row_id = row.input_metadata.row_id ?? digest(canonicalJson(content));
  return { ...row, input_metadata: { ...row.input_metadata, row_id } };
}

export async function loadDataset(options: DatasetOptions): Promise<EvaluationRow[]> {
  const batches: EvaluationRow[][] = [];
  for (const loader of [options.dataLoaders ?? []].flat())
    batches.push(checkRows(await loader.load(), "a data loader"));
  batches.push(checkRows(options.inputRows ?? [], "inputRows"));
  for (const path of [options.inputDataset ?? []].flat()) batches.push(await readRows(path));

  const loaded = batches.flat();
  const rows = await preprocess(loaded, options.preprocessFn);
  if (rows.length > 0) return rows.slice(0, options.maxDatasetRows).map(withRowId);
  throw new RespoolError(
    "no_rows",
    loaded.length > 0
      ? `There are no rows to evaluate: preprocessFn kept none of ${loaded.length}.`
      : "There are no rows to evaluate. Give some through dataLoaders, inputRows or inputDataset.",
  );
}
