// Tells a model call by its shape, at a host or under a path that no dialect knows.

import type { Route } from "../core/dialect.js";
import { type Exchange, isKnownByShape, isOrigin } from "../core/http/exchange.js";
import { asObject, isObject, type Json, type JsonObject, parseJson } from "../core/json/values.js";
import { loadPriceList } from "../core/prices.js";
import { generic } from "./generic/index.js";
import { dialectOf, PROVIDERS, providerNamed, readTurn } from "./index.js";
import { web } from "./web/index.js";

/** The end of a path, and what a body must hold to ask a model there. A REST API may have the path, but not both. */
type Shape = [ending: RegExp, fits: (body: JsonObject) => boolean];

const hasMessages = ({ messages }: JsonObject): boolean =>
  Array.isArray(messages) && messages.every((message) => typeof asObject(message)?.role === "string");

const isPrompt = (value: Json | undefined): boolean => typeof value === "string" || Array.isArray(value);

const asksModel = (body: JsonObject, field: string): boolean =>
  typeof body.model === "string" && isPrompt(body[field]);

const OLLAMA_FIELD =
  /^(model|messages|tools|prompt|suffix|system|template|context|raw|images|input|truncate|dimensions|format|options|stream|think|keep_alive|logprobs|top_logprobs)$/;

/** Many apps have an `/api/chat` of their own that takes a model's name, so one field of theirs rules Ollama out. */
const asksOllama = (body: JsonObject, field: string): boolean =>
  asksModel(body, field) && Object.keys(body).every((name) => OLLAMA_FIELD.test(name));

const SHAPES: Shape[] = [
  // A server with one model, or a deployment, needs no model's name.
  [/\/chat\/completions$/, hasMessages],
  [/\/completions$/, (body) => asksModel(body, "prompt")],
  [/\/responses(\/compact|\/input_tokens)?$/, (body) => asksModel(body, "input")],
  [/\/embeddings$/, (body) => asksModel(body, "input")],
  [/\/messages$/, (body) => asksModel(body, "messages") && hasMessages(body) && "max_tokens" in body],
  [/\/messages\/count_tokens$/, (body) => asksModel(body, "messages") && hasMessages(body)],
  [/\/models\/[^/]+:((streamG|g)enerateContent|countTokens)$/, ({ contents }) => Boolean(contents)],
  [/\/models\/[^/]+:embedContent$/, ({ content }) => isObject(content)],
  [/\/models\/[^/]+:batchEmbedContents$/, ({ requests }) => Array.isArray(requests)],
  [/\/api\/chat$/, (body) => asksOllama(body, "messages") && hasMessages(body)],
  [/\/api\/generate$/, (body) => asksOllama(body, "prompt")],
  [/\/api\/embed$/, (body) => asksOllama(body, "input")],
];

/** Whether a call's body is worth reading for its shape. */
export const mayHaveShape = (path: string): boolean => SHAPES.some(([ending]) => ending.test(path));

/** The price list tells some providers by a path too, and a tunnel shows only the host. */
const SERVES_ONLY_MODELS = /^router\.huggingface\.co$/;
/** The price list takes all of googleapis.com for Google's models, but its storage and telemetry are there too. */
const OTHER_GOOGLE_API = /^(?!.*(generativelanguage|aiplatform)).*googleapis\.com$/;

export function isProviderHost(url: URL): boolean {
  const host = url.hostname.replace(/\.$/, "");
  if (PROVIDERS.some(({ hosts }) => hosts.test(host)) || SERVES_ONLY_MODELS.test(host)) return true;
  if (OTHER_GOOGLE_API.test(host)) return false;
  return loadPriceList().findProvider({ providerApiUrl: `https://${host}/` }) !== undefined;
}

/** Whether only its shape says that a call asks a model. Its host may then be an app's own API, with a like route. */
export const mayBeOwnApi = (route: Route): boolean =>
  isKnownByShape(route) && isOrigin(route.upstream) && !isProviderHost(new URL(route.upstream));

/** Whether a call that was known by its shape has proved to be a model's, and so no write to the host. */
export function isModelsAnswer(exchange: Exchange): boolean {
  if (!isKnownByShape(exchange.request)) return false;
  const { isDialogue, isGenerated } = readTurn(exchange);
  return isGenerated || !isDialogue;
}

/** Where a call is going. `target` is its path with the query. */
interface Place extends Pick<Route, "upstream" | "prefix"> {
  target: string;
}

/**
 * Returns the place of a model call under the name that its dialect knows, with all that came before as its `prefix`.
 * It returns nothing for any other call, and for one that has a dialect already.
 */
export function placeByShape(
  method: string,
  { upstream, target }: Place,
  bytes: () => Buffer,
): Place | undefined {
  if (method !== "POST" || providerNamed(upstream)) return undefined;
  const [path = ""] = target.split("?");
  if (dialectOf({ method, upstream, path }) !== (isOrigin(upstream) ? web : generic)) return undefined;
  for (const [ending, fits] of SHAPES) {
    const start = path.search(ending);
    if (start === -1) continue;
    const body = parseJson(bytes().toString());
    if (isObject(body) && fits(body))
      return { upstream, prefix: path.slice(0, start), target: `/v1${target.slice(start)}` };
  }
  return undefined;
}
