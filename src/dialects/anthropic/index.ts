import type { Dialect, Fields } from "../../core/dialect.js";
import { bodyOf } from "../../core/http/exchange.js";
import { asObject, asObjects, asString } from "../../core/json/values.js";
import { textOf } from "../items/read.js";
import { judgeReply } from "../outcome.js";
import { asksForStream, withModel } from "../styles.js";
import { CREDENTIAL_PATHS, messageKeyParts, respellMessages } from "./key.js";
import { comesToRest, sessionIsAtRest, sessionStreamFor } from "./sessions.js";
import { blockDeltas, endsMessage, foldMessage } from "./stream.js";
import { createsMessage, previousMessageOf, readMessageTurn } from "./turn.js";
import { messageWriter } from "./writer.js";

const STRUCTURE = ["type", "role", "model", "stop_reason", "media_type"];

const FIELDS: Fields = {
  structure: new Set(STRUCTURE),
  // A signature covers its thinking, so the server would refuse one with today's values put in.
  fixed: new Set([...STRUCTURE, "id", "tool_use_id", "file_id", "container", "thinking", "signature"]),
  opaque: new Set(["encrypted_content", "encrypted_index", "encrypted_stdout"]),
  // A tool may well have a `signature` of its own, so that name closes only what is base64.
  media: new Set(["base64", "signature"]),
  mediaOrData: new Set(["data"]),
  prose: /^(text|content|system|thinking|prompt|completion|name|message|query|command|code|stdout|title)$/,
  toolArguments: new Set(["input"]),
  toolResults: new Set(["content", "text"]),
};

const ERROR_TYPES = new Map([
  [401, "authentication_error"],
  [402, "billing_error"],
  [403, "permission_error"],
  [404, "not_found_error"],
  [413, "request_too_large"],
  [429, "rate_limit_error"],
  [500, "api_error"],
  [504, "timeout_error"],
  [529, "overloaded_error"],
]);

/** The Messages API with its token counts and batches, and whatever else Anthropic serves. */
export const anthropic: Dialect = {
  name: "anthropic",
  // A base URL that ends in /v1 makes the official SDKs say it twice.
  claims: ({ upstream, path }) =>
    /^(\/v1)+\/(messages|complete)(\/|$)/.test(path) ||
    (upstream === "anthropic" && !/^\/v1\/(chat|responses|embeddings)\b/.test(path)),
  dialogue: {
    instructions: ["system"],
    parameters: [
      "mcp_servers",
      "output_config",
      "output_format",
      "stop_sequences",
      "speed",
      "inference_geo",
      "anthropic_beta",
      "anthropic_version",
    ],
  },
  key: {
    parts: messageKeyParts,
    respell: respellMessages,
    featureHeaders: ["anthropic-beta", "anthropic-version"],
    requiredHeader: "anthropic-version",
    // Signing in changes no answer, and a cassette that kept no headers was made with the long-standing version.
    transportFeature: /^(oauth-|2023-06-01$)/,
    question: (keyed) =>
      asObjects(asObject(keyed)?.messages)
        .map(({ role, content }) => (role === "user" ? textOf(content) : ""))
        .findLast(Boolean) ?? "",
    asksForStream,
    isToolResult: (path) => /^messages\[\d+\]\.content\[\d+\]\.content\b/.test(path),
  },
  effects: {
    isStateful: ({ path }) => !/\/v1\/(messages(\/count_tokens)?|complete|models(\/.*)?)$/.test(path),
    leansOnServerState: (request) => previousMessageOf(request) !== undefined,
    answeredOn: sessionStreamFor,
  },
  credentials: { inRequest: CREDENTIAL_PATHS },
  text: { fields: FIELDS, deltas: blockDeltas },
  replies: {
    keptHeaders: [
      "content-type",
      "content-disposition",
      "request-id",
      "retry-after",
      "retry-after-ms",
      "x-should-retry",
      "anthropic-ratelimit-*",
    ],
    endsStream: (frame) => endsMessage(frame) || comesToRest(frame),
    outcome: (response, request) =>
      judgeReply(response, request, {
        isWholeStream: (frames) =>
          frames.findLast(endsMessage) !== undefined || sessionIsAtRest(frames, request),
        isAlwaysJson: request && createsMessage(request),
      }),
    errorBody(message, status, code) {
      const type = ERROR_TYPES.get(status) ?? (status < 500 ? "invalid_request_error" : "api_error");
      return { type: "error", error: { type, message, code } };
    },
  },
  reader: {
    fold: foldMessage,
    describeEvent({ type, delta, content_block }) {
      const { name, type: kind, stop_reason } = asObject(content_block ?? delta) ?? {};
      return { type: asString(type), gist: asString(name ?? stop_reason ?? kind) };
    },
    readTurn: readMessageTurn,
    links({ request, response }) {
      const made = bodyOf(request).thread ? asString(foldMessage(response)?.id) : undefined;
      const buildsOn = [previousMessageOf(request) ?? []].flat();
      return { ids: [...buildsOn, made ?? []].flat(), buildsOn };
    },
    askAgain(request, model) {
      if (!createsMessage(request)) return undefined;
      const { mcp_servers, container } = bodyOf(request);
      const usesRemoteTools = asObjects(mcp_servers).length > 0 || Boolean(container);
      return { request: withModel(request, model), usesRemoteTools };
    },
  },
  writer: messageWriter,
};
