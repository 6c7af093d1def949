import * as z from "zod";
import { checkSettings } from "../config/schema.js";
import { RespoolError } from "../core/errors.js";
import { asObject } from "../core/json/values.js";
import { type Prices, pricesSchema } from "../core/prices.js";
import type { DatasetOptions } from "./dataset.js";
import type { CompletionParams } from "./provider.js";
import type { RolloutProcessor } from "./rollout.js";
import type { EvaluationRow, EvaluationRowInput } from "./rows/schema.js";

export interface Threshold {
  /** The least mean of a model's valid scores. */
  success: number;
  /** The most that the standard error of that mean may be. */
  standardError?: number;
  /** The most invalid scores that a model may have. Default: a tenth of its scores. */
  maxInvalid?: number;
}

export interface EvaluationOptions extends DatasetOptions {
  /** The models to compare. Each answers every row. */
  completionParams?: readonly CompletionParams[];
  /** Default: a `SingleTurnRolloutProcessor` when there are `completionParams`, and no rollout otherwise. */
  rolloutProcessor?: RolloutProcessor;
  /** Independent samples of each row from each model. Default 1. */
  numRuns?: number;
  /** Default 8. */
  maxConcurrentRollouts?: number;
  /** Default 64. */
  maxConcurrentEvaluations?: number;
  /** What every model has to reach for the test to pass. */
  passedThreshold?: number | Threshold;
  /** The most invalid scores that a model may have. Default: a tenth of its scores. */
  maxInvalid?: number;
  /** Fails the test when a model is worse than in this file. `true` is `eval-baselines/<test file>/<test name>.json`. */
  baseline?: boolean | string;
  /** No call starts once live calls have cost this many dollars. */
  maxCostUsd?: number;
  /** Laid over the `prices` of the config. */
  prices?: Prices;
  /** Gets rows.jsonl, leaderboard.json and leaderboard.md. Default `eval-results/<test file>/<test name>`. */
  outputDir?: string;
  /** In milliseconds. Default: none. */
  timeout?: number;
}

/** Returns the row with an `evaluation_result` whose score is from 0 to 1. */
export type Evaluator = (row: EvaluationRow) => EvaluationRowInput | Promise<EvaluationRowInput>;

const having = (method: string) =>
  z.custom((value) => typeof asObject(value)?.[method] === "function", `expected an object with ${method}()`);
const count = z.int().min(1);
const share = z.number().min(0).max(1);

const optionsSchema = z
  .strictObject({
    dataLoaders: z.union(
      [having("load"), z.array(having("load"))],
      "expected a DynamicDataLoader, or a list",
    ),
    inputRows: z.array(z.unknown()),
    inputDataset: z.union([z.string(), z.array(z.string())], "expected a path, or a list of paths"),
    preprocessFn: z.custom((value) => typeof value === "function", "expected a function"),
    maxDatasetRows: count,
    completionParams: z
      .array(
        z.looseObject({
          model: z.string().min(1),
          upstream: z
            .string()
            .regex(/^[\w-]+$/, "expected an upstream's name; a URL goes in baseURL")
            .optional(),
          baseURL: z.url({ protocol: /^https?$/ }).optional(),
          apiKey: z.string().optional(),
          label: z.string().min(1).optional(),
          instructions: z.string().optional(),
        }),
      )
      .min(1),
    rolloutProcessor: having("rollout"),
    numRuns: count,
    maxConcurrentRollouts: count,
    maxConcurrentEvaluations: count,
    passedThreshold: z.union(
      [
        share,
        z.strictObject({
          success: share,
          standardError: share.optional(),
          maxInvalid: z.int().min(0).optional(),
        }),
      ],
      "expected a number from 0 to 1, or { success, standardError, maxInvalid }",
    ),
    maxInvalid: z.int().min(0),
    baseline: z.union([z.boolean(), z.string().min(1)], "expected true, or a path"),
    maxCostUsd: z.number().positive(),
    prices: pricesSchema,
    outputDir: z.string().min(1),
    timeout: z.number().min(0),
  })
  .partial();

export function checkOptions(options: EvaluationOptions, evaluate: Evaluator): EvaluationOptions {
  if (typeof evaluate !== "function")
    throw new RespoolError(
      "bad_config",
      "Give a function that scores a row after the options: (row) => scoredRow.",
    );
  return checkSettings(optionsSchema, options, (name) => name, "evaluation option");
}
