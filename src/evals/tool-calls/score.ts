import * as z from "zod";
import { checkSettings } from "../../config/schema.js";
import { RespoolError } from "../../core/errors.js";
import { writeWithLongIntegers } from "../../core/json/long-integers.js";
import { withoutPaths } from "../../core/json/paths.js";
import { isUnsafeNumber } from "../../core/json/text.js";
import {
  asObject,
  isObject,
  isSameJson,
  type Json,
  type JsonObject,
  leavesOf,
} from "../../core/json/values.js";
import { excerpt } from "../../core/printable.js";
import type { ChosenCall } from "../../transcript/comparison/answer.js";
import { valueChanges } from "../../transcript/comparison/changes.js";
import { describeChange } from "../../transcript/comparison/describe.js";
import { checkRow, type EvaluationRow, type EvaluationRowInput, withInvalidScore } from "../rows/schema.js";
import { expectedCalls, madeCalls } from "./calls.js";
import { type Pair, pairInAnyOrder, pairInOrder } from "./pairing.js";

const ORDERS = ["exact", "subsequence", "any"] as const;
const RULES = ["exact", "subset", "ignore"] as const;

/** Which of a call's arguments count. `subset` allows arguments that the expected call lacks. */
export type ArgumentRule =
  | (typeof RULES)[number]
  | { ignore: readonly string[] }
  | ((made: JsonObject, expected: JsonObject) => boolean);

export interface ToolCallScoreOptions {
  /** Default `exact`. Only `subsequence` allows further calls among the expected ones. */
  order?: (typeof ORDERS)[number];
  /** One rule for all tools, or a rule for each tool's name. Default `exact`. */
  args?: (typeof RULES)[number] | Readonly<Record<string, ArgumentRule>>;
}

const ruleSchema = z.union([
  z.enum(RULES),
  z.strictObject({ ignore: z.array(z.string()) }),
  z.custom((value) => typeof value === "function"),
]);
const optionsSchema = z
  .strictObject({
    order: z.enum(ORDERS, `expected one of ${ORDERS.join(", ")}`),
    args: z.union(
      [z.enum(RULES), z.record(z.string(), ruleSchema)],
      `expected one of ${RULES.join(", ")}, or an object that gives tools one of those, { ignore: [paths] } or a function`,
    ),
  })
  .partial();

/** What the right tool earns when all of its arguments are wrong. */
const CREDIT_FOR_TOOL = 0.5;

function ruleFor(name: string, args: ToolCallScoreOptions["args"] = "exact"): ArgumentRule {
  if (typeof args === "string") return args;
  return (Object.hasOwn(args, name) && args[name]) || "exact";
}

function withoutExtras(made: Json | undefined, expected: Json | undefined): Json | undefined {
  if (Array.isArray(made) && Array.isArray(expected))
    return made.map((entry, index) => withoutExtras(entry, expected[index]) ?? null);
  if (!isObject(made) || !isObject(expected)) return made;
  const shared = Object.keys(expected).filter((name) => Object.hasOwn(made, name));
  return Object.fromEntries(shared.map((name) => [name, withoutExtras(made[name], expected[name])]));
}

/** The arguments of both calls, less what the rule leaves out. */
function countedArguments(expected: Json, made: Json, rule: ArgumentRule): [Json, Json | undefined] {
  if (rule === "exact") return [expected, made];
  if (rule === "ignore") return [{}, {}];
  if (rule === "subset") return [expected, withoutExtras(made, expected)];
  if (typeof rule === "object") return [withoutPaths(expected, rule.ignore), withoutPaths(made, rule.ignore)];
  const plain = (value: JsonObject): JsonObject => JSON.parse(writeWithLongIntegers(value));
  const verdict: unknown = isObject(made) && isObject(expected) && rule(plain(made), plain(expected));
  if (typeof verdict === "boolean") return verdict ? [{}, {}] : [expected, undefined];
  throw new RespoolError(
    "bad_config",
    "A function in toolCallScore's args must return true or false at once.",
  );
}

/** A long integer that was given as a number has lost its last digits. From 1e21 on, JSON is written with an exponent. */
function expectsRoundedInteger({ arguments: given = {} }: ChosenCall, rule: ArgumentRule): boolean {
  if (typeof rule === "function") return false;
  const [counted] = countedArguments(given, given, rule);
  return leavesOf(counted).some((leaf) => isUnsafeNumber(leaf) && Math.abs(leaf) < 1e21);
}

