// Which API a URL belongs to, in both directions.
import type { IncomingHttpHeaders } from "node:http";
import { pathBeforeShape } from "../core/http/exchange.js";
import type { Provider, Use } from "../core/provider.js";
import { PROVIDERS, providerNamed } from "../dialects/index.js";
import {
  type AppSources,
  chooseBase,
  isUsable,
  OPENAI_VARIABLES,
  type PossibleBase,
  possibleBases,
  remainingBases,
} from "./base-urls.js";
import { judgeOfUse, visibleVariables } from "./provider-use.js";
import { type Config, isUpstreamUrl } from "./schema.js";

export const OPENAI_URL = "https://api.openai.com/v1";

/** A built-in provider whose calls this proxy takes. */
export interface ServedProvider {
  name: string;
  /** The part of the API's path that its variable held, and that the app therefore does not append. */
  pathInUrl: string;
  /** False when the default upstream is this provider, so that calls sent there are where they belong. */
  acceptsMisroutedRequests: boolean;
  /** The step that the app's base URL ends in, before `pathInUrl`. */
  urlEnding?: string;
  /** For a provider with signs, how sure it is that the project uses it. */
  use?: Use;
  /** Calls to it were found among the recordings. */
  isRecorded?: true;
  /** Its variable is kept from the client that its `hiddenFrom` names. */
  hidesVariable?: true;
}

/** A provider with signs is in use only in a project that shows one of them. Elsewhere it gets just its base URL. */
export const isInUse = ({ name, use }: ServedProvider): boolean =>
  use !== undefined || !providerNamed(name)?.signs;

export interface UpstreamSettings extends Pick<Config, "upstreams"> {
  upstream: string;
  providers: ServedProvider[];
  /** Where built-in providers are, unless `upstreams` says otherwise. */
  providerUrls: Record<string, string>;
  /** The upstreams whose address is only a default or a guess. `undefined` stands for the default upstream. */
  unchosen?: (string | undefined)[];
  /**
   * The addresses that the app's variables give each upstream that the settings leave open. A second SDK's addresses
   * are listed under the name of its variable. Only a live call has to choose among them.
   */
  possible?: Map<string | undefined, PossibleBase[]>;
}

/** Whether the user said where this upstream is. Without a name, it asks about the default upstream. */
export const isChosen = ({ unchosen = [] }: Pick<UpstreamSettings, "unchosen">, name?: string): boolean =>
  !unchosen.includes(name);

export interface Destination {
  upstream?: string;
  /** What stood in the place of `/v1`. */
  prefix?: string;
  /** From `/v1` on, with the query. */
  target: string;
  /** Where an intercepted or a diverted call was going. It goes there, whatever its upstream's base URL is. */
  url?: URL;
  /** The whole path and query that the client asked the proxy for, which its signature may cover. */
  received?: string;
}

const basePath = (url: URL): string => url.pathname.replace(/\/+$/, "");

/** The part of a base URL's path that leads to the provider's own paths. */
const rootPath = ({ apiPath }: Provider, base: URL): string =>
  basePath(base).replace(apiPath.test(basePath(base)) ? apiPath : /\/v1$/, "");

/** The part of a base URL's path that is a gateway's own, such as `/gw/groq` in `/gw/groq/v1`. */
export function gatewayPath(base: URL, upstream: string | undefined): string {
  const provider = providerNamed(upstream);
  return provider ? rootPath(provider, base) : basePath(base).replace(/\/v1$/, "");
}

const urlFrom = (text: string | undefined): URL | undefined =>
  text && isUpstreamUrl(text) ? new URL(text) : undefined;

/** The user's own entries. */
export const namedUpstreams = ({ upstreams = {} }: Pick<Config, "upstreams">): Record<string, string> =>
  Object.fromEntries(Object.entries(upstreams).flatMap(([name, url]) => (url ? [[name, url]] : [])));

/** A provider's base URL as its SDK takes it, turned into ours, which stands for `/v1`. */
const providerBase = ({ apiPath }: Provider, url: URL): string =>
  `${url.origin}${basePath(url).replace(apiPath, "")}/v1${url.search}`;

/** The URL that serves until a call's key says more. A replay needs none, so nothing is refused here. */
const likeliestUrl = (bases: PossibleBase[]): string | undefined =>
  remainingBases(bases)
    .map(({ url }) => url)
    .find(isUsable);

const basesIn = (variable: string, { readUrl }: Provider, sources: AppSources): PossibleBase[] =>
  possibleBases([variable], sources).map((base) =>
    readUrl && base.url ? { ...base, url: readUrl(base.url) } : base,
  );

