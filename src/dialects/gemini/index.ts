import type { Dialect, Fields } from "../../core/dialect.js";
import { jsonResponse } from "../../core/http/exchange.js";
import { asObject, asObjects, asString, fieldsOf, type JsonObject } from "../../core/json/values.js";
import { textOf } from "../items/read.js";
import { judgeReply } from "../outcome.js";
import { asksForStream } from "../styles.js";
import { generatesContent, methodRoute } from "./fields.js";
import { CREDENTIAL_PATHS, contentKeyParts, respellContents } from "./key.js";
import {
  chunksOf,
  endsContent,
  foldContent,
  isFinished,
  isTurnedDown,
  partDeltas,
  partsOf,
} from "./stream.js";
import { contentsOf, readContentTurn } from "./turn.js";
import { contentWriter } from "./writer.js";

const STRUCTURE = ["role", "model", "modelVersion", "finishReason", "mimeType", "mime_type"];

const FIELDS: Fields = {
  structure: new Set(STRUCTURE),
  fixed: new Set([...STRUCTURE, "id", "responseId", "cachedContent"]),
  opaque: new Set(["thoughtSignature", "thought_signature"]),
  media: new Set(["bytesBase64Encoded", "base64"]),
  mediaOrData: new Set(["data"]),
  prose: /^(text|name|code|output|result|content|message|title)$/,
  // A result is an object of the app's own too, in which an `id` is not the server's.
  toolArguments: new Set(["args", "response"]),
  toolResults: new Set(["response", "output", "result", "content"]),
};

const STATUS_NAMES = new Map([
  [401, "UNAUTHENTICATED"],
  [403, "PERMISSION_DENIED"],
  [404, "NOT_FOUND"],
  [429, "RESOURCE_EXHAUSTED"],
  [502, "UNAVAILABLE"],
  [503, "UNAVAILABLE"],
]);

/** Each setting is listed with the value that it has when it is left out. */
const REPLY_SHAPE: JsonObject = {
  candidateCount: 1,
  responseModalities: ["TEXT"],
  responseLogprobs: false,
  speechConfig: null,
  imageConfig: null,
};

const REPEATABLE = /:((streamG|g)enerateContent|countTokens|embedContent|batchEmbedContents)$/;

/** `generateContent` with its stream, embeddings and token counts, and whatever else Gemini serves. */
export const gemini: Dialect = {
  name: "gemini",
  claims: ({ upstream, path }) =>
    REPEATABLE.test(path) ||
    (upstream === "gemini" && !/^\/v1\/(chat|responses|embeddings|images|audio)\b/.test(path)),
  dialogue: {
    history: ["contents"],
    instructions: ["systemInstruction", "system_instruction"],
    parameters: [
      "toolConfig",
      "tool_config",
      "generationConfig",
      "generation_config",
      "safetySettings",
      "safety_settings",
    ],
    replyShape(body) {
      const config = fieldsOf(body.generationConfig ?? body.generation_config);
      return Object.entries(REPLY_SHAPE).map(([name, usual]) => config[name] ?? usual ?? null);
    },
    demands({ generationConfig, toolConfig }) {
      const { responseMimeType = "text/plain", responseSchema = null } = fieldsOf(generationConfig);
      const { allowedFunctionNames: allowed } = fieldsOf(fieldsOf(toolConfig).functionCallingConfig);
      return {
        // The schema of a reply in JSON is among the settings.
        format: [responseMimeType, responseMimeType === "application/json" ? null : responseSchema],
        mayCall: Array.isArray(allowed) && allowed.length > 0 ? allowed.map(String) : undefined,
      };
    },
  },
  key: {
    parts: contentKeyParts,
    respell: respellContents,
    question: (keyed) =>
      contentsOf(keyed)
        .map(({ role, parts }) => (role === "model" ? "" : textOf(parts)))
        .findLast(Boolean) ?? "",
    asksForStream,
    isToolResult: (path) => /^contents\[\d+\]\.parts\[\d+\]\.functionResponse\b/.test(path),
  },
  effects: {
    isStateful: ({ method, path }) =>
      method === "GET" ? !/^\/v1\/models(\/[^/]+)?$/.test(path) : !REPEATABLE.test(path),
  },
  credentials: { inRequest: CREDENTIAL_PATHS, inQuery: ["key"] },
  text: { fields: FIELDS, deltas: partDeltas },
  replies: {
    keptHeaders: [
      "content-type",
      "content-disposition",
      "retry-after",
      "x-goog-upload-status",
      "x-goog-upload-url",
    ],
    endsStream: endsContent,
    outcome(response, request) {
      const generates = request && generatesContent(request.path);
      const isAlwaysJson = generates || /:(embedContent|batchEmbedContents)$/.test(request?.path ?? "");
      const judged = judgeReply(response, request, { isWholeStream: () => true, isAlwaysJson });
      const hasChunks = generates !== false && chunksOf(response) !== undefined;
      const isStream =
        response.status < 400 && (hasChunks || request?.path.endsWith(":streamGenerateContent"));
      if (judged !== "answer" || !isStream) return judged;
      const reply = foldContent(response) ?? {};
      // An error in mid-stream may come as bare JSON, which is no event.
      if (reply.error) return gemini.replies.outcome(jsonResponse(200, { error: reply.error }));
      return isFinished(reply) ? "answer" : "cut";
    },
    isRefusal: ({ request, response }) =>
      generatesContent(request.path) && isTurnedDown(foldContent(response) ?? {}),
    errorBody: (message, code, reason) => ({
      error: {
        code,
        message,
        status: STATUS_NAMES.get(code) ?? (code < 500 ? "INVALID_ARGUMENT" : "INTERNAL"),
        details: reason && [{ "@type": "type.googleapis.com/google.rpc.ErrorInfo", reason }],
      },
    }),
  },
  reader: {
    fold: foldContent,
    describeEvent({ candidates, error }) {
      const [candidate = {}] = asObjects(candidates);
      const called = partsOf(candidate).map(({ functionCall }) => asObject(functionCall)?.name);
      const gist = [...called, candidate.finishReason].map(asString).find(Boolean);
      return { type: error ? "error" : "chunk", gist };
    },
    readTurn: readContentTurn,
    askAgain(request, model) {
      const { path, body } = request;
      if (!generatesContent(path)) return undefined;
      const { model: recorded, method } = methodRoute(path);
      const name = model === undefined ? recorded : encodeURIComponent(model.replace(/^models\//, ""));
      return {
        request: { ...request, path: path.replace(/[^/]+$/, () => `${name}:${method}`) },
        usesRemoteTools: asObjects(asObject(body)?.tools).some((tool) => tool.mcpServers ?? tool.mcp_servers),
      };
    },
  },
  writer: contentWriter,
};
