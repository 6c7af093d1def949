// Converse says what Anthropic's Messages API says, in other words. So it is translated, and read as that API is.
import { bodyOf, type Exchange, jsonResponse } from "../../core/http/exchange.js";
import {
  asObject,
  asObjects,
  asString,
  type Json,
  type JsonObject,
  omit,
  parseJson,
} from "../../core/json/values.js";
import type { TurnReading } from "../../core/turn.js";
import { readMessageTurn } from "../anthropic/turn.js";
import { readOtherCall, unreadableReply } from "../openai/replies.js";
import { readable } from "./frames.js";
import { asMessagesRequest, converses, invokes, invokesClaude, modelName } from "./routes.js";
import { contentOf, foldReply, isClaudes } from "./stream.js";

function mediaBlock(type: string, { format, name, source }: JsonObject): JsonObject {
  const { bytes, text, s3Location } = asObject(source) ?? {};
  if (text !== undefined) return { type: "text", text };
  const kind = type === "document" ? "application" : type;
  return {
    type: type === "image" ? type : "document",
    title: name,
    source: bytes
      ? { type: "base64", media_type: `${kind}/${asString(format)}`, data: bytes }
      : { type: "url", url: asObject(s3Location)?.uri },
  };
}

/** A block is an object whose one field names its kind. */
function messageBlocks(block: JsonObject): JsonObject[] {
  const [kind = "", value] = Object.entries(block)[0] ?? [];
  const fields = asObject(value) ?? {};
  switch (kind) {
    case "cachePoint":
      return [];
    case "text":
      return value === "" ? [] : [{ type: "text", text: value }];
    case "json":
      return [{ type: "text", text: JSON.stringify(value) }];
    case "guardContent":
      return fields.text ? [{ type: "text", text: asObject(fields.text)?.text }] : messageBlocks(fields);
    case "citationsContent":
      return blocksOf(fields.content).map((text) => ({ ...text, citations: fields.citations }));
    case "image":
    case "document":
    case "video":
    case "audio":
      return [mediaBlock(kind, fields)];
    case "reasoningContent": {
      const { text, signature = fields.redactedContent } = asObject(fields.reasoningText) ?? {};
      return [{ type: "thinking", thinking: text, signature }];
    }
    case "toolUse": {
      const type = fields.type === "server_tool_use" ? fields.type : "tool_use";
      return [{ type, id: fields.toolUseId, name: fields.name, input: fields.input }];
    }
    case "toolResult": {
      // Only the result of a tool that the server ran has a type, such as `nova_code_interpreter_result`.
      const type = asString(fields.type)?.replace(/(_result)?$/, "_tool_result") ?? "tool_result";
      const content = blocksOf(fields.content);
      return [{ type, tool_use_id: fields.toolUseId, content, is_error: fields.status === "error" }];
    }
    default:
      return [{ ...block, type: kind }];
  }
}

const blocksOf = (content: Json | undefined): JsonObject[] => asObjects(content).flatMap(messageBlocks);

function toolsOf({ toolSpec, systemTool }: JsonObject): JsonObject[] {
  if (systemTool) return [{ type: asObject(systemTool)?.name }];
  const { inputSchema, ...tool } = asObject(toolSpec) ?? {};
  return toolSpec ? [{ ...tool, input_schema: asObject(inputSchema)?.json ?? {} }] : [];
}

function formatOf(outputConfig: Json | undefined): JsonObject | undefined {
  const { type, structure } = asObject(asObject(outputConfig)?.textFormat) ?? {};
  const { schema, ...named } = asObject(asObject(structure)?.jsonSchema) ?? {};
  return type ? { type, ...named, schema: parseJson(asString(schema) ?? "") } : undefined;
}

function messagesBody(body: JsonObject): JsonObject {
  const { maxTokens, temperature, topP } = asObject(body.inferenceConfig) ?? {};
  const { tools, toolChoice } = asObject(body.toolConfig) ?? {};
  const [choice, chosen] = Object.entries(asObject(toolChoice) ?? {})[0] ?? [];
  const { effort } = asObject(asObject(body.additionalModelRequestFields)?.output_config) ?? {};
  return {
    system: blocksOf(body.system),
    messages: asObjects(body.messages).map(({ role, content }) => ({ role, content: blocksOf(content) })),
    tools: asObjects(tools).flatMap(toolsOf),
    tool_choice: { type: choice, name: asObject(chosen)?.name },
    output_config: { effort, format: formatOf(body.outputConfig) },
    max_tokens: maxTokens,
    temperature,
    top_p: topP,
  };
}

function messageOf(reply: JsonObject): JsonObject {
  const usage = asObject(reply.usage);
  return {
    content: reply.output && blocksOf(contentOf(reply)),
    stop_reason: reply.stopReason,
    usage: usage && {
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      cache_read_input_tokens: usage.cacheReadInputTokens ?? usage.cacheReadInputTokenCount,
      cache_creation_input_tokens: usage.cacheWriteInputTokens ?? usage.cacheWriteInputTokenCount,
    },
  };
}

/** A refusal has only a message in its body, and its kind in a header. */
export function errorOf({ status, headers }: Exchange["response"], reply: JsonObject): Json | undefined {
  if (status < 400) return reply.error;
  const type = headers["x-amzn-errortype"]?.split(":")[0] ?? reply.__type;
  return { message: reply.message ?? reply.Message, type };
}

const WAS_BLOCKED = new Set(["guardrail_intervened", "content_filtered"]);

export function readBedrockTurn({ request, response: given }: Exchange): TurnReading {
  const response = readable(given);
  const body = bodyOf(request);
  const reply = foldReply(response) ?? (converses(request) ? unreadableReply(response) : {});
  const error = errorOf(response, reply);
  const isClaude = invokesClaude(request) || isClaudes(reply);
  // Nova's own bodies are those of Converse.
  const isNovas =
    invokes(request) && (reply.stopReason !== undefined || body.schemaVersion === "messages-v1");
  if (!isClaude && !isNovas && !converses(request))
    return readOtherCall(
      { request, response },
      { error, model: invokes(request) ? modelName(request) : undefined },
    );

  const reading = readMessageTurn({
    request: asMessagesRequest(isClaude ? request : { ...request, body: messagesBody(body) }),
    // Without the reply's own name for the model, the turn has Bedrock's, which its price is listed under.
    response: jsonResponse(response.status, {
      ...(isClaude ? omit(reply, ["model"]) : messageOf(reply)),
      error,
    }),
  });
  const { turn } = reading;
  turn.api = "bedrock";
  if (converses(request)) turn.billing = { provider: "aws", reply: { usage: reply.usage } };
  turn.params = omit(body, ["messages", "system", "tools"]);
  if (!isClaude && body.toolConfig) turn.params.toolConfig = omit(asObject(body.toolConfig) ?? {}, ["tools"]);
  if (WAS_BLOCKED.has(turn.finishReason ?? "")) turn.status = "incomplete";
  return reading;
}
