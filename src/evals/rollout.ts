import { asObject, asObjects, asString, type JsonObject } from "../core/json.js";
import { textOf } from "../dialects/items/read.js";
import { chatParams, chatPrompt } from "./chat-prompt.js";
import { complete } from "./complete.js";
import { type CompletionParams, withoutConnection } from "./provider.js";
import { withoutTrailingAnswers } from "./rows/message-text.js";
import {
  checkRow,
  type EvaluationRow,
  type EvaluationRowInput,
  type Message,
  STATUS,
} from "./rows/schema.js";

/** Has a model answer a row. What it throws makes that row's score invalid. */
export interface RolloutProcessor {
  rollout(
    row: EvaluationRow,
    params: CompletionParams,
    options: { signal?: AbortSignal },
  ): EvaluationRowInput | Promise<EvaluationRowInput>;
}

function answerOf(message: JsonObject): Message {
  const reasoning = asString(message.reasoning_content ?? message.reasoning);
  const calls = asObjects(message.tool_calls).map((call) => {
    const { name, arguments: given, input } = asObject(call.function ?? call.custom) ?? {};
    return {
      id: asString(call.id) ?? "",
      type: "function" as const,
      function: {
        name: asString(name) ?? "",
        arguments: asString(given) ?? JSON.stringify(given ?? { input }),
      },
    };
  });
  return {
    role: "assistant",
    content: textOf(message.content ?? message.refusal),
    ...(reasoning && { reasoning_content: reasoning }),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}

/** Makes one chat completion with the row's tools, and appends the reply. No tool is run. */
export class SingleTurnRolloutProcessor implements RolloutProcessor {
  constructor(private readonly options: { dropTrailingAssistantMessages?: boolean } = {}) {}

  async rollout(
    given: EvaluationRowInput,
    params: CompletionParams,
    { signal }: { signal?: AbortSignal } = {},
  ): Promise<EvaluationRow> {
    const row = checkRow(given, "The row to roll out");
    const keepsAnswers = this.options.dropTrailingAssistantMessages === false;
    const messages = keepsAnswers ? row.messages : withoutTrailingAnswers(row.messages);
    if (messages.length === 0) throw new Error("The row has no messages to answer.");

    const prompt = chatPrompt(messages, row.tools);
    const startedAt = performance.now();
    const reply = await complete(chatParams(params, prompt.tools !== undefined), prompt, signal);
    const answer = answerOf(reply.message);
    return {
      ...row,
      messages: [...messages, answer],
      input_metadata: { ...row.input_metadata, completion_params: withoutConnection(params) },
      rollout_status: { code: STATUS.finished, message: "Rollout finished" },
      execution_metadata: {
        ...row.execution_metadata,
        usage: reply.usage,
        duration_seconds: Math.round(performance.now() - startedAt) / 1000,
        finish_reason: reply.finishReason,
        tool_call_count: answer.tool_calls?.length ?? 0,
      },
    };
  }
}
