import type { Fields } from "../../core/dialect.js";
import { bodyOf, isKnownByShape } from "../../core/http/exchange.js";
import { asString, isObject, omit } from "../../core/json/values.js";
import { isHiddenContext } from "../../redaction/context-tokens.js";
import { chat } from "../chat/index.js";
import { CHAT as COMPLETIONS } from "../chat/writer.js";
import { judgeReply } from "../outcome.js";
import type { ListedDialect } from "../server-state.js";
import { asksForStream, withModel } from "../styles.js";
import { ownModels } from "./own-models.js";
import { asksModel, generates, reportsProgress } from "./routes.js";
import { foldLines, isLastLine, lineDeltas, withoutTokens } from "./stream.js";
import { messagesOf, readOllamaTurn } from "./turn.js";
import { ollamaWriter } from "./writer.js";

const STRUCTURE = ["type", "role", "model", "done_reason"];

const FIELDS: Fields = {
  structure: new Set(STRUCTURE),
  fixed: new Set([...STRUCTURE, "id", "tool_call_id", "digest", "created_at"]),
  opaque: new Set(),
  media: new Set(["images", "image"]),
  mediaOrData: new Set(),
  prose: /^(content|prompt|system|response|thinking|input|suffix|name|error)$/,
  toolArguments: new Set(["arguments"]),
  toolResults: new Set(["content"]),
};

const REPEATABLE = /^\/v1\/api\/(chat|generate|embed|embeddings|show|version)$/;

/** Ollama's own API. What it serves below `/v1` is OpenAI's or Anthropic's. */
export const ollama: ListedDialect = {
  name: "ollama",
  // Many a web app has a route named /api/chat too, so the path alone does not tell.
  claims: (route) =>
    (route.upstream === "ollama" || isKnownByShape(route)) && route.path.startsWith("/v1/api/"),
  dialogue: {
    history: ["prompt"],
    instructions: ["system"],
    parameters: ["options", "format", "think"],
  },
  key: {
    parts(request) {
      if (!isObject(request.body) || !REPEATABLE.test(request.path)) return request.body;
      // How long the model stays in memory changes no answer, unless that is all that the call is for.
      const isLoading = generates(request) && !asksModel(request);
      const body = isLoading ? request.body : omit(request.body, ["keep_alive"]);
      if (!generates(request)) return body;
      return chat.key.parts({
        ...request,
        path: COMPLETIONS,
        body: { ...body, stream: body.stream ?? true },
      });
    },
    question: (keyed) => asString(messagesOf(keyed).findLast(({ role }) => role === "user")?.content) ?? "",
    asksForStream,
    isToolResult: chat.key.isToolResult,
  },
  effects: { isStateful: ({ path }) => !REPEATABLE.test(path), objectUse: () => "reads" },
  credentials: { inRequest: [["password"]] },
  text: {
    fields: FIELDS,
    deltas: lineDeltas,
    afterRedaction: withoutTokens,
  },
  replies: {
    keptHeaders: ["content-type", "retry-after"],
    endsStream: isLastLine,
    outcome(response, request) {
      const judged = judgeReply(response, request, { isWholeStream: () => false });
      if (judged !== "answer" || response.status >= 400) return judged;
      const reply = foldLines(response);
      if (request && reportsProgress(request)) return reply?.status === "success" ? "answer" : "cut";
      const hasEnd = request ? generates(request) : reply?.done !== undefined;
      if (hasEnd) return reply?.done === true ? "answer" : "cut";
      return reply || !REPEATABLE.test(request?.path ?? "") ? "answer" : "cut";
    },
    errorBody: (message) => ({ error: message }),
  },
  reader: {
    fold: foldLines,
    describeEvent: ({ error, done, done_reason, status }) => ({
      type: error ? "error" : done ? "done" : "chunk",
      gist: asString(error ?? done_reason ?? status),
    }),
    readTurn: readOllamaTurn,
    askAgain: (request, model) =>
      asksModel(request) && !isHiddenContext(bodyOf(request).context)
        ? { request: withModel(request, model) }
        : undefined,
  },
  writer: ollamaWriter,
  openState: ownModels,
};
