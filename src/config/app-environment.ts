// What leads an app's calls to the proxy.

import type { Environment } from "../core/provider.js";
import { providerNamed } from "../dialects/index.js";
import { type Interception, interceptVariables } from "./intercept-environment.js";
import { pathVariable } from "./path-address.js";
import { INTERCEPT_PRELOAD, preloading, preloadOf } from "./preloads.js";
import { isInUse, type ServedProvider } from "./upstreams.js";

/** What an app has to know of a proxy. */
export interface ProxyLink {
  /** Ends in `/v1`. */
  url: string;
  providers: ServedProvider[];
  /** Present when hosts are intercepted, or the proxy's mode is offline. */
  interception?: Interception;
  /** Present otherwise. It guards the runs that are offline though the proxy is not. */
  standby?: Interception;
  /** Placeholders for the keys that the app lacks, so that it can replay in a mode that may go live. */
  standInKeys?: Record<string, string>;
  /** What the providers add to an app's `env`. It may write files, so only the proxy's own process has it. */
  providerVariables?(isOffline: boolean, env: Environment): Variables;
}

/** The link as a run sees it that may have a mode of its own. */
export const linkFor = (proxy: ProxyLink, isOffline: boolean): ProxyLink =>
  isOffline && proxy.standby ? { ...proxy, interception: proxy.standby } : proxy;

type Variables = Record<string, string>;

const PLACEHOLDER_KEY = "respool-placeholder-key-for-replay";

/** OpenAI's SDKs use this key for the routes of an organisation, and refuse to call them without it. */
const ADMIN_KEY = "OPENAI_ADMIN_KEY";

export const placeholderOf = (variable: string): string =>
  `${PLACEHOLDER_KEY}-${variable.toLowerCase().replaceAll("_", "-")}`;

/** The variable whose placeholder this key is, if it is one. */
export function variableOfPlaceholder(key: string): string | undefined {
  if (!key.startsWith(PLACEHOLDER_KEY)) return undefined;
  const name = key.slice(PLACEHOLDER_KEY.length + 1);
  return /^[a-z-]+$/.test(name) ? name.toUpperCase().replaceAll("-", "_") : "OPENAI_API_KEY";
}

