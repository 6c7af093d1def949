// The regression gate: each row's score is kept in a file, and later runs are compared with it.

import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import * as z from "zod";
import { describeIssue, messageOf, RespoolError } from "../core/errors.js";
import { excerpt, plural } from "../core/printable.js";
import { utf8Text } from "../core/utf8.js";
import {
  differencesOf,
  pairedDifference,
  type Ranking,
  RERUN_INVALID,
  type RowScores,
} from "./leaderboard.js";
import { formatPoints, isFlip } from "./results.js";
import { writeWhole } from "./row-files.js";
import {
  clustersLacking,
  couldBeFall,
  estimateDifference,
  type Observation,
  observed,
} from "./statistics.js";

const baselineSchema = z.object({
  respoolBaseline: z.literal(1),
  scores: z.record(z.string(), z.record(z.string(), z.number().min(0).max(1))),
});

/** By model, then row. */
export type Baseline = Map<string, Map<string, number>>;

const REWRITE = "run vitest -u (or runEvaluation with update) outside CI, and commit the file";

/** Nothing when there is no file. */
export async function readBaseline(path: string): Promise<Baseline | undefined> {
  if (!existsSync(path)) return undefined;
  try {
    const { scores } = baselineSchema.parse(JSON.parse(utf8Text(await readFile(path))));
    return new Map(Object.entries(scores).map(([model, rows]) => [model, new Map(Object.entries(rows))]));
  } catch (error) {
    const cause = error instanceof z.ZodError ? describeIssue(error) : excerpt(messageOf(error), 200);
    throw new RespoolError(
      "bad_baseline",
      `Cannot read the baseline ${path}: ${cause}. Restore it, or ${REWRITE}.`,
    );
  }
}

const sorted = <Value>(map: Map<string, Value>): [string, Value][] =>
  [...map].sort(([a], [b]) => (a < b ? -1 : 1));

/**
 * The file is sorted, with one row on each line and no dates, so that a diff shows just the scores that moved.
 * A row with no valid score keeps its score in the `replaced` baseline, or else a failed call would take it out of the gate.
 */
export function writeBaseline(path: string, { scores }: Ranking, replaced?: Baseline): Promise<void> {
  const models = sorted(scores).map(([model, rows]) => {
    const kept = sorted(rows).map(([row, { value }]) => [row, value ?? replaced?.get(model)?.get(row)]);
    return [model, Object.fromEntries(kept)];
  });
  const file = { respoolBaseline: 1, scores: Object.fromEntries(models) };
  return writeWhole(path, `${JSON.stringify(file, null, 2)}\n`);
}

export const missingBaseline = (path: string): string =>
  `There is no baseline at ${path}, and CI never writes one. To make it, ${REWRITE}.`;

export interface GateResult {
  /** Why the gate fails, by model. */
  regressions: Map<string, string>;
  notes: string[];
}

/** Every model is a chance of a false alarm, so they share the 5%. */
const confidenceFor = (models: number): number => 1 - 0.05 / Math.max(1, models);

/** Says so when the gate could not catch a model that lost all of `gated`, its scores in the baseline. */
function checkReach(
  result: GateResult,
  model: string,
  gated: Observation[],
  confidence: number,
  orElse = "",
): void {
  const lacking = clustersLacking(gated, confidence);
  const conversations = plural(new Set(gated.map(({ cluster }) => cluster)).size, "conversation");
  if (lacking > 0)
    result.regressions.set(
      model,
      `${model} cannot be gated on ${plural(gated.length, "row")} from ${conversations}: even a fall from 100% to 0% would be within noise. Add at least ${plural(lacking, "more conversation")} as long as the longest${orElse}.`,
    );
  else if (estimateDifference(gated, confidence).interval[0] <= 0)
    result.notes.push(
      `${model} scores so little in the baseline that even a fall to 0% would be within noise.`,
    );
}

