import { join } from "node:path";
import { isCi } from "../config/ci.js";
import { projectConfig } from "../config/file.js";
import { projectSecrets } from "../config/settings.js";
import { groupBy } from "../core/collections.js";
import { RespoolError } from "../core/errors.js";
import { asString } from "../core/json/values.js";
import { excerpt, plural, printable } from "../core/printable.js";
import { sessionFolder } from "../store/names.js";
import {
  checkNewBaseline,
  compareWithBaseline,
  missingBaseline,
  readBaseline,
  writeBaseline,
} from "./baseline.js";
import { loadDataset } from "./dataset.js";
import { type Ranking, rank, shortfallOf } from "./leaderboard.js";
import { checkOptions, type EvaluationOptions, type Evaluator } from "./options.js";
import { givenKey } from "./provider.js";
import { flipLists, reasonLines, terminalReport, writeResults } from "./report.js";
import { type Leaderboard, RESULTS_DIR } from "./results.js";
import { SingleTurnRolloutProcessor } from "./rollout.js";
import type { EvaluationRow } from "./rows/schema.js";
import { checkLastingNames, type Sample, samplesOf } from "./samples.js";
import { scoreSamples } from "./score-samples.js";
import { asOneEvaluation, spendingFor } from "./spending.js";
import { withVerdictWithdrawn } from "./unfinished.js";

const BASELINES_DIR = "eval-baselines";

/** What a test runner would supply. */
export interface EvaluationContext {
  /** Default `evaluation`. */
  name?: string;
  /** Holds `eval-results/` and `eval-baselines/`. Default: the working directory. */
  root?: string;
  /** Names this evaluation's files in those folders. Default: `name`. */
  id?: string;
  /** Writes the baseline anew, as `vitest -u` does. */
  update?: boolean;
  signal?: AbortSignal;
  /** Default: stderr. */
  log?: (text: string) => void;
  /** Gets the results whether the evaluation passes or not. */
  onResults?: (results: EvaluationResults) => void;
}

export interface EvaluationResults {
  leaderboard: Leaderboard;
  /** Every scored row, by model, then row, then run. */
  rows: EvaluationRow[];
}

/** Not through `console`, since some reporters hide what a passing test logs. */
const toStderr = (text: string): void => void process.stderr.write(`respool: ${printable(text)}\n`);

const countRows = (samples: Sample[]): number => new Set(samples.map(({ rowKey }) => rowKey)).size;

function* datasetNotes(leftOut: string[], samples: Sample[], { models }: Ranking): Generator<string> {
  const accepted = countRows(
    samples.filter(({ row }) => row.input_metadata.session_data?.ground_truth_accepted),
  );
  if (accepted > 0)
    yield `The ground truth of ${plural(accepted, "row")} is an accepted answer, which the model gave to another set-up.`;
  const tools = [...new Set(leftOut)].join(", ");
  if (tools)
    yield `Left out ${plural(leftOut.length, "row")} whose ground truth calls a tool that cannot be offered: ${tools}.`;
  const byAnswer = groupBy(samples, ({ entrant, rowKey, run }) => JSON.stringify([entrant, rowKey, run]));
  const repeats = new Set([...byAnswer.values()].flatMap((same) => same.slice(1).map(({ place }) => place)));
  if (repeats.size > 0)
    yield `Counted ${plural(repeats.size, "repeated row")} as further runs of the first. To count each, give it a row_id of its own.`;
  for (const { model, uncapturedCalls } of models)
    if (uncapturedCalls)
      yield `${model} made ${plural(uncapturedCalls, "tool call")} that the capture could not answer.`;
}

/**
 * Has every model answer every row, scores the answers, and prints and writes a leaderboard.
 * When the evaluation does not pass it rejects, but only once the results are written.
 */
export async function runEvaluation(
  given: EvaluationOptions,
  evaluate: Evaluator,
  context: EvaluationContext = {},
): Promise<EvaluationResults> {
  const { name = "evaluation", root = ".", id = name } = context;
  // The options are yet to be checked, since bad ones must withdraw the verdict too.
  const outputDir = asString(given?.outputDir) ?? join(root, RESULTS_DIR, sessionFolder(id));
  const entries = [given?.completionParams].flat();
  const keys = entries.flatMap((params) => givenKey(params ?? {}) ?? []);
  return withVerdictWithdrawn(outputDir, keys, () =>
    evaluateInto(outputDir, given, evaluate, { ...context, name, root, id }),
  );
}

