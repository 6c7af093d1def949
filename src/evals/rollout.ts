import { RespoolError } from "../core/errors.js";
import { asString, canonicalJson, parseJson } from "../core/json/values.js";
import { callModel, ModelFailure, type ModelReply } from "./model-call.js";
import { type CompletionParams, withoutConnection } from "./provider.js";
import {
  offeredTools,
  taskParams,
  toolName,
  WIRE_FORMATS,
  type WireFormat,
  withInstructions,
} from "./requests.js";
import { callsIn, callsWrittenIn, messageText, withoutTrailingAnswers } from "./rows/message-text.js";
import { answerOf } from "./rows/messages.js";
import {
  checkRow,
  type EvaluationRow,
  type EvaluationRowInput,
  type Message,
  type MessageCall,
  STATUS,
  usageFields,
} from "./rows/schema.js";
import { sum } from "./statistics.js";

/** Has a model answer a row. What it throws makes the score invalid, and a `rollout_status.code` of 10 makes it 0. */
export interface RolloutProcessor {
  rollout(
    row: EvaluationRow,
    params: CompletionParams,
    options: { signal?: AbortSignal },
  ): EvaluationRowInput | Promise<EvaluationRowInput>;
  /** The messages that a model will be sent. A row that needs a `missingTool` is left out of an evaluation. */
  taskOf?(row: EvaluationRow): { messages: Message[]; missingTool?: string };
}

function firstNotOffered(row: EvaluationRow, called: { name: string }[]): string | undefined {
  const offered = new Set(offeredTools(row).map(toolName));
  return called.find(({ name }) => !offered.has(name))?.name;
}

interface Loop {
  format: WireFormat;
  /** What the model is first sent. */
  messages: Message[];
  maxTurns: number;
  /** Without it, a call is the answer. */
  resultOf?: (call: MessageCall) => Message["content"];
  signal?: AbortSignal;
}

/** Asks the model until it has answered, and gives the row with all that it said. */
async function converse(row: EvaluationRow, given: CompletionParams, loop: Loop): Promise<EvaluationRow> {
  const { format, maxTurns, resultOf, signal } = loop;
  if (loop.messages.length === 0) throw new Error("The row has no messages to answer.");
  const params: CompletionParams = { ...taskParams(row.input_metadata.completion_params), ...given };
  // The row keeps its own instructions, so that the judge asks one question of all models.
  const history = format.history(withInstructions(loop.messages, params.instructions));
  const added: Message[] = [];
  const replies: ModelReply[] = [];

  const talk = async (): Promise<void> => {
    for (let turn = 1; turn <= maxTurns; turn++) {
      // A model that must call a tool in every turn could never answer.
      const sent = turn === 1 ? params : { ...params, tool_choice: undefined };
      const reply = await callModel(format, sent, { history, tools: offeredTools(row) }, signal);
      const answer = answerOf(reply.output);
      replies.push(reply);
      added.push(answer);
      if (reply.isCut && !answer.content && !answer.tool_calls)
        throw new ModelFailure(`It stopped (${reply.finishReason}) before it had said anything.`);
      if (!resultOf || !answer.tool_calls) return;
      const results = answer.tool_calls.map((call) => ({
        role: "tool",
        tool_call_id: call.id,
        content: resultOf(call),
      }));
      added.push(...results);
      history.push(...format.echo(reply.output), ...format.history(results));
    }
    throw new ModelFailure(`It was still calling tools after ${maxTurns} turns.`);
  };
  const rollout_status = await talk().then(
    () => ({ code: STATUS.finished, message: "Rollout finished" }),
    (error: unknown) =>
      error instanceof ModelFailure
        ? { code: STATUS.modelFailed, message: error.message }
        : Promise.reject(error),
  );
  return {
    ...row,
    messages: [...loop.messages, ...added],
    input_metadata: { ...row.input_metadata, completion_params: withoutConnection(params) },
    rollout_status,
    execution_metadata: {
      ...row.execution_metadata,
      ...usageFields(replies),
      duration_seconds:
        replies.length > 0 ? sum(replies.map(({ durationMs }) => durationMs)) / 1000 : undefined,
      finish_reason: replies.at(-1)?.finishReason,
      tool_call_count: callsIn(added).length,
    },
  };
}

/** Makes one chat completion with the row's tools, and appends the reply. No tool is run. */
export class SingleTurnRolloutProcessor implements RolloutProcessor {
  constructor(private readonly options: { dropTrailingAssistantMessages?: boolean } = {}) {}

