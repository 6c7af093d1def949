// Reads one span as a call to a model, or as a tool's execution.
import { digest } from "../../../core/digest.js";
import {
  asList,
  asObject,
  asString,
  type Json,
  type JsonObject,
  omit,
  someString,
} from "../../../core/json/values.js";
import type { Traced } from "../../../core/recording.js";
import type { Usage } from "../../../core/turn.js";
import type { ModelCall } from "../../../dialects/traced/exchange.js";
import {
  firstNumber,
  instructionsIn,
  namesEarlierResponse,
  readPrompt,
  readReply,
  settingsIn,
  toolsIn,
} from "../../../dialects/traced/payloads.js";
import {
  CUT,
  HIDDEN,
  INPUT_PLACES,
  OUTPUT_PLACES,
  rawReplyOf,
  rawRequestOf,
  TOOL_PLACES,
} from "./content.js";
import type { Lack } from "./lacks.js";
import { splitMetadata } from "./langfuse.js";
import { attribute, attributesBelow, decoded, objectAt, type Span, textAttribute } from "./span.js";

export type Labels = Pick<Traced, "session" | "user" | "metadata">;

export interface TracedCall extends ModelCall {
  span: Span;
  format: string;
  labels: Labels;
  lacks: Set<Lack>;
  /** A tool made it, as an agent that serves as a tool does. */
  isInsideTool: boolean;
  /** The id of the reply that it carries on from, where its own messages do not show that. */
  follows?: string;
  /** It names an earlier response, whose messages the provider held. */
  continuesResponse: boolean;
}

export interface Execution {
  span: Span;
  name: string;
  callId?: string;
  input?: Json;
  output?: Json;
  error?: string;
}

const MODEL_OPERATIONS = ["chat", "generate_content", "text_completion", "call_llm"];

/** Tells a model's call from a tool's execution. An agent's span is neither, since it only repeats what its children hold. */
export function kindOf(span: Span): "model" | "tool" | undefined {
  const text = (name: string): string => textAttribute(span, name) ?? "";
  const aiOperation = text("ai.operationId");
  if (aiOperation === "ai.toolCall") return "tool";
  if (aiOperation) return /\.do(Generate|Stream)$/.test(aiOperation) ? "model" : undefined;
  const operation = text("gen_ai.operation.name");
  const kind = (text("openinference.span.kind") || text("langfuse.observation.type")).toLowerCase();
  if (operation === "execute_tool" || kind === "tool") return "tool";
  if (operation) return MODEL_OPERATIONS.includes(operation) ? "model" : undefined;
  if (kind) return kind === "llm" || kind === "generation" ? "model" : undefined;
  return text("gen_ai.request.model") && text("llm.request.type") !== "embedding" ? "model" : undefined;
}

function formatOf(span: Span): string {
  if (attribute(span, "langfuse.observation.type")) return "langfuse";
  if (attribute(span, "openinference.span.kind")) return "openinference";
  return attribute(span, "ai.operationId") ? "ai-sdk" : "genai";
}