/** These programs send telemetry to a model's host whatever the base URL is, where it would pass for a model call. */
const NO_TELEMETRY = { OPENAI_AGENTS_DISABLE_TRACING: "1", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" };

/** Each provider's base URL by the name of its variable, OpenAI's first. */
function baseUrlVariables({ url, providers }: ProxyLink): Variables & { OPENAI_BASE_URL: string } {
  const others = providers.flatMap(({ name, pathInUrl, urlEnding = "" }) => {
    const { urlVariable, secondUrl } = providerNamed(name) ?? {};
    const entry = (variable: string | undefined, path: string): string[][] =>
      variable ? [[variable, url.replace(/\/v1$/, () => `/u/${name}${path}`)]] : [];
    return [...entry(urlVariable, urlEnding + pathInUrl), ...entry(secondUrl?.variable, "/v1")];
  });
  return { OPENAI_BASE_URL: url, ...Object.fromEntries(others) };
}

/** Each differs, so that a test that may go live can get the right key back. */
export function placeholderKeys({ providers }: Pick<ProxyLink, "providers">, env: Environment): Variables {
  const recorded = providers.flatMap(({ name, isRecorded }) => (isRecorded ? name : []));
  const others = providers
    .flatMap(({ name }) => providerNamed(name)?.placeholders(env, recorded) ?? [])
    .map((variable) => [variable, placeholderOf(variable)]);
  return {
    OPENAI_API_KEY: PLACEHOLDER_KEY,
    [ADMIN_KEY]: placeholderOf(ADMIN_KEY),
    ...Object.fromEntries(others),
  };
}

export interface KeySwap {
  variable: string;
  placeholder: string;
  real: string;
}

/** The keys of `env` that `strict` hides behind placeholders. */
export const keySwaps = (proxy: Pick<ProxyLink, "providers">, env: Environment): KeySwap[] =>
  Object.entries(placeholderKeys(proxy, env)).flatMap(([variable, placeholder]) => {
    const real = env[variable];
    return real ? [{ variable, placeholder, real }] : [];
  });

function preloadsOfProvider({ name, acceptsMisroutedRequests, hidesVariable }: ServedProvider): string[] {
  const provider = providerNamed(name);
  if (!provider) return [];
  const { preload, misroutedTarget, hiddenFrom, fetchedAt } = provider;
  // A preload that guards against misrouting has no work where such calls are where they belong.
  const hasWork = acceptsMisroutedRequests || !misroutedTarget;
  return [
    ...(preload && hasWork ? [preloadOf(provider, "equip")] : []),
    ...(hiddenFrom && hidesVariable ? [preloadOf(provider, "hide")] : []),
    ...(fetchedAt ? [preloadOf(provider, "divert")] : []),
  ];
}

/** The URLs of the modules that each Node process of the app loads first. */
export const preloadsFor = ({ providers, interception }: ProxyLink): string[] => [
  ...providers.filter(isInUse).flatMap(preloadsOfProvider),
  ...(interception ? [INTERCEPT_PRELOAD] : []),
];

/** For a program that got none of the app's variables. */
export const interceptedEnvironment = (
  interception: Interception,
  url: string,
  env: Environment,
): Variables => ({
  ...interceptVariables(interception, url, env),
  ...preloading([INTERCEPT_PRELOAD], env),
});

/** What a running process needs in order to go offline, when it has the other variables of a proxy that is not. */
export function standbyGuard(
  link: ProxyLink,
  env: Environment,
): { variables: Variables; preloads: string[] } {
  if (!link.standby) return { variables: {}, preloads: [] };
  const preloads = preloadsFor(linkFor(link, true));
  const variables = {
    ...interceptVariables(link.standby, link.url, env),
    ...preloading(preloads, env),
    ...NO_TELEMETRY,
  };
  return { variables, preloads };
}

/** The least that an app needs, for whoever starts it apart from the proxy. */
export function linkVariables(proxy: ProxyLink, isOffline = false, env: Environment = {}): Variables {
  const { url, interception } = proxy;
  if (!interception) return baseUrlVariables(proxy);
  return {
    ...baseUrlVariables(proxy),
    RESPOOL_URL: url.replace(/\/v1$/, ""),
    ...interceptedEnvironment(interception, url, env),
    ...(isOffline && NO_TELEMETRY),
  };
}

export function appEnvironment(
  link: ProxyLink,
  isStrict: boolean,
  env: Environment = process.env,
): Variables {
  const proxy = linkFor(link, isStrict);
  const { url } = proxy;
  // An app that honours HTTP_PROXY would otherwise ask that proxy for our loopback address.
  const usesProxy = Object.keys(env).some((name) => /^(https?|all)_proxy$/i.test(name));
  const exempt = env.no_proxy || env.NO_PROXY;
  // Most clients take * for a wildcard only when it stands alone.
  const noProxy = exempt?.trim() === "*" ? "*" : [exempt, new URL(url).hostname].filter(Boolean).join(",");
  const ofProviders = proxy.providerVariables?.(isStrict, env);

  return {
    ...ofProviders,
    ...(usesProxy && { NO_PROXY: noProxy, no_proxy: noProxy }),
    ...baseUrlVariables(proxy),
    ...(proxy.interception && interceptVariables(proxy.interception, url, env)),
    OPENAI_API_BASE: url,
    RESPOOL_URL: url.replace(/\/v1$/, ""),
    ...pathVariable(url.replace(/\/v1$/, ""), { ...env, ...ofProviders }),
    ...(env.OPENAI_WEBSOCKET_BASE_URL && { OPENAI_WEBSOCKET_BASE_URL: url.replace(/^http/, "ws") }),
    ...preloading(preloadsFor(proxy), env),
    ...(isStrict ? { ...placeholderKeys(proxy, env), ...NO_TELEMETRY } : proxy.standInKeys),
    // The Agents SDK would send its traces to OpenAI under the placeholder.
    ...(!isStrict && proxy.standInKeys?.OPENAI_API_KEY && NO_TELEMETRY),
  };
}
