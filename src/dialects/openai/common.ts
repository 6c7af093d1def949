import type { Dialect, Fields, ObjectUse } from "../../core/dialect.js";
import { errorBody } from "../../core/errors.js";
import { bodyOf } from "../../core/http/exchange.js";
import {
  asObject,
  asObjects,
  asString,
  isObject,
  type Json,
  type JsonObject,
  omit,
} from "../../core/json/values.js";
import { withSorted } from "../../matching/as-written.js";
import { inputItems, textOf } from "../items/read.js";
import { judgeReply, type ReplyShape } from "../outcome.js";
import { asksForStream } from "../styles.js";
import { CREDENTIAL_PATHS, REPLY_CREDENTIAL_PATHS, withoutCredentials } from "./credentials.js";
import { foldResponse, readOtherCall } from "./replies.js";
import {
  doneItems,
  endsStream,
  isAudioDelta,
  isWholeStream,
  typedDeltas,
  withoutLogprobs,
} from "./streams.js";

/** Labels and cache hints. On other routes, such as a conversation's update, `metadata` is the point. */
const CANNOT_CHANGE_ANSWER = [
  "metadata",
  "client_metadata",
  "user",
  "safety_identifier",
  "prompt_cache_key",
  "prompt_cache_retention",
];

/** A generation request less its labels and credentials. */
export const withoutLabels = (body: JsonObject): Json => withoutCredentials(omit(body, CANNOT_CHANGE_ANSWER));

const TAKES_USER = /^\/v1\/(completions|embeddings|images\/\w+)$/;

const FILLS_STORE = /^\/v1\/vector_stores(\/[^/]+\/file_batches)?$/;

const OBJECT_USES: [RegExp, ObjectUse][] = [
  [/\/(search|ingest)$/, "reads"],
  [/\/(files|file_batches|events)$|\/vector_stores\/[^/]+\/files\/[^/]+$/, "adds"],
  [/\/threads\/[^/]+\/messages$/, "edits"],
];

const GENERATES =
  /^\/v1\/(responses(\/compact|\/input_tokens)?|(chat\/)?completions|embeddings|moderations|decisions|rerank|(audio|images)\/\w+)$/;

const STRUCTURE = ["type", "object", "role", "status", "model"];
const IDS = ["id", "call_id", "item_id", "tool_call_id", "file_id", "previous_response_id", "conversation"];

const FIELDS: Fields = {
  structure: new Set(STRUCTURE),
  fixed: new Set([...STRUCTURE, ...IDS, "obfuscation"]),
  opaque: new Set(["encrypted_content"]),
  media: new Set(["file_data", "b64_json", "partial_image_b64", "embedding", "audio", "base64"]),
  mediaOrData: new Set(["result", "data"]),
  prose: /^(text|content|input|output|prompt|instructions|arguments|name|refusal|message|code|query)$/,
  toolArguments: new Set(["arguments"]),
  toolResults: new Set(["output", "content"]),
};

/** This header says how many milliseconds the server took. */
export const PROCESSING_TIME_HEADER = "openai-processing-ms";

const KEPT_HEADERS = [
  "content-type",
  "content-disposition",
  "content-range",
  "location",
  "openai-model",
  PROCESSING_TIME_HEADER,
  "openai-version",
  "openai-poll-after-ms",
  "retry-after",
  "retry-after-ms",
  "x-ratelimit-*",
  "x-request-id",
  "x-should-retry",
];

/** The routes whose answer is a list, which is never empty. */
const ANSWERS_WITH_LIST = /^\/v1\/(embeddings|moderations|images\/\w+)$/;

const LIST_REPLY: ReplyShape = {
  isWholeStream,
  isAlwaysJson: true,
  // Some gateways wrap their reply, and then it has no such field.
  holdsAnswer: ({ data, results }) =>
    [data, results].every((list) => list !== null && !(Array.isArray(list) && list.length === 0)),
};

/** What holds on every route of OpenAI's API. Each of its dialects starts from this. */
export const openAiCommon: Omit<Dialect, "name" | "claims"> = {
  key: {
    parts({ path, body }) {
      if (!isObject(body)) return body;
      // The SDK lists the files of a batch as their uploads finish.
      if (FILLS_STORE.test(path)) return withSorted(body, ["file_ids"]);
      return TAKES_USER.test(path) ? omit(body, ["user"]) : body;
    },
    featureHeaders: ["openai-beta"],
    transportFeature: /^responses_websockets=/,
    question(keyed) {
      const items = inputItems(isObject(keyed) ? (keyed.input ?? keyed.messages ?? keyed.prompt) : keyed);
      return textOf(items.findLast((item) => item.role === "user")?.content);
    },
    asksForStream,
    isToolResult: (path) => /^input\[\d+\]\.output\b/.test(path),
  },
  effects: {
    isStateful: ({ method, path }) =>
      method === "GET" ? !path.startsWith("/v1/models") : !GENERATES.test(path),
    objectUse: ({ path }) => OBJECT_USES.find(([route]) => route.test(path))?.[1],
    outlivesClient: (request) => bodyOf(request).background === true,
  },
  credentials: { inRequest: CREDENTIAL_PATHS, inReply: REPLY_CREDENTIAL_PATHS },
  text: {
    fields: FIELDS,
    deltas: typedDeltas,
    isMediaFrame: isAudioDelta,
    afterRedaction: withoutLogprobs,
  },
  replies: {
    keptHeaders: KEPT_HEADERS,
    endsStream,
    outcome: (response, request) =>
      judgeReply(
        response,
        request,
        ANSWERS_WITH_LIST.test(request?.path ?? "") ? LIST_REPLY : { isWholeStream },
      ),
    errorBody(message, status, code) {
      if (code || (status < 500 && status !== 429)) return errorBody(message, code ?? null);
      const own = status === 429 ? "rate_limit_exceeded" : "server_error";
      return errorBody(message, own, own);
    },
  },
  reader: {
    repeatableParts(response) {
      const reply = this.fold(response);
      if (!reply) return [response.body.join("")];
      // The rest of a model's reply repeats the request, which the app has anyway.
      const generated = reply.output ?? reply.choices;
      if (generated === undefined) return [reply];
      return [{ id: reply.id, generated }, doneItems(response)];
    },
    fold: foldResponse,
    describeEvent(event) {
      const item = asObject(event.item);
      const texts = [event.text, event.arguments, item?.name, item?.type, asObject(event.response)?.status];
      return {
        type: asString(event.type) ?? asString(event.object),
        gist: texts.map(asString).find(Boolean),
      };
    },
    readTurn(exchange) {
      return readOtherCall(exchange, this.fold(exchange.response));
    },
  },
};

/** Tools that the upstream runs itself against things that outlast the call. */
export function usesRemoteTools(body: JsonObject): boolean {
  const tools = [body, ...asObjects(body.input)].flatMap((holder) => asObjects(holder.tools));
  return tools.some(
    (tool) =>
      tool.type === "mcp" ||
      typeof tool.container === "string" ||
      asObjects([tool.environment]).some(({ type }) => type === "container_reference"),
  );
}
