import { projectConfig } from "../config/file.js";
import { RespoolError } from "../core/errors.js";
import { excerpt, plural, printable } from "../core/printable.js";
import { environmentSecrets } from "../redaction/environment-secrets.js";
import { Secrets } from "../redaction/secrets.js";
import { loadDataset } from "./dataset.js";
import { leaderboardOf, type Standing, shortfallOf } from "./leaderboard.js";
import { checkOptions, type EvaluationOptions, type Evaluator } from "./options.js";
import { givenKey } from "./provider.js";
import { describeResults, invalidLines, writeResults } from "./report.js";
import { samplesOf } from "./samples.js";
import { scoreSamples } from "./score-samples.js";

/** What the test runner supplies. */
interface Host {
  name: string;
  /** Used unless the options name another. */
  outputDir: string;
  log: (text: string) => void;
  signal?: AbortSignal;
}

function shortfallsOf(standings: Standing[], { passedThreshold }: EvaluationOptions): Map<string, string> {
  const threshold = typeof passedThreshold === "number" ? { success: passedThreshold } : passedThreshold;
  // Even with no threshold, an evaluation that measured nothing has not passed.
  if (!threshold && standings.some(({ valid }) => valid > 0)) return new Map();
  return new Map(
    standings.flatMap((standing) => {
      const shortfall = shortfallOf(standing, threshold ?? { success: 0 });
      return shortfall ? [[standing.model, shortfall] as const] : [];
    }),
  );
}

/** Loads, rolls out, scores and reports. It throws only once the results are written. */
export async function runEvaluation(
  given: EvaluationOptions,
  evaluate: Evaluator,
  { name, log, signal, ...host }: Host,
): Promise<Standing[]> {
  const options = checkOptions(given);
  const { completionParams, numRuns = 1, seed = 0, outputDir = host.outputDir } = options;
  const secrets = new Secrets(await projectConfig(), environmentSecrets(process.env));
  secrets.learn(completionParams?.flatMap((params) => givenKey(params) ?? []) ?? []);

  const samples = samplesOf(await loadDataset(options), completionParams, numRuns);
  const errors = await scoreSamples(samples, options, evaluate, {
    signal,
    log: (line) => log(`${excerpt(name, 80)}: ${line}`),
  });
  const standings = leaderboardOf(samples, seed);
  const shortfalls = shortfallsOf(standings, options);
  for (const { row, entrant } of samples) {
    const passed = errors.length === 0 && !shortfalls.has(entrant);
    row.eval_metadata = { name, num_runs: numRuns, aggregation_method: "mean", passed };
  }

  const results = { name, samples, standings, secrets };
  log(describeResults(results));
  await writeResults(outputDir, results);
  log(`Scored rows and the leaderboard are in ${outputDir}`);

  const [error] = errors;
  if (error?.name === "AssertionError") throw error;
  const fail = (message: string): never => {
    throw new RespoolError("evaluation_failed", printable(secrets.text(message)));
  };
  if (error) fail(`${plural(errors.length, "sample")} could not be scored. The first: ${error.message}`);
  if (shortfalls.size > 0) fail([...shortfalls.values(), ...invalidLines(samples, secrets)].join("\n"));
  return standings;
}