/** Each upstream is where the settings say, or else where the app's variables do, or else at its own address. */
export function findUpstreams(
  { upstream, upstreams = {} }: Config,
  sources: AppSources,
): Required<Omit<UpstreamSettings, "upstreams">> {
  const openAiBases = possibleBases(OPENAI_VARIABLES, sources);
  // Each other provider's address is given under its name, so a user may well give OpenAI's there too.
  const underItsName = upstreams.openai || undefined;
  const found: ReturnType<typeof findUpstreams> = {
    upstream: upstream ?? likeliestUrl(openAiBases) ?? underItsName ?? OPENAI_URL,
    providers: [],
    providerUrls: {},
    unchosen: [],
    possible: new Map(),
  };
  const leaveOpen = (name: string | undefined, bases: PossibleBase[], otherwise?: string): void => {
    found.possible.set(name, bases);
    const remaining = remainingBases(bases);
    if (remaining.length !== 1 || !isUsable(remaining[0]?.url ?? otherwise)) found.unchosen.push(name);
  };
  if (!upstream) leaveOpen(undefined, openAiBases, underItsName);
  const defaults = [found.upstream, likeliestUrl(openAiBases)].flatMap((text) => urlFrom(text) ?? []);
  const env = visibleVariables(sources);
  const useOf = judgeOfUse(sources, env);
  for (const provider of PROVIDERS) {
    const { name, defaultUrl, secondUrl, signs, hiddenFrom } = provider;
    // Without a default address, files that do not name the provider give no answer.
    const bases = basesIn(provider.urlVariable, provider, sources).filter(({ url }) => url ?? defaultUrl);
    if (upstreams[name] === false || !(bases.length > 0 || upstreams[name])) continue;
    if (!upstreams[name]) leaveOpen(name, bases);
    const secondBases = secondUrl && !upstreams[name] ? basesIn(secondUrl.variable, provider, sources) : [];
    if (secondUrl && secondBases.some(({ url }) => url)) found.possible.set(secondUrl.variable, secondBases);
    const isNamed = upstreams[name] || [...bases, ...secondBases].some(({ url }) => url);
    const url = urlFrom(likeliestUrl(bases) ?? defaultUrl);
    const root = url && url.origin + basePath(url).replace(provider.apiPath, "");
    if (url) found.providerUrls[name] = providerBase(provider, url);
    const isDefault = (other: URL): boolean =>
      provider.hosts.test(other.hostname) ||
      (provider.apiPath.test(basePath(other)) && other.origin + rootPath(provider, other) === root);
    const pathInUrl = url && !provider.prefix.test("") ? provider.apiPath.exec(basePath(url))?.[0] : "";
    found.providers.push({
      name,
      pathInUrl: pathInUrl ?? "",
      acceptsMisroutedRequests: !defaults.some(isDefault),
      urlEnding: provider.urlEnding?.(env),
      use: signs && (isNamed ? "known" : useOf(signs)),
      ...(hiddenFrom &&
        !isNamed &&
        useOf({ variables: [], packages: [hiddenFrom.package] }) && { hidesVariable: true }),
    });
  }
  return found;
}

/** What the app's variables say of the address of a call to `target`. */
export function basesFor(
  { possible }: UpstreamSettings,
  name: string | undefined,
  target = "",
): PossibleBase[] | undefined {
  const second = providerNamed(name)?.secondUrl;
  return (second?.takes(target) && possible?.get(second.variable)) || possible?.get(name);
}

/**
 * The base URL for a live call with these keys, if the app's variables decide it.
 * It throws when they leave in doubt which host the keys are meant for.
 */
export function baseFromVariables(
  settings: UpstreamSettings,
  name: string | undefined,
  keys: string[],
  target?: string,
): string | undefined {
  const bases = basesFor(settings, name, target);
  if (!bases) return undefined;
  const provider = providerNamed(name);
  if (!provider) return chooseBase(bases, keys, "upstream") ?? (settings.upstreams?.openai || OPENAI_URL);
  const url = urlFrom(chooseBase(bases, keys, `upstreams.${name}`) ?? provider.defaultUrl);
  return url && providerBase(provider, url);
}

/** Every named upstream's base URL: what follows `/v1` is appended to it. */
export const baseUrls = (settings: UpstreamSettings): Record<string, string> => ({
  ...settings.providerUrls,
  ...namedUpstreams(settings),
});

