import * as z from "zod";
// Through `z.core`, all of zod's locales would end up in the command's bundle.
import { toDotPath } from "zod/v4/core";
import { RespoolError } from "../../core/errors.js";
import { asObject, asObjects, asString } from "../../core/json/values.js";
import type { Cost } from "../../core/prices.js";
import { excerpt, printable } from "../../core/printable.js";
import type { Usage } from "../../core/turn.js";

// The fields are eval-protocol's. Objects are loose so that a round trip loses nothing,
// and optional fields take null because that is how Python writes them.
const text = z.string().nullish();
const number = z.number().nullish();
const dictionary = z.record(z.string(), z.unknown());

const contentPart = z.discriminatedUnion("type", [
  z.looseObject({ type: z.literal("text"), text: z.string() }),
  z.looseObject({ type: z.literal("image_url"), image_url: z.looseObject({ url: z.string() }) }),
]);

const functionCall = z.looseObject({ name: z.string(), arguments: z.string() });
const messageCall = z.looseObject({ id: z.string(), type: z.literal("function"), function: functionCall });

const ROLES = ["system", "developer", "user", "assistant", "tool", "function"];

const message = z.looseObject({
  role: z.string().refine((role) => ROLES.includes(role), `expected one of ${ROLES.join(", ")}`),
  content: z
    .union(
      [z.string(), z.array(contentPart), z.null()],
      "expected text, or a list of text and image_url parts",
    )
    .default(""),
  reasoning_content: text,
  name: text,
  tool_call_id: text,
  tool_calls: z.array(messageCall).nullish(),
  function_call: functionCall.nullish(),
  control_plane_step: dictionary.nullish(),
  weight: number,
});

const completionParams = z.looseObject({
  model: text,
  temperature: number,
  top_p: number,
  max_output_tokens: number,
  reasoning: z.looseObject({ effort: text, summary: text }).nullish(),
});

/** Python takes any parameters, so its rows may have an effort for `reasoning`, or an object for `model`. */
function withUsualParams(given: unknown): unknown {
  const params = asObject(given);
  if (!params) return given;
  const details = asObject(params.model);
  const model = details && (asString(details.model ?? details.name ?? details.id) ?? JSON.stringify(details));
  return {
    ...params,
    ...(details && { model, model_details: details }),
    ...(typeof params.reasoning === "string" && { reasoning: { effort: params.reasoning } }),
  };
}

const metric = z
  .looseObject({
    score: z.number().min(0).max(1),
    reason: z.string(),
    is_score_valid: z.boolean().optional(),
    data: dictionary.nullish(),
  })
  // Python refuses a null here.
  .overwrite(({ data, ...rest }) => (data ? { ...rest, data } : rest));

const evaluationResult = z.looseObject({
  score: z.number(),
  is_score_valid: z.boolean().optional(),
  reason: text,
  metrics: z.record(z.string(), metric).optional(),
  error: text,
  agg_score: number,
  standard_error: number,
});

const status = z
  .looseObject({ code: z.int(), message: text, details: z.array(dictionary).optional() })
  // Python requires a message.
  .overwrite((given) => ({ ...given, message: given.message ?? "" }));
const usage = z.looseObject({ prompt_tokens: z.int(), completion_tokens: z.int(), total_tokens: z.int() });

/** The zod schema of a row. Parsing fills in `messages`, `input_metadata` and each message's `content`. */
export const EvaluationRow = z.looseObject({
  messages: z.array(message).default([]),
  tools: z.array(dictionary).nullish(),
  input_metadata: z
    .looseObject({
      row_id: text,
      /** Rows that share it, such as the turns of one conversation, are not independent evidence. */
      cluster_id: text,
      completion_params: z.preprocess(withUsualParams, completionParams).prefault({}),
      dataset_info: dictionary.nullish(),
      session_data: dictionary.nullish(),
    })
    .prefault({}),
  rollout_status: status.optional(),
  ground_truth: z.unknown().optional(),
  evaluation_result: evaluationResult.nullish(),
  execution_metadata: z
    .looseObject({
      invocation_id: text,
      experiment_id: text,
      rollout_id: text,
      run_id: text,
      usage: usage.nullish(),
      cost_metrics: z
        .looseObject({ input_cost: number, output_cost: number, total_cost_dollar: number })
        .nullish(),
      extra: dictionary.nullish(),
      duration_seconds: number,
      finish_reason: text,
      tool_call_count: number,
    })
    .optional(),
  created_at: z.string().optional(),
  eval_metadata: z
    .looseObject({
      name: z.string(),
      num_runs: z.int(),
      aggregation_method: z.string(),
      passed: z.boolean().nullish(),
    })
    .nullish(),
  pid: number,
});