async function evaluateInto(
  outputDir: string,
  given: EvaluationOptions,
  evaluate: Evaluator,
  context: EvaluationContext & { name: string; root: string; id: string },
): Promise<EvaluationResults> {
  const { name, root, id, signal, log = toStderr } = context;
  const options = checkOptions(given, evaluate);
  const { completionParams, numRuns = 1 } = options;
  const config = await projectConfig();
  const secrets = await projectSecrets();
  secrets.learn(completionParams?.flatMap((params) => givenKey(params) ?? []) ?? []);
  const redact = (text: string): string => secrets.text(text);

  // Read first, so that a damaged file costs no calls.
  const baselineFile =
    options.baseline === true ? join(root, BASELINES_DIR, `${sessionFolder(id)}.json`) : options.baseline;
  const mayWrite = !isCi(process.env);
  const isUpdate = context.update && mayWrite;
  if (baselineFile) checkLastingNames(completionParams);
  // An update is also the remedy for a damaged file.
  const baseline = baselineFile
    ? await readBaseline(baselineFile).catch((error: unknown) =>
        isUpdate ? undefined : Promise.reject(error),
      )
    : undefined;
  const writesBaseline = baselineFile && mayWrite && (isUpdate || !baseline);

  const processor = options.rolloutProcessor ?? (completionParams && new SingleTurnRolloutProcessor());
  const dataset = await loadDataset(options, processor);
  const samples = samplesOf(dataset.rows, { completionParams, numRuns, processor, redact });
  const spending = spendingFor(options, config);
  const errors = await asOneEvaluation(options, () =>
    scoreSamples(samples, { ...options, rolloutProcessor: processor }, evaluate, {
      signal,
      spending,
      log: (line) => log(`${excerpt(name, 80)}: ${line}`),
    }),
  );

  const overspent = spending.budget?.overspent() ?? [];
  const ranking = rank(samples);
  const gate = writesBaseline
    ? checkNewBaseline(ranking, baseline)
    : baseline && compareWithBaseline(ranking, baseline, String(baselineFile));
  const byModel = new Map(gate?.regressions);
  for (const standing of ranking.models) {
    const shortfall = shortfallOf(standing, ranking.scores.get(standing.model), options);
    if (shortfall) byModel.set(standing.model, shortfall);
  }
  const [error] = errors;
  const general = [
    ...(error ? [`${plural(errors.length, "sample")} could not be scored. The first: ${error.message}`] : []),
    ...(baselineFile && !baseline && !mayWrite ? [missingBaseline(baselineFile)] : []),
  ];
  const failures = [...general, ...byModel.values()].map(redact);
  const reasons = reasonLines(samples).map(redact);
  const leaderboard: Leaderboard = {
    name: redact(name),
    passed: failures.length === 0,
    failures,
    notes: [
      ...[...datasetNotes(dataset.leftOut, samples, ranking), ...(gate?.notes ?? [])].map(redact),
      ...overspent,
      ...reasons,
    ],
    rows: countRows(samples),
    clusters: new Set(samples.map(({ cluster }) => cluster)).size,
    leftOut: dataset.leftOut.length,
    models: ranking.models,
    comparisons: ranking.comparisons,
  };
  // A row whose rollout failed still holds the captured answer, which the viewer must not take for the prompt.
  const promptLengths = dataset.rows.map((row) => processor?.taskOf?.(row).messages.length);
  const rows = samples.map(({ row, entrant, rowKey, place }): EvaluationRow => {
    const baseline_score = baseline?.get(entrant)?.get(rowKey);
    const extra = {
      ...row.execution_metadata?.extra,
      entrant,
      row_key: rowKey,
      baseline_score,
      prompt_length: promptLengths[place],
    };
    const passed = general.length === 0 && !byModel.has(entrant);
    return {
      ...row,
      execution_metadata: { ...row.execution_metadata, extra },
      eval_metadata: { name, num_runs: numRuns, aggregation_method: "mean", passed },
    };
  });

  log(terminalReport(leaderboard));
  await writeResults(outputDir, leaderboard, rows, { secrets, log });
  context.onResults?.({ leaderboard, rows });
  if (error?.name === "AssertionError") throw error;
  if (!leaderboard.passed) {
    const flips = flipLists(ranking.models).map((list) => list.join("\n  "));
    const lines = error ? [...failures.slice(0, 1), ...overspent] : [...failures, ...flips, ...reasons];
    throw new RespoolError("evaluation_failed", printable(lines.join("\n")));
  }
  if (writesBaseline) {
    await writeBaseline(baselineFile, ranking, baseline);
    log(`Wrote the baseline ${baselineFile}. Commit it.`);
  }
  return { leaderboard, rows };
}