/** The addresses at which the project has a model. */
export function upstreamUrls(settings: UpstreamSettings): URL[] {
  const unused = settings.providers.flatMap((served) => (isInUse(served) ? [] : served.name));
  const named = Object.entries(baseUrls(settings)).flatMap(([name, url]) =>
    unused.includes(name) ? [] : url,
  );
  return [settings.upstream, ...named].map((url) => new URL(url));
}

/** Without its query, which may hold a key. */
export const shownUrl = (url: URL): string => url.origin + url.pathname;

/** Puts `/v1` in the place of the provider's prefix, so that dialects know each route by one name. */
export function destinationAt(provider: Provider, target: string): Destination {
  const [prefix = ""] =
    /^\/v1(?=[/?]|$)/.exec(target) ?? provider.prefix.exec(target) ?? /^\/+[^/?]*/.exec(target) ?? [];
  return {
    upstream: provider.name,
    prefix: prefix === "/v1" || !prefix ? undefined : prefix,
    target: `/v1${target.slice(prefix.length)}`,
  };
}

/** Where a call goes, given its upstream's base URL. Its `headers` may name a region. */
export function urlAt(
  base: string,
  { upstream, prefix, target }: Destination,
  headers: IncomingHttpHeaders = {},
): URL {
  const url = new URL(base);
  const [knownPath = "", query] = target.split(/\?(.*)/s);
  const path = pathBeforeShape({ upstream, prefix, path: knownPath });
  const provider = providerNamed(upstream);
  const start = basePath(url);
  // An entry of `upstreams` may name only the host, or the provider's imitation of OpenAI's API.
  const lacksVersion =
    !/\/v\d\w*$/.test(start) &&
    !path.startsWith("/v1/v1") &&
    (start === "" || provider?.apiPath.test(start)) &&
    (provider?.unversioned ||
      provider?.dialects?.some((dialect) => dialect.claims({ upstream, method: "POST", path })));
  const rest = path.slice("/v1".length);
  const version = prefix ?? (provider?.unversioned?.test(rest) ? "" : undefined);
  const isFromRoot = provider && (version !== undefined || lacksVersion);
  url.pathname = (isFromRoot ? rootPath(provider, url) + (version ?? "/v1") : start) + rest;
  if (url.origin === provider?.defaultUrl) url.host = provider.hostFor?.(url.pathname, headers) ?? url.host;
  if (isFromRoot) for (const name of new URLSearchParams(query).keys()) url.searchParams.delete(name);
  url.search = [url.search.slice(1), query].filter(Boolean).join("&");
  return url;
}

export const isHostOf = ({ hosts }: Provider, { host, hostname }: URL): boolean =>
  hosts.test(hostname) || hosts.test(host);

/** The upstream and path that a real URL belongs to. Where two share a host, the longer path wins. */
export function destinationOf(url: URL, settings: UpstreamSettings): Destination | undefined {
  const below = (base: URL, start: string): string[] => {
    if (base.origin !== url.origin || !url.pathname.startsWith(`${start}/`)) return [];
    // The proxy adds the upstream's own parameters, so the app does not send them.
    const query = new URLSearchParams([...url.searchParams].filter(([name]) => !base.searchParams.has(name)));
    return [url.pathname.slice(start.length) + (query.size ? `?${query}` : "")];
  };
  const named: [string | undefined, string][] = [
    [undefined, settings.upstream],
    // Where a built-in provider's entry names only the host, its own paths follow, as below.
    ...Object.entries(namedUpstreams(settings)).filter(
      ([name, url]) => !providerNamed(name) || basePath(new URL(url)),
    ),
    // Cassettes made before a team moved to a gateway still name it.
    [undefined, OPENAI_URL],
  ];
  const [match] = named
    .map(([upstream, text]) => ({ upstream, base: new URL(text) }))
    .sort((a, b) => basePath(b.base).length - basePath(a.base).length)
    .flatMap(({ upstream, base }) =>
      below(base, basePath(base)).map((rest) => ({ upstream, target: `/v1${rest}` })),
    );
  if (match) return match;
  return PROVIDERS.filter(({ name }) => settings.upstreams?.[name] !== false).flatMap((provider) => {
    const base = urlFrom(baseUrls(settings)[provider.name]);
    const targets = [
      ...(base ? below(base, rootPath(provider, base)) : []),
      ...(isHostOf(provider, url) ? below(new URL(url.origin), "") : []),
    ];
    return targets.map((target) => destinationAt(provider, target));
  })[0];
}
