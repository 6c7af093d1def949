import { announcedRun, currentRun, healthOf } from "../client/current-run.js";
import { sameOrigin } from "../client/scope.js";
import { projectConfig } from "../config/file.js";
import { projectBaseUrl } from "../config/settings.js";
import { namedUpstreams } from "../config/upstreams.js";
import { filterEntries } from "../core/collections.js";
import { RespoolError } from "../core/errors.js";
import { asString } from "../core/json/values.js";
import { namesOfflineMode } from "../core/modes.js";

/** A model, where it is served, and any further parameters of a chat completion, such as `temperature`. */
export interface CompletionParams {
  /** A prefix that names a configured upstream, as in `fireworks_ai/…`, selects it and is stripped. */
  model: string;
  /** The name of a configured upstream. The model's name is then sent as it is. */
  upstream?: string;
  /** Behind a proxy, this has to be the URL of a configured upstream. */
  baseURL?: string;
  /** Default: `<UPSTREAM>_API_KEY` for a named upstream, and `OPENAI_API_KEY` for the default one. */
  apiKey?: string;
  /** Its name on the leaderboard and in the baseline. */
  label?: string;
  /** Sent in place of the row's leading system and developer messages. */
  instructions?: string;
  [parameter: string]: unknown;
}

/** These say how to reach a model, and belong in neither a request's body nor a row. Python's spellings count. */
const CONNECTION = /^(apiKey|api_key|baseURL|baseUrl|base_url|api_base|extra_headers)$/;

export const withoutConnection = (params: Record<string, unknown>): Record<string, unknown> =>
  filterEntries(params, (_value, name) => !CONNECTION.test(name));

export const givenKey = (params: Partial<CompletionParams>): string | undefined =>
  params.apiKey || asString(params.api_key) || undefined;

const givenUrl = (params: CompletionParams): string | undefined =>
  params.baseURL || asString(params.baseUrl ?? params.base_url ?? params.api_base);

export interface Provider {
  baseURL: string;
  model: string;
  apiKey?: string;
  /** The variable that the key is read from when none is given. */
  keyVariable?: string;
  /** The name of a configured upstream. */
  upstream?: string;
  isDefault: boolean;
}

type Route = Omit<Provider, "apiKey" | "keyVariable">;

const OPENAI = "https://api.openai.com/v1";
const withoutQuery = (url: string): string => url.replace(/\/*(\?.*)?$/s, "");
const sameBase = (a: string, b: string): boolean => withoutQuery(a) === withoutQuery(b);

async function routeOf(params: CompletionParams): Promise<Route> {
  const { model } = params;
  const given = givenUrl(params);
  const usual = announcedRun()?.baseURL ?? (process.env.OPENAI_BASE_URL || OPENAI);
  const [, prefix = "", bare = model] = /^([\w-]+)\/(.+)$/s.exec(model) ?? [];
  if (!given && !params.upstream && !prefix) return { baseURL: usual, model, isDefault: true };

  const isProxied = (await currentRun()) !== undefined;
  const health = isProxied ? await healthOf(usual) : undefined;
  const config = health?.upstreams ? health : await projectConfig();
  const [configured, upstreams] = [config.upstream, namedUpstreams(config)];
  const named = (upstream: string, sent: string): Route => {
    const direct = Object.hasOwn(upstreams, upstream) && upstreams[upstream];
    // A proxy refuses an unknown name itself.
    const baseURL = isProxied ? usual.replace(/(\/u\/[^/]+)?\/v1\/?$/, `/u/${upstream}/v1`) : direct;
    if (baseURL) return { baseURL, model: sent, upstream, isDefault: false };
    throw new RespoolError(
      "unknown_upstream",
      `No upstream is named ${JSON.stringify(upstream)}. Add it to upstreams in respool.config.ts.`,
    );
  };

  if (params.upstream) return named(params.upstream, model);
  if (!given && Object.hasOwn(upstreams, prefix)) return named(prefix, bare);
  // `meta/llama` is a model's name, but `fireworks_ai/` and its like only ever name a provider.
  if (!given && prefix.endsWith("_ai"))
    throw new RespoolError(
      "unknown_upstream",
      `No upstream is named "${prefix}", which ${JSON.stringify(model)} asks for. Add it to upstreams in respool.config.ts. ` +
        "If the default upstream is a gateway that takes the whole name, give its URL as baseURL.",
    );
  if (!given) return { baseURL: usual, model, isDefault: true };
  const [listed] = Object.entries(upstreams).find(([, url]) => sameBase(given, url)) ?? [];
  if (listed) return named(listed, listed === prefix ? bare : model);
  if (!isProxied || sameOrigin(given, usual))
    return { baseURL: given, model, isDefault: sameBase(given, usual) || sameBase(given, OPENAI) };
  if (sameBase(given, health?.upstream || process.env.RESPOOL_UPSTREAM || configured || OPENAI))
    return { baseURL: usual, model, isDefault: true };
  throw new RespoolError(
    "bypass",
    `The baseURL of ${JSON.stringify(model)} is not a configured upstream, so its calls would bypass the proxy: never recorded, and live even in strict. ` +
      `Add the URL to upstreams in respool.config.ts, as in upstreams: { mine: "…" }, and ask for the model "mine/${model}".`,
  );
}

/** `fireworks_ai` reads FIREWORKS_AI_API_KEY, and then FIREWORKS_API_KEY, which is the provider's own name for it. */
function keyVariables({ upstream, isDefault }: Route): string[] {
  if (isDefault) return ["OPENAI_API_KEY"];
  const name = upstream?.toUpperCase().replaceAll("-", "_");
  return name ? [`${name}_API_KEY`, `${name.replace(/_AI$/, "")}_API_KEY`] : [];
}

/** Behind a proxy, every provider is reached through it. A key goes only to the provider that it is meant for. */
export async function providerOf(params: CompletionParams): Promise<Provider> {
  const route = await routeOf(params);
  const mode = process.env.RESPOOL_MODE;
  if (namesOfflineMode(mode) && !(await currentRun(route.baseURL))) {
    throw new RespoolError(
      "bypass",
      `RESPOOL_MODE is ${mode}, but there is no proxy to replay ${JSON.stringify(params.model)}. Add the vitest plugin, or use respool run.`,
    );
  }
  const variables = keyVariables(route);
  const apiKey = givenKey(params) ?? variables.map((name) => process.env[name]).find(Boolean);
  // With no proxy and no variable, the key may still be meant for a gateway that a `.env` file names.
  const isOnlyDefault =
    route.baseURL === OPENAI && !process.env.OPENAI_BASE_URL && !givenUrl(params) && !route.upstream;
  const baseURL = (isOnlyDefault && projectBaseUrl(apiKey)) || route.baseURL;
  return { ...route, baseURL, apiKey, keyVariable: variables[0] };
}