function shareThatAgrees(expected: Json, made: Json | undefined): number {
  if (isSameJson(expected, made)) return 1;
  const [wanted, given] = [asObject(expected), asObject(made)];
  if (!wanted || !given) return 0;
  const names = Object.keys({ ...wanted, ...given });
  return names.filter((name) => isSameJson(wanted[name], given[name])).length / names.length;
}

interface Comparison {
  credit: number;
  /** Words how the arguments differ, when they do. */
  describe?(): string;
}

function compareCalls(expected: ChosenCall, made: ChosenCall, rule: ArgumentRule): Comparison {
  if (expected.name !== made.name) return { credit: 0 };
  const [wanted, given] = countedArguments(expected.arguments ?? {}, made.arguments ?? {}, rule);
  const share = shareThatAgrees(wanted, given);
  if (share === 1) return { credit: 1 };
  const describe = (): string => {
    const [change] = given === undefined ? [] : valueChanges("arguments", wanted, given, made.name);
    if (!change) return `has arguments that its rule refuses: ${shown(made)}.`;
    return `differs in ${describeChange(change, ["expected", "made"]).join("\n")}`;
  };
  return { credit: CREDIT_FOR_TOOL + (1 - CREDIT_FOR_TOOL) * share, describe };
}

const shown = (call: ChosenCall): string =>
  `${call.name}(${excerpt(writeWithLongIntegers(call.arguments ?? {}), 200)})`;

function firstDifference(
  [expected, made]: [ChosenCall[], ChosenCall[]],
  comparisons: Comparison[][],
  pairs: Pair[],
  allowsExtras: boolean,
): string | undefined {
  const partners = new Map(pairs);
  const paired = new Set(partners.values());
  const extras = [...made.entries()].filter(([index]) => !paired.has(index));
  for (let index = 0; index < Math.max(expected.length, made.length); index++) {
    const [wanted, partner] = [expected[index], partners.get(index)];
    const extra = allowsExtras || paired.has(index) ? undefined : made[index];
    if (wanted && partner === undefined) {
      const subject = `Expected call ${index + 1}, ${shown(wanted)},`;
      const [elsewhere] = extras.find(([, { name }]) => name === wanted.name) ?? [];
      if (elsewhere !== undefined)
        return `${subject} is out of order: the tool came as call ${elsewhere + 1}.`;
      return `${subject} is missing${extra ? `, and ${shown(extra)} is in its place` : ""}.`;
    }
    if (extra) return `Call ${index + 1}, ${shown(extra)}, was not expected.`;
    const difference = partner !== undefined && comparisons[index]?.[partner]?.describe?.();
    if (difference) return `Call ${partner + 1} ${difference}`;
  }
  return undefined;
}

/** Scores the tool calls of a row's answer against those of its ground truth, and returns the row with its result. */
export function toolCallScore(given: EvaluationRowInput, options: ToolCallScoreOptions = {}): EvaluationRow {
  checkSettings(optionsSchema, options, (name) => name, "toolCallScore option");
  const row = checkRow(given, "The row to score");
  const [expected, made] = [expectedCalls(row), madeCalls(row)];
  if (!expected)
    return withInvalidScore(
      row,
      "The row has no ground truth that says which tools to call. Give ground_truth a list of { name, arguments }, or use multiTurnAssistantToGroundTruth.",
    );
  if (!made)
    return withInvalidScore(row, "The row has no answer to score. Give completionParams to make one.");
  if (expected.some((call) => expectsRoundedInteger(call, ruleFor(call.name, options.args))))
    return withInvalidScore(
      row,
      "The ground truth holds an integer above 2^53, which JavaScript rounds. Give that call's arguments as JSON text.",
    );

  const comparisons = expected.map((wanted) =>
    made.map((call) => compareCalls(wanted, call, ruleFor(wanted.name, options.args))),
  );
  const credits = comparisons.map((cells) => cells.map(({ credit }) => credit));
  const pairs = options.order === "any" ? pairInAnyOrder(credits) : pairInOrder(credits);
  const earned = pairs.reduce((sum, [wanted, call]) => sum + (credits[wanted]?.[call] ?? 0), 0);
  const allowsExtras = options.order === "subsequence";
  const possible = allowsExtras ? expected.length : Math.max(expected.length, made.length);
  const reason =
    firstDifference([expected, made], comparisons, pairs, allowsExtras) ??
    (expected.length > 0 ? "Every expected call was made." : "No call was expected.");
  return {
    ...row,
    evaluation_result: { score: possible > 0 ? earned / possible : 1, is_score_valid: true, reason },
  };
}
