// The two lists of calls that `toolCallScore` compares.

import * as z from "zod";
import { parseWithLongIntegers } from "../../core/json/long-integers.js";
import { asList, asObject, type Json, type JsonObject } from "../../core/json/values.js";
import type { ChosenCall } from "../../transcript/comparison/answer.js";
import { callsIn, callsWrittenIn } from "../rows/message-text.js";
import type { EvaluationRow } from "../rows/schema.js";

const plainCall = z.union([
  z.object({ name: z.string(), arguments: z.custom<Json>((value) => value !== undefined) }),
  // Any other field may hold the arguments under another name, and to drop them would give a wrong score.
  z.strictObject({
    name: z.string(),
    arguments: z.undefined().optional(),
    id: z.string().optional(),
    type: z.string().optional(),
  }),
]);
const anyCall = z.union([z.object({ function: plainCall }).transform((call) => call.function), plainCall]);

/** Other libraries keep a model's calls among the parts of its message, or in a field of their own. */
function saysOnlyText({ role, content, ...rest }: JsonObject): boolean {
  if (role !== "assistant" && role !== "model") return true;
  const isText = (part: Json): boolean => typeof (asObject(part)?.text ?? part) === "string";
  const isPlain = (value: Json | undefined): boolean =>
    typeof value !== "object" || Object.keys(value ?? {}).length === 0;
  return asList(content).every(isText) && Object.values(rest).every(isPlain);
}

const message = z.union([
  z.object({ tool_calls: z.array(anyCall) }).transform(({ tool_calls }) => tool_calls),
  z
    .looseObject({ role: z.string(), tool_calls: z.null().optional() })
    .refine((fields) => saysOnlyText(fields as JsonObject))
    .transform(() => []),
]);
// A message comes first, since a tool's message may have a `name` too.
const entry = z.union([message, anyCall]);
const structuredTruth = z.union([z.array(entry), entry]).transform((calls) => [calls].flat(2));

function withParsedArguments({ name, arguments: given = {} }: ChosenCall): ChosenCall {
  // A value such as a date counts as the JSON that a model would write for it.
  if (typeof given !== "string") return { name, arguments: JSON.parse(JSON.stringify(given)) };
  return { name, arguments: parseWithLongIntegers(given || "{}") ?? given };
}

/** Nothing when the ground truth does not say which tools to call. An empty list says that none is to be called. */
export function expectedCalls({ ground_truth, input_metadata }: EvaluationRow): ChosenCall[] | undefined {
  const truth = asObject(input_metadata.session_data)?.ground_truth_calls ?? ground_truth;
  if (typeof truth !== "string") return structuredTruth.safeParse(truth).data?.map(withParsedArguments);
  const written = callsWrittenIn(truth);
  if (written.length > 0 || truth.startsWith("assistant:")) return written.map(withParsedArguments);
  return structuredTruth.safeParse(parseWithLongIntegers(truth)).data?.map(withParsedArguments);
}

/** The calls of the row's answer, or nothing when it has no answer. */
export function madeCalls({
  messages,
  input_metadata,
  execution_metadata,
}: EvaluationRow): ChosenCall[] | undefined {
  const asked = messages.findLastIndex(({ role }) => role === "user") + 1;
  const { answer_at } = input_metadata.session_data ?? {};
  const isCounted = execution_metadata?.tool_call_count != null;
  const answer = messages.slice(typeof answer_at === "number" && !isCounted ? answer_at : asked);
  if (!answer.some(({ role }) => role === "assistant")) return undefined;
  const calls = callsIn(answer);
  // A rollout may begin in the middle of a tool loop, and the calls before it are not the model's own.
  const own = execution_metadata?.tool_call_count ?? calls.length;
  return calls.slice(Math.max(0, calls.length - own)).map((call) => withParsedArguments(call.function));
}