/** Gives each standing its `versusBaseline`. */
export function compareWithBaseline(
  { models, scores }: Ranking,
  baseline: Baseline,
  path: string,
): GateResult {
  const result: GateResult = { regressions: new Map(), notes: [] };
  const confidence = confidenceFor(models.filter(({ model }) => baseline.has(model)).length);
  for (const standing of models) {
    const { model } = standing;
    const now: RowScores = scores.get(model) ?? new Map();
    const then = baseline.get(model);
    const differences = differencesOf(now, (row) =>
      then?.has(row) ? { value: then.get(row), cluster: row } : undefined,
    );
    const difference = pairedDifference(differences, confidence);
    if (!then || !difference) {
      const problem = `${model} has no row in common with the baseline ${path}. To add it, ${REWRITE}.`;
      // A new model beside known ones is no regression, but a gate that compares nothing must not pass.
      if (then || !models.some((other) => baseline.has(other.model))) result.regressions.set(model, problem);
      else result.notes.push(problem);
      continue;
    }
    const pairs = [...now].flatMap(([row, { value: after, cluster }]) => {
      const before = then.get(row);
      return before === undefined || after === undefined ? [] : { row, before, after, cluster };
    });
    const flips = pairs
      .filter(({ before, after }) => isFlip(before, after))
      .map(({ cluster, ...flip }) => flip)
      .sort((a, b) => a.after - a.before - (b.after - b.before));
    standing.versusBaseline = { ...difference, flips };
    const { rows, mean, interval, verdict } = difference;
    const newRows = now.size - differences.length;
    const uncompared = [
      ...(newRows > 0 ? [plural(newRows, "new row")] : []),
      ...(rows < then.size ? [`${plural(then.size - rows, "row")} of the baseline with no score now`] : []),
    ];
    if (uncompared.length > 0)
      result.notes.push(
        `${model} was compared on ${plural(rows, "row")}, without ${uncompared.join(" and ")}.`,
      );
    const gated = pairs.map(({ before, cluster }) => ({ value: before, cluster }));
    const orElse = newRows > 0 ? `, or, to take in the new rows, ${REWRITE}` : "";
    checkReach(result, model, gated, confidence, orElse);
    if (verdict === "worse")
      result.regressions.set(
        model,
        `${model} is worse than its baseline: ${formatPoints(mean)} points (${interval.map(formatPoints).join(" to ")}). To accept that, ${REWRITE}.`,
      );
    else if (couldBeFall(differences, confidence))
      result.regressions.set(
        model,
        `${model} may be worse than its baseline: it is at ${formatPoints(mean)} points, and ${plural(standing.invalid, "invalid score")} could make that a fall beyond noise. ${RERUN_INVALID}`,
      );
  }
  for (const model of baseline.keys())
    if (!scores.has(model))
      result.regressions.set(
        model,
        `${model} is in the baseline, but was not evaluated. If an entry has taken its place, give it that label. To drop it, ${REWRITE}.`,
      );
  return result;
}

/** For scores that are about to become the baseline: whether they can gate, and what is lost of the `replaced` one. */
export function checkNewBaseline(ranking: Ranking, replaced?: Baseline): GateResult {
  const { models, scores } = ranking;
  const result: GateResult = { regressions: new Map(), notes: [] };
  // Only for the table's column and the flips: an update accepts whatever they show.
  if (replaced) compareWithBaseline(ranking, replaced, "");
  for (const { model, versusBaseline } of models) {
    const rows = observed([...(scores.get(model)?.values() ?? [])]);
    if (rows.length > 0) checkReach(result, model, rows, confidenceFor(models.length));
    if (versusBaseline?.verdict === "worse")
      result.notes.push(
        `The update accepts a fall of ${model}: ${formatPoints(versusBaseline.mean)} points.`,
      );
    const invalid = [...(scores.get(model) ?? [])].filter(([, { value }]) => value === undefined);
    const kept = invalid.filter(([row]) => replaced?.get(model)?.has(row)).length;
    if (kept > 0)
      result.notes.push(
        `The update keeps the old score of ${plural(kept, "row")} with no valid score for ${model}.`,
      );
    const unscored = invalid.length - kept;
    if (unscored > 0)
      result.notes.push(
        `The new baseline leaves out ${plural(unscored, "row")} with no valid score for ${model}.`,
      );
  }
  for (const [model, rows] of replaced ?? []) {
    const dropped = [...rows.keys()].filter((row) => !scores.get(model)?.has(row)).length;
    if (dropped > 0)
      result.notes.push(
        `The update drops ${dropped} of the baseline's ${plural(rows.size, "row")} for ${model}.`,
      );
  }
  return result;
}
