// Writes a model call from a trace as the exchange that it was, or as near to that as the trace allows.

import { jsonResponse, type RecordedRequest, type RecordedResponse } from "../../core/http/exchange.js";
import { asObject, asObjects, isObject, type Json, type JsonObject, omit } from "../../core/json/values.js";
import type { Usage } from "../../core/turn.js";
import { ANTHROPIC_URL, VERSION_HEADER } from "../anthropic/provider.js";
import { CHAT } from "../chat/writer.js";
import { dialectOf } from "../index.js";
import { readItems } from "../items/read.js";
import { RESPONSES } from "../responses/routes.js";
import { chatBody } from "./chat-body.js";
import type { Prompt, Reply } from "./payloads.js";
import { composeTraced } from "./write-reply.js";

/** One call to a model, in the same shape whatever traced it. */
export interface ModelCall {
  /** The same for every import of this call. */
  id: string;
  startedAt: number;
  /** The provider as the trace names it, such as `openai.responses`. */
  provider: string;
  model?: string;
  prompt: Omit<Prompt, "parameters">;
  /** Under the names of the Responses API. */
  settings: JsonObject;
  reply: Reply;
  usage?: Usage;
  failure?: { status: number; message: string };
  /** The input as the trace holds it, which may be the exact body that the app sent. */
  rawRequest?: Json;
  /** The output as the trace holds it, which may be the exact body that the provider sent. */
  rawReply?: Json;
}

interface Api {
  origin: string;
  route: Pick<RecordedRequest, "upstream" | "path" | "headers">;
  isReply(body: JsonObject): boolean;
}

const OPENAI = "https://api.openai.com";
const APIS = {
  chat: {
    origin: OPENAI,
    route: { path: CHAT },
    isReply: ({ choices }) => asObjects(choices).some(({ message }) => message),
  },
  responses: {
    origin: OPENAI,
    route: { path: RESPONSES },
    isReply: ({ object, output }) => object === "response" && Array.isArray(output),
  },
  anthropic: {
    origin: ANTHROPIC_URL,
    route: { upstream: "anthropic", path: "/v1/messages", headers: VERSION_HEADER },
    isReply: ({ type, content }) => type === "message" && Array.isArray(content),
  },
} satisfies Record<string, Api>;

/** Some libraries trace the arguments of their client's method, and these are no part of the body. */
const CLIENT_OPTIONS =
  "api_key api_base base_url headers extra_headers extra_query timeout max_retries".split(" ");

function exactRequest({ rawRequest, rawReply, provider }: ModelCall): [Api, JsonObject] | undefined {
  if (!isObject(rawRequest) || typeof rawRequest.model !== "string") return undefined;
  const body = omit(rawRequest, CLIENT_OPTIONS);
  if (body.input !== undefined) return [APIS.responses, body];
  if (!asObjects(body.messages)[0]?.role) return undefined;
  const isAnthropics = provider === "anthropic" && !asObject(rawReply)?.choices;
  return [isAnthropics ? APIS.anthropic : APIS.chat, body];
}

export const hasExactRequest = (call: ModelCall): boolean => exactRequest(call) !== undefined;

/** The API refuses a result with a name or a failed status, and reasoning that it did not issue. */
const sendableItems = (items: JsonObject[]): JsonObject[] =>
  items
    .filter(({ type, id }) => type !== "reasoning" || id)
    .map((item) => (item.type === "function_call_output" ? omit(item, ["name", "status"]) : item));

/** Most servers speak Chat Completions, so a call takes that form unless the trace shows that it used Responses. */
function rebuiltRequest({ provider, model, prompt, settings, reply }: ModelCall): [Api, JsonObject] {
  if (!provider.endsWith("responses") && !reply.id?.startsWith("resp_"))
    return [APIS.chat, { model, ...chatBody(prompt, settings) }];
  const { instructions, items, tools } = prompt;
  const offered = tools.length > 0 ? tools : undefined;
  return [APIS.responses, { model, instructions, input: sendableItems(items), tools: offered, ...settings }];
}

/** A written Responses reply repeats its request's settings, and makes up the others. A trace tells nothing of those. */
const ASSUMED = "temperature top_p parallel_tool_calls reasoning truncation tool_choice text store".split(
  " ",
);

function responseTo(call: ModelCall, request: RecordedRequest, api: Api): RecordedResponse {
  const { failure, rawReply, reply, usage } = call;
  const { writer, replies } = dialectOf(request);
  if (failure) return jsonResponse(failure.status, replies.errorBody(failure.message, failure.status));
  if (!writer) throw new Error(`No dialect writes replies to ${request.path}.`);
  if (isObject(rawReply) && api.isReply(rawReply)) return writer.writeReply(rawReply, request);
  const answer = {
    responseId: reply.id,
    model: reply.model,
    usage,
    output: readItems(reply.items, "output"),
    isCutShort: /^(length|max_(output_)?tokens)$/i.test(reply.finishReason ?? ""),
    createdAt: call.startedAt,
    seed: call.id,
  };
  const unknown = [...ASSUMED.filter((name) => asObject(request.body)?.[name] == null), usage ? "" : "usage"];
  return writer.writeReply(omit(composeTraced(answer, request, writer), unknown), request);
}

export interface TracedExchange {
  url: string;
  request: RecordedRequest;
  response: RecordedResponse;
}

export function exchangeOf(call: ModelCall): TracedExchange {
  const [api, body] = exactRequest(call) ?? rebuiltRequest(call);
  const request = { method: "POST", ...api.route, body };
  const response = responseTo(call, request, api);
  return { url: api.origin + request.path, request, response };
}
