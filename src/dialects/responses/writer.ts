import { mapValues } from "../../core/collections.js";
import { bodyOf, type RecordedRequest } from "../../core/http/exchange.js";
import { asObjects, type JsonObject, stringsOf } from "../../core/json/values.js";
import { argumentsText, type Draft, type ReplyWriter, STUB_TIME, stubId } from "../../core/reply-writer.js";
import { plainOrStreamed, stylesOf } from "../styles.js";
import { conversationOf, createsResponse } from "./routes.js";
import { responseFrames } from "./write-stream.js";

/** The settings that a response repeats, with their defaults. */
const REPEATED: JsonObject = {
  background: false,
  instructions: null,
  max_output_tokens: null,
  metadata: {},
  model: "stub",
  parallel_tool_calls: true,
  previous_response_id: null,
  reasoning: { effort: null, summary: null },
  store: true,
  temperature: 1,
  text: { format: { type: "text" } },
  tool_choice: "auto",
  tools: [],
  top_p: 1,
  truncation: "disabled",
};

function callItems(draft: Draft, tools: JsonObject[]): JsonObject[] {
  const declared = tools.flatMap((tool): JsonObject[] =>
    tool.type === "namespace"
      ? asObjects(tool.tools).map((member) => ({ ...member, namespace: tool.name }))
      : [tool],
  );
  return draft.toolCalls.map(({ name, input }, index) => {
    const { type, namespace } = declared.find((tool) => tool.name === name) ?? {};
    const call = { status: "completed", call_id: stubId("call_", draft, index), name, namespace };
    return type === "custom"
      ? { id: stubId("ctc_", draft, index), type: "custom_tool_call", ...call, input: argumentsText(input) }
      : { id: stubId("fc_", draft, index), type: "function_call", ...call, arguments: argumentsText(input) };
  });
}

function outputOf(draft: Draft, tools: JsonObject[]): JsonObject[] {
  const { reasoning, text, refusal } = draft;
  const output: JsonObject[] = [];
  const content: JsonObject[] = [];
  if (reasoning !== undefined) {
    const summary = [{ type: "summary_text", text: reasoning }];
    output.push({ id: stubId("rs_", draft), type: "reasoning", summary });
  }
  if (text !== undefined) content.push({ type: "output_text", annotations: [], logprobs: [], text });
  if (refusal !== undefined) content.push({ type: "refusal", refusal });
  if (content.length > 0)
    output.push({
      id: stubId("msg_", draft),
      type: "message",
      status: "completed",
      role: "assistant",
      content,
    });
  output.push(...callItems(draft, tools));
  const last = output.at(-1);
  if (draft.truncated && last?.status) last.status = "incomplete";
  return output;
}

function compose(draft: Draft, request: RecordedRequest): JsonObject {
  const body = bodyOf(request);
  const conversation = conversationOf(request);
  const { truncated, usage } = draft;
  return {
    id: stubId("resp_", draft),
    object: "response",
    created_at: STUB_TIME,
    status: truncated ? "incomplete" : "completed",
    error: null,
    incomplete_details: truncated ? { reason: "max_output_tokens" } : null,
    ...mapValues(REPEATED, (usual, name) => body[name] ?? usual),
    conversation: conversation && { id: conversation },
    output: outputOf(draft, asObjects(body.tools)),
    usage: {
      input_tokens: usage.inputTokens,
      input_tokens_details: { cached_tokens: usage.cachedTokens },
      output_tokens: usage.outputTokens,
      output_tokens_details: { reasoning_tokens: usage.reasoningTokens },
      total_tokens: usage.totalTokens,
    },
  };
}

export const responsesWriter: ReplyWriter = {
  // A socket's warm-up asks for no turn.
  accepts: (request) => createsResponse(request) && bodyOf(request).generate !== false,
  compose,
  writeReply: plainOrStreamed(responseFrames),
  styles(request) {
    const { background, include } = bodyOf(request);
    // A plain call in the background is only told that it is queued, and written deltas are no tokens.
    const isTied = background || stringsOf(include).some((name) => name.endsWith(".logprobs"));
    return isTied ? [] : stylesOf(request, [{ include_obfuscation: false }]);
  },
};
