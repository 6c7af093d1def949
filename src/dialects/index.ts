import type { Links, Route } from "../core/dialect.js";
import { bodyOf, type Exchange } from "../core/http/exchange.js";
import { asString } from "../core/json/values.js";
import { costOf, type Prices } from "../core/prices.js";
import type { Provider } from "../core/provider.js";
import type { Recording } from "../core/recording.js";
import type { TurnReading } from "../core/turn.js";
import { Catalog } from "../store/catalog/catalog.js";
import { Store } from "../store/store.js";
import { anthropic } from "./anthropic/index.js";
import { anthropicProvider } from "./anthropic/provider.js";
import { azureProvider } from "./azure/provider.js";
import { bedrockProvider } from "./bedrock/provider.js";
import { chat } from "./chat/index.js";
import { gemini } from "./gemini/index.js";
import { geminiProvider } from "./gemini/provider.js";
import { generic, toolData } from "./generic/index.js";
import { ollamaProvider } from "./ollama/provider.js";
import { openai } from "./openai/index.js";
import { responses } from "./responses/index.js";
import type { ListedDialect } from "./server-state.js";
import { vertexProvider } from "./vertex/provider.js";
import { web } from "./web/index.js";

/** A new provider is one folder, and one line here. Gemini claims its routes at any upstream, so Vertex AI comes before it. */
export const PROVIDERS: readonly Provider[] = [
  anthropicProvider,
  vertexProvider,
  geminiProvider,
  ollamaProvider,
  bedrockProvider,
  azureProvider,
];

const PROVIDERS_BY_NAME = new Map<string | undefined, Provider>(PROVIDERS.map((each) => [each.name, each]));

export const providerNamed = (name: string | undefined): Provider | undefined => PROVIDERS_BY_NAME.get(name);

/** The first that claims a route gets it. */
export const DIALECTS: readonly ListedDialect[] = [
  web,
  responses,
  chat,
  ...PROVIDERS.flatMap(({ dialects }) => dialects ?? []),
  openai,
  toolData,
  generic,
];

export const dialectOf = (route: Route): ListedDialect =>
  DIALECTS.find((dialect) => dialect.claims(route)) ?? generic;

/** The dialects of release 0.2, in its order. This list never grows, and none of them may claim more than it did then. */
const RELEASED: readonly ListedDialect[] = [
  web,
  responses,
  chat,
  anthropic,
  gemini,
  openai,
  toolData,
  generic,
];

/** The dialect under which release 0.2 keyed a route, if a newer one has taken the route over. */
export const formerDialectOf = (route: Route): ListedDialect | undefined =>
  RELEASED.includes(dialectOf(route)) ? undefined : RELEASED.find((dialect) => dialect.claims(route));

/** The dialect that keyed a recording, if a newer one reads it today. */
export const outgrownDialectOf = (recording: Recording): ListedDialect | undefined =>
  recording.kind === "http" && !recording.keyedAs ? formerDialectOf(recording.request) : undefined;

/** The `keyedAs` of a recording that is made today. */
export const keyedAs = (route: Route): string | undefined => formerDialectOf(route) && dialectOf(route).name;

/** Whether a POST to this path asks a model, whatever its host. A gateway may put a path of its own before the API's. */
export function isModelPath(path: string): boolean {
  const [, rest] = /.*\/v1(?:beta|alpha)?(\/.*)/.exec(path) ?? /(\/chat\/completions)$/.exec(path) ?? [];
  // OpenTelemetry's collectors take traces at the same path as OpenAI does.
  if (!rest || rest.startsWith("/traces")) return false;
  return dialectOf({ method: "POST", path: `/v1${rest}` }) !== generic;
}

export const readTurn = (exchange: Exchange): TurnReading =>
  dialectOf(exchange.request).reader.readTurn(exchange);

export function linksOf(recording: Recording | undefined): Links {
  const links = recording?.kind === "http" && dialectOf(recording.request).reader.links?.(recording);
  return links || { ids: [], buildsOn: [] };
}

/** What a call used and cost when it was made, as far as its reply tells. `asModel` prices it as another model. */
export function recordedSpending(
  recording: Recording,
  prices?: Prices,
  asModel?: string,
): { tokens?: number; costUsd?: number } {
  if (recording.kind !== "http" || !recording.summary.tokens) return {};
  const { request, response, summary, recordedAt } = recording;
  // The request's body is most of the work of reading a turn, and has no bearing on the price.
  const { turn } = readTurn({ request: { ...request, body: {} }, response });
  const names = asModel
    ? { model: asModel }
    : { model: turn.model ?? summary.model, askedModel: asString(bodyOf(request).model) };
  const cost = costOf({ ...turn, ...names, upstream: request.upstream, at: recordedAt }, prices);
  return { tokens: turn.usage?.totalTokens, costUsd: cost?.totalUsd };
}

export const openCatalog = (dir: string): Catalog => new Catalog(new Store(dir), linksOf);
