// Claude on Vertex AI is the Messages API with the model and the call style in the path.

import type { Dialect } from "../../core/dialect.js";
import type { RecordedRequest } from "../../core/http/exchange.js";
import { isObject } from "../../core/json/values.js";
import { anthropic } from "../anthropic/index.js";
import { messageWriter } from "../anthropic/writer.js";
import { asksForStream } from "../styles.js";
import { claudeRoute, withoutProject } from "./routes.js";

/** The same call as Anthropic's own API would get it. */
function asMessages(request: RecordedRequest): RecordedRequest {
  const model = claudeRoute(request.path)?.model;
  if (model === "count-tokens") return { ...request, path: "/v1/messages/count_tokens" };
  const { body } = request;
  return { ...request, path: "/v1/messages", body: isObject(body) ? { model, ...body } : body };
}

function withRoute(request: RecordedRequest, otherModel?: string): RecordedRequest {
  const { start, model } = claudeRoute(request.path) ?? {};
  const name = otherModel === undefined ? model : encodeURIComponent(otherModel).replaceAll("%40", "@");
  const method = asksForStream(request.body) ? "streamRawPredict" : "rawPredict";
  return { ...request, path: `${start}${name}:${method}` };
}

export const vertexClaude: Dialect = {
  ...anthropic,
  name: "vertex-claude",
  claims: ({ path }) => claudeRoute(path) !== undefined,
  key: {
    ...anthropic.key,
    path: (path) => withoutProject(path).replaceAll("%40", "@"),
    parts: (request) => anthropic.key.parts(asMessages(request)),
    // The version travels in the body.
    featureHeaders: ["anthropic-beta"],
    requiredHeader: undefined,
  },
  effects: { isStateful: () => false },
  replies: {
    ...anthropic.replies,
    outcome: (response, request) => anthropic.replies.outcome(response, request && asMessages(request)),
  },
  reader: {
    ...anthropic.reader,
    readTurn: ({ request, response }) =>
      anthropic.reader.readTurn({ request: asMessages(request), response }),
    askAgain(request, model) {
      const repeated = anthropic.reader.askAgain?.(asMessages(request), undefined);
      return repeated && { ...repeated, request: withRoute(request, model) };
    },
  },
  writer: {
    ...messageWriter,
    accepts: (request) => messageWriter.accepts(asMessages(request)),
    compose: (draft, request) => messageWriter.compose(draft, asMessages(request)),
    styles: (request) => messageWriter.styles(request).map((styled) => withRoute(styled)),
  },
};