export type EvaluationRow = z.output<typeof EvaluationRow>;
/** A row as one writes it by hand, with anything left out. */
export type EvaluationRowInput = z.input<typeof EvaluationRow>;
export type Message = z.output<typeof message>;
export type ContentPart = z.output<typeof contentPart>;
export type MessageCall = z.output<typeof messageCall>;

/** Values of `rollout_status.code`. */
export const STATUS = {
  cancelled: 1,
  modelFailed: 10,
  incomplete: 11,
  internal: 13,
  finished: 100,
  running: 101,
  invalidScore: 102,
} as const;

/** OpenAI's replies can have the last three with no content. */
const MESSAGE_FIELDS = new Set([...Object.keys(message.shape), "refusal", "audio", "annotations"]);

/** `content` is optional and unknown fields are kept, so text under a wrong name would be scored as no text. */
const misnamedContent = (row: unknown): string[] =>
  asObjects(asObject(row)?.messages).flatMap((given, index) => {
    if (given.content != null || asObjects(given.tool_calls).length > 0 || given.function_call) return [];
    const unknown = Object.keys(given).find((name) => given[name] != null && !MESSAGE_FIELDS.has(name));
    return unknown ? `messages[${index}]: expected content, found ${excerpt(unknown, 40)}` : [];
  });

/** `what` names the value in the error, as in `Line 3 of rows.jsonl`. */
export function checkRow(value: unknown, what: string): EvaluationRow {
  const checked = EvaluationRow.safeParse(value);
  const problems = checked.success
    ? misnamedContent(value)
    : checked.error.issues.map(({ path, message }) =>
        path.length ? `${toDotPath(path)}: ${message}` : message,
      );
  if (checked.success && problems.length === 0) return checked.data;
  throw new RespoolError(
    "bad_row",
    printable(
      `${what} is not an EvaluationRow. ${problems.slice(0, 3).join("; ")}. Correct it, or leave it out.`,
    ),
  );
}

/** Python requires a number, so it is 0. Nothing here counts it. */
export const withInvalidScore = (row: EvaluationRow, reason: string): EvaluationRow => ({
  ...row,
  evaluation_result: { score: 0, is_score_valid: false, reason, error: reason },
});

export const validScore = ({ evaluation_result: result }: EvaluationRow): number | undefined =>
  result && result.is_score_valid !== false ? result.score : undefined;

/** A captured row's own figures are its last response's, but a model is compared by all that its answer took. */
export function withWholeToolLoop(
  metadata: EvaluationRow["execution_metadata"],
): EvaluationRow["execution_metadata"] {
  const loop = EvaluationRow.shape.execution_metadata.safeParse(metadata?.extra?.tool_loop).data;
  if (!loop) return metadata;
  const { usage, cost_metrics, duration_seconds } = loop;
  return { ...metadata, usage, cost_metrics, duration_seconds };
}

/** What some calls used and cost together. Each is absent unless it is known of all. */
export function usageFields(
  calls: { usage?: Usage; cost?: Cost }[],
): Pick<NonNullable<EvaluationRow["execution_metadata"]>, "usage" | "cost_metrics"> {
  const tokens = (field: keyof Usage): number =>
    calls.reduce((sum, { usage }) => sum + (usage?.[field] ?? 0), 0);
  const dollars = (field: keyof Cost): number =>
    Number(calls.reduce((sum, { cost }) => sum + (cost?.[field] ?? 0), 0).toFixed(12));
  if (calls.length === 0 || calls.some(({ usage }) => !usage?.totalTokens)) return {};
  const [cached_tokens, reasoning_tokens] = [tokens("cachedTokens"), tokens("reasoningTokens")];
  return {
    usage: {
      prompt_tokens: tokens("inputTokens"),
      completion_tokens: tokens("outputTokens"),
      total_tokens: tokens("totalTokens"),
      ...(cached_tokens > 0 && { prompt_tokens_details: { cached_tokens } }),
      ...(reasoning_tokens > 0 && { completion_tokens_details: { reasoning_tokens } }),
    },
    ...(calls.every(({ cost }) => cost) && {
      cost_metrics: {
        input_cost: dollars("inputUsd"),
        output_cost: dollars("outputUsd"),
        total_cost_dollar: dollars("totalUsd"),
      },
    }),
  };
}
