// The two lists of calls that `toolCallScore` compares.

import * as z from "zod";
import { parseText } from "../../core/json/text.js";
import { asObject, type Json } from "../../core/json/values.js";
import { parsedArguments } from "../../core/reply-writer.js";
import type { ChosenCall } from "../../transcript/comparison/answer.js";
import { callsWrittenIn } from "../rows/message-text.js";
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
const message = z
  .union([
    z.object({ role: z.string(), tool_calls: z.array(anyCall).nullish() }),
    z.object({ tool_calls: z.array(anyCall) }),
  ])
  .transform(({ tool_calls }) => tool_calls ?? []);
// A message comes first, since a tool's message may have a `name` too.
const entry = z.union([message, anyCall]);
const structuredTruth = z.union([z.array(entry), entry]).transform((calls) => [calls].flat(2));

function withParsedArguments({ name, arguments: given = {} }: ChosenCall): ChosenCall {
  return { name, arguments: typeof given === "string" ? parsedArguments(given) : given };
}

/** Nothing when the ground truth does not say which tools to call. An empty list says that none is to be called. */
export function expectedCalls({ ground_truth, input_metadata }: EvaluationRow): ChosenCall[] | undefined {
  const truth = asObject(input_metadata.session_data)?.ground_truth_calls ?? ground_truth;
  if (typeof truth !== "string") return structuredTruth.safeParse(truth).data?.map(withParsedArguments);
  const written = callsWrittenIn(truth);
  if (written.length > 0 || truth.startsWith("assistant:")) return written.map(withParsedArguments);
  return structuredTruth.safeParse(parseText(truth)).data?.map(withParsedArguments);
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
  const calls = answer.flatMap(({ tool_calls }) => tool_calls ?? []);
  // A rollout may begin in the middle of a tool loop, and the calls before it are not the model's own.
  const own = execution_metadata?.tool_call_count ?? calls.length;
  return calls.slice(Math.max(0, calls.length - own)).map((call) => withParsedArguments(call.function));
}