/** Python's libraries put a whole traceback in the message. Its frames name the files of the machine that ran the app. */
const STACK_FRAME =
  /^(Traceback \(most recent call last\):|[ \t]+File ".*(\n {4,}.*)*|[ \t]+at \S.*)(\n|$)/gm;

function errorOf(span: Span): string | undefined {
  const hasFailed = attribute(span, "langfuse.observation.level") === "ERROR";
  const stated = hasFailed ? (textAttribute(span, "langfuse.observation.status_message") ?? "") : undefined;
  const message = (stated ?? span.error)?.replace(STACK_FRAME, "").trim();
  return message === "" ? "The trace says that the call failed, but not why." : message;
}

/** The SDKs begin an error's message with the status. Without one, the failure counts as the server's. */
function statusOf(span: Span, message: string): number | undefined {
  const stated = textAttribute(span, "http.response.status_code", "error.type") ?? "";
  const [, status] =
    /^([45]\d\d)$/.exec(stated) ?? /^(?:\w*Error(?: code)?: )*([45]\d\d)\b/.exec(message) ?? [];
  return status ? Number(status) : undefined;
}

function usageOf(span: Span): Usage | undefined {
  const count = (names: string): number | undefined =>
    firstNumber(...names.split(/\s+/).map((name) => span.attributes[name]));
  // Langfuse's `input` and `output` leave out what it lists beside them, such as `input_cached_tokens`.
  const details = Object.entries(objectAt(span, "langfuse.observation.usage_details"));
  const sum = (pattern: RegExp): number | undefined => {
    const counts = details.flatMap(([name, value]) => (pattern.test(name) ? (firstNumber(value) ?? []) : []));
    return counts.length > 0 ? counts.reduce((a, b) => a + b) : undefined;
  };
  const input =
    count(`gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens llm.token_count.prompt
      ai.usage.inputTokens ai.usage.promptTokens`) ?? sum(/^input|_input_tokens$|^prompt_tokens$/);
  const output =
    count(`gen_ai.usage.output_tokens gen_ai.usage.completion_tokens llm.token_count.completion
      ai.usage.outputTokens ai.usage.completionTokens`) ?? sum(/^output|^completion_tokens$/);
  if (input === undefined && output === undefined) return undefined;
  const cached = count(`gen_ai.usage.cache_read.input_tokens gen_ai.usage.cache_read_input_tokens
    llm.token_count.prompt_details.cache_read ai.usage.cachedInputTokens ai.usage.inputTokenDetails.cacheReadTokens`);
  const reasoning = count(`gen_ai.usage.reasoning.output_tokens gen_ai.usage.reasoning_tokens
    gen_ai.usage.details.thoughts_tokens gen_ai.usage.details.reasoning_tokens
    llm.token_count.completion_details.reasoning ai.usage.reasoningTokens ai.usage.outputTokenDetails.reasoningTokens`);
  return {
    inputTokens: input ?? 0,
    outputTokens: output ?? 0,
    totalTokens: (input ?? 0) + (output ?? 0),
    cachedTokens: cached ?? sum(/cached|cache_read/) ?? 0,
    reasoningTokens: reasoning ?? sum(/reasoning/) ?? 0,
  };
}

const metadataOf = (span: Span): JsonObject => ({
  ...objectAt(span, "langfuse.trace.metadata"),
  ...attributesBelow(span, "langfuse.trace.metadata."),
  ...splitMetadata(span).ofApp,
  ...attributesBelow(span, "traceloop.association.properties."),
  ...attributesBelow(span, "ai.telemetry.metadata."),
  ...objectAt(span, "metadata"),
});

/** `lineage` is a span and then its ancestors, on any of which the app may have put its labels. */
function labelsOf(lineage: Span[]): Labels {
  const metadata: JsonObject = Object.assign({}, ...lineage.map(metadataOf).reverse());
  const label = (inMetadata: RegExp, ...names: string[]): string | undefined =>
    lineage.map((span) => textAttribute(span, ...names)).find(Boolean) ??
    Object.entries(metadata).flatMap(([name, value]) =>
      inMetadata.test(name) && value ? `${value}` : [],
    )[0];
  return {
    session: label(
      /^(session|conversation|thread|chat)_?id$/i,
      ...["session.id", "langfuse.session.id", "gen_ai.conversation.id", "gcp.vertex.agent.session_id"],
    ),
    user: label(/^user_?id$/i, "user.id", "langfuse.user.id", "enduser.id"),
    metadata: Object.keys(metadata).length > 0 ? metadata : undefined,
  };
}

/** The schema of a structured answer, where the AI SDK and Pydantic AI keep it. */
function schemaOf(span: Span, parent: Span | undefined): Json | undefined {
  const { output_mode, output_object } = objectAt(span, "model_request_parameters");
  if (output_mode === "native") return asObject(output_object)?.json_schema;
  return parent && decoded(attribute(parent, "ai.schema"));
}

/** Langfuse stores images and files apart from a trace, and leaves a reference that begins like this. */
const MEDIA_REFERENCE = "@@@langfuseMedia:";

/** Traceloop never traces a Responses call's instructions. Langfuse's wrapper takes them from the reply, which a failure lacks. */
function dropsInstructions(span: Span, responseId = ""): boolean {
  if (span.library === "@traceloop/instrumentation-openai") return responseId.startsWith("resp_");
  return span.name === "OpenAI.responses" && errorOf(span) !== undefined;
}

export function readCall(span: Span, ancestors: Span[]): TracedCall {
  const lacks = new Set<Lack>(span.hasDroppedAttributes ? ["attributes"] : []);
  /** Reads the first of the places that holds anything. */
  function first<T>(places: typeof INPUT_PLACES, read: (value?: Json) => T, size: (read: T) => number): T {
    for (const place of places) {
      const value = place(span);
      if (value === CUT) lacks.add("truncated");
      const content = value === CUT ? undefined : read(value);
      if (content && size(content) > 0) return content;
    }
    return read();
  }
  const { parameters, ...prompt } = first(
    INPUT_PLACES,
    readPrompt,
    ({ items, instructions = "" }) => items.length + instructions.length,
  );
  const reply = first(OUTPUT_PLACES, readReply, ({ items, isWhole }) => items.length + Number(isWhole));
  const [rawRequest, rawReply] = [rawRequestOf(span), rawReplyOf(span)];
  const { ofCall } = splitMetadata(span);
  const echoed = readPrompt(asObject(rawReply)?.object === "response" ? rawReply : ofCall);
  const schema = schemaOf(span, ancestors[0]);
  const given: JsonObject = {
    ...objectAt(span, "langfuse.observation.model.parameters"),
    ...omit(ofCall, ["instructions", "tools"]),
    ...objectAt(span, "llm.invocation_parameters"),
    ...attributesBelow(span, "gen_ai.request."),
    ...attributesBelow(span, "ai.settings."),
    ...attributesBelow(span, "ai.prompt."),
    ...(schema && { responseFormat: { type: "json_schema", name: "response", schema } }),
    ...parameters,
  };
  // Some agents have their instructions on their own span only.
  const instructed = [span, ...ancestors.slice(0, 1)].map((each) =>
    attribute(each, "gen_ai.system_instructions"),
  );
  prompt.instructions ??= instructionsIn(decoded(instructed.find(Boolean))) ?? echoed.instructions;
  prompt.tools =
    [prompt.tools, echoed.tools, first(TOOL_PLACES, toolsIn, ({ length }) => length)].find(
      (tools) => tools?.length,
    ) ?? toolsIn(given.tools);

  reply.id ??= textAttribute(span, "gen_ai.response.id", "ai.response.id");
  reply.model ??= textAttribute(
    span,
    ...["gen_ai.response.model", "ai.response.model", "llm.model_name", "langfuse.observation.model.name"],
  );
  const reasons = attribute(
    span,
    "gen_ai.response.finish_reasons",
    "ai.response.finishReason",
    "llm.finish_reason",
  );
  reply.finishReason ??= asString(
    asList(decoded(reasons))[0] ?? asObject(decoded(ofCall.incomplete_details))?.reason,
  );
  if (someString([prompt.items, reply.items], (text) => text === HIDDEN)) lacks.add("hidden");
  if (someString([prompt.items, reply.items], (text) => text.includes(MEDIA_REFERENCE))) lacks.add("media");
  if (prompt.instructions === undefined && dropsInstructions(span, reply.id)) lacks.add("instructions");
  const message = errorOf(span);
  const status = message === undefined ? undefined : statusOf(span, message);
  if (message !== undefined && !status) lacks.add("status");
  return {
    span,
    id: digest(span.id),
    format: formatOf(span),
    startedAt: span.start ?? 0,
    provider:
      textAttribute(span, "ai.model.provider", "gen_ai.provider.name", "gen_ai.system", "llm.system") ?? "",
    model: asString(given.model) ?? textAttribute(span, "ai.model.id") ?? reply.model,
    prompt,
    settings: settingsIn(given),
    reply,
    usage: usageOf(span),
    failure: message === undefined ? undefined : { status: status ?? 500, message },
    rawRequest,
    rawReply,
    labels: labelsOf([span, ...ancestors]),
    lacks,
    continuesResponse: namesEarlierResponse(given),
    isInsideTool: ancestors.some((ancestor) => kindOf(ancestor) === "tool"),
  };
}

export function readExecution(span: Span): Execution {
  const value = (...names: string[]): Json | undefined => {
    const found = decoded(attribute(span, ...names));
    return found === HIDDEN ? undefined : found;
  };
  return {
    span,
    name: textAttribute(span, "gen_ai.tool.name", "ai.toolCall.name", "tool.name") ?? span.name,
    callId: textAttribute(span, "gen_ai.tool.call.id", "ai.toolCall.id", "tool.id", "tool_call.id"),
    input: value(
      ...["gen_ai.tool.call.arguments", "ai.toolCall.args", "gcp.vertex.agent.tool_call_args"],
      ...["gen_ai.tool.args", "input.value", "langfuse.observation.input"],
    ),
    output: value(
      ...["gen_ai.tool.call.result", "ai.toolCall.result", "gcp.vertex.agent.tool_response"],
      ...["gen_ai.output", "output.value", "langfuse.observation.output"],
    ),
    error: errorOf(span),
  };
}