  taskOf(row: EvaluationRow): { messages: Message[]; missingTool?: string } {
    const keepsAnswers = this.options.dropTrailingAssistantMessages === false;
    return {
      messages: keepsAnswers ? row.messages : withoutTrailingAnswers(row.messages),
      missingTool: firstNotOffered(row, callsWrittenIn(asString(row.ground_truth) ?? "")),
    };
  }

  async rollout(
    given: EvaluationRowInput,
    params: CompletionParams,
    { signal }: { signal?: AbortSignal } = {},
  ): Promise<EvaluationRow> {
    const row = checkRow(given, "The row to roll out");
    return converse(row, params, {
      format: WIRE_FORMATS.chat,
      messages: this.taskOf(row).messages,
      maxTurns: 1,
      signal,
    });
  }
}

const callKey = ({ function: { name, arguments: given } }: MessageCall): string =>
  `${name} ${canonicalJson(parseJson(given || "{}") ?? given)}`;

/** The results of each distinct call, in the order in which they came. */
function capturedResults(messages: Message[]): Map<string, Message["content"][]> {
  const keysById = new Map<string | null | undefined, string>();
  const results = new Map<string, Message["content"][]>();
  for (const { role, content, tool_calls, tool_call_id } of messages) {
    for (const call of tool_calls ?? []) keysById.set(call.id, callKey(call));
    const key = role === "tool" && keysById.get(tool_call_id);
    if (key) results.set(key, [...(results.get(key) ?? []), content]);
  }
  return results;
}

export interface AgentRolloutOptions {
  /** Default `chat`. */
  api?: "chat" | "responses";
  /** The most model calls in one rollout. Default 10. */
  maxTurns?: number;
}

/**
 * Takes a model through the whole tool loop that follows a row's last user message. Its calls are answered from the
 * results that the row holds, so no tool is run. The captured final answer becomes the ground truth, unless there is one.
 */
export class AgentRolloutProcessor implements RolloutProcessor {
  readonly #loop: Pick<Loop, "format" | "maxTurns">;

  constructor({ api = "chat", maxTurns = 10 }: AgentRolloutOptions = {}) {
    if (!Object.hasOwn(WIRE_FORMATS, api) || !Number.isInteger(maxTurns) || maxTurns < 1)
      throw new RespoolError(
        "bad_config",
        'AgentRolloutProcessor takes { api: "chat" or "responses", maxTurns: 1 or more }.',
      );
    this.#loop = { format: WIRE_FORMATS[api], maxTurns };
  }

  taskOf(row: EvaluationRow): { messages: Message[]; missingTool?: string } {
    const lastQuestion = row.messages.findLastIndex(({ role }) => role === "user");
    const firstAnswer = row.messages.findIndex(
      ({ role }, index) => index > lastQuestion && role === "assistant",
    );
    const end = firstAnswer === -1 ? row.messages.length : firstAnswer;
    const called = callsIn(row.messages.slice(end)).map((call) => call.function);
    return { messages: row.messages.slice(0, end), missingTool: firstNotOffered(row, called) };
  }

  async rollout(
    given: EvaluationRowInput,
    params: CompletionParams,
    { signal }: { signal?: AbortSignal } = {},
  ): Promise<EvaluationRow> {
    const row = checkRow(given, "The row to roll out");
    const { messages } = this.taskOf(row);
    const captured = row.messages.slice(messages.length);
    const [earlier, current] = [capturedResults(messages), capturedResults(captured)];
    let uncaptured = 0;
    const resultOf = (call: MessageCall): Message["content"] => {
      const results = current.get(callKey(call)) ?? earlier.get(callKey(call))?.slice(-1);
      // A call that is repeated more often than it was captured gets the last result again.
      if (results) return (results.length > 1 ? results.shift() : results[0]) ?? "";
      uncaptured++;
      return `Error: ${call.function.name} has no result for these arguments.`;
    };
    const answered = await converse(row, params, { ...this.#loop, messages, resultOf, signal });
    const last = row.messages.at(-1);
    const capturedAnswer =
      last?.role === "assistant" && !last.tool_calls?.length ? messageText(last) : undefined;
    const extra = { ...answered.execution_metadata?.extra, uncaptured_tool_calls: uncaptured };
    // The final answer calls no tool, so `toolCallScore` needs the calls that led to it.
    const ground_truth_calls = callsIn(captured);
    const session_data = { ...answered.input_metadata.session_data, ground_truth_calls };
    const hasCapturedCalls = row.ground_truth == null && ground_truth_calls.length > 0;
    return {
      ...answered,
      input_metadata: { ...answered.input_metadata, ...(hasCapturedCalls && { session_data }) },
      ground_truth: row.ground_truth ?? capturedAnswer,
      execution_metadata: { ...answered.execution_metadata, extra },
    };
  }
}
