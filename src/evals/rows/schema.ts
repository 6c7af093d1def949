import * as z from "zod";
import { RespoolError } from "../../core/errors.js";
import { printable } from "../../core/printable.js";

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
const toolCall = z.looseObject({ id: z.string(), type: z.literal("function"), function: functionCall });

const message = z.looseObject({
  role: z.string(),
  content: z
    .union(
      [z.string(), z.array(contentPart), z.null()],
      "expected text, or a list of text and image_url parts",
    )
    .default(""),
  reasoning_content: text,
  name: text,
  tool_call_id: text,
  tool_calls: z.array(toolCall).nullish(),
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

const metric = z.looseObject({
  score: z.number().min(0).max(1),
  reason: z.string(),
  is_score_valid: z.boolean().optional(),
  data: dictionary.nullish(),
});

const evaluationResult = z.looseObject({
  score: z.number(),
  is_score_valid: z.boolean().optional(),
  reason: text,
  metrics: z.record(z.string(), metric).optional(),
  error: text,
  agg_score: number,
  standard_error: number,
});

const status = z.looseObject({ code: z.int(), message: text, details: z.array(dictionary).optional() });
const usage = z.looseObject({ prompt_tokens: z.int(), completion_tokens: z.int(), total_tokens: z.int() });

/** The zod schema of a row. Parsing fills in `messages`, `input_metadata` and each message's `content`. */
export const EvaluationRow = z.looseObject({
  messages: z.array(message).default([]),
  tools: z.array(dictionary).nullish(),
  input_metadata: z
    .looseObject({
      row_id: text,
      completion_params: completionParams.prefault({}),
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
export type ToolCall = z.output<typeof toolCall>;
export type Usage = z.output<typeof usage>;

/** Values of `rollout_status.code`. */
export const STATUS = { cancelled: 1, internal: 13, finished: 100, running: 101, invalidScore: 102 } as const;

/** `what` names the value in the error, as in `Line 3 of rows.jsonl`. */
export function checkRow(value: unknown, what: string): EvaluationRow {
  const checked = EvaluationRow.safeParse(value);
  if (checked.success) return checked.data;
  const faults = checked.error.issues
    .slice(0, 3)
    .map(({ path, message }) => (path.length ? `${z.core.toDotPath(path)}: ${message}` : message));
  throw new RespoolError(
    "bad_row",
    printable(`${what} is not an EvaluationRow. ${faults.join("; ")}. Correct it, or leave it out.`),
  );
}
