// Bedrock names the model and the operation in the path.
import { unescape as decoded } from "node:querystring";
import type { Route } from "../../core/dialect.js";
import { bodyOf, type RecordedRequest } from "../../core/http/exchange.js";

const MODEL_ROUTE =
  /^\/v1\/model\/(.+)\/(converse|converse-stream|invoke|invoke-with-response-stream|count-tokens)$/;

interface ModelRoute {
  model: string;
  operation: string;
}

export function modelRoute(path: string): ModelRoute {
  const [, model = "", operation = ""] = MODEL_ROUTE.exec(path) ?? [];
  return { model: decoded(model), operation };
}

export function withRoute(request: RecordedRequest, changes: Partial<ModelRoute>): RecordedRequest {
  const route = modelRoute(request.path);
  const { model = route.model, operation = route.operation } = changes;
  return { ...request, path: `/v1/model/${encodeURIComponent(model)}/${operation}` };
}

export const isBedrockRoute = ({ upstream, path }: Route): boolean =>
  MODEL_ROUTE.test(path) || (upstream === "bedrock" && /^\/v1\/(model|guardrail|async-invoke)\b/.test(path));

export const converses = ({ path }: RecordedRequest): boolean => /\/converse(-stream)?$/.test(path);

export const invokes = ({ path }: RecordedRequest): boolean => /\/invoke(-with-response-stream)?$/.test(path);

export const isStreamed = ({ path }: RecordedRequest): boolean => path.endsWith("-stream");

/** An application's inference profile does not say which model is behind it, but the body does. */
export const invokesClaude = (request: RecordedRequest): boolean =>
  invokes(request) && (request.path.includes("anthropic.") || "anthropic_version" in bodyOf(request));

/** The same call as Anthropic's own API would get it. */
export const asMessagesRequest = (request: RecordedRequest): RecordedRequest => ({
  ...request,
  path: "/v1/messages",
  body: { ...bodyOf(request), model: modelName(request), ...(isStreamed(request) && { stream: true }) },
});

export const withoutAccount = (text: string): string =>
  text.replace(/arn:aws[\w-]*:bedrock:[\w-]*:\d*:/, "arn:aws:bedrock:::");

/** The ARN of a model or of one of AWS's own profiles ends in the id by which prices and people know it. */
export const modelName = ({ path }: RecordedRequest): string =>
  withoutAccount(modelRoute(path).model).replace(
    /^arn:aws:bedrock:::(foundation-model|inference-profile)\//,
    "",
  );
