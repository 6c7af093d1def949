// Which API a URL belongs to, in both directions.
import type { Environment, Provider } from "../core/provider.js";
import { PROVIDERS, providerNamed } from "../dialects/index.js";
import { type Config, isUpstreamUrl } from "./schema.js";

export const OPENAI_URL = "https://api.openai.com/v1";

/** A built-in provider whose calls this proxy takes. */
export interface ServedProvider {
  name: string;
  /** The part of the API's path that its variable held, and that the app therefore does not append. */
  pathInUrl: string;
  /** False when the default upstream is this provider, so that calls sent there are where they belong. */
  acceptsMisroutedRequests: boolean;
}

export interface UpstreamSettings extends Pick<Config, "upstreams"> {
  upstream: string;
  providers: ServedProvider[];
  /** Where built-in providers are, unless `upstreams` says otherwise. */
  providerUrls: Record<string, string>;
  /** The upstreams whose address is only a default or a guess. `undefined` stands for the default upstream. */
  unchosen?: (string | undefined)[];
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
  /** Where an intercepted call was going. It goes there, whatever its upstream's base URL is. */
  url?: URL;
}

const basePath = (url: URL): string => url.pathname.replace(/\/+$/, "");

/** The part of a base URL's path that leads to the provider's own paths. */
const rootPath = ({ apiPath }: Provider, base: URL): string =>
  basePath(base).replace(apiPath.test(basePath(base)) ? apiPath : /\/v1$/, "");

const urlFrom = (text: string | undefined): URL | undefined =>
  text && isUpstreamUrl(text) ? new URL(text) : undefined;

/** The user's own entries. */
export const namedUpstreams = ({ upstreams = {} }: Pick<Config, "upstreams">): Record<string, string> =>
  Object.fromEntries(Object.entries(upstreams).flatMap(([name, url]) => (url ? [[name, url]] : [])));

/** Each built-in provider is where its variable says, or else at its own address. */
export function findProviders(
  { upstream, upstreams = {}, port }: Config,
  env: Environment,
): Pick<UpstreamSettings, "providers" | "providerUrls"> & Required<Pick<UpstreamSettings, "unchosen">> {
  const found: ReturnType<typeof findProviders> = {
    providers: [],
    providerUrls: {},
    unchosen: upstream ? [] : [undefined],
  };
  const defaults = [upstream, env.OPENAI_BASE_URL].flatMap((text) => urlFrom(text) ?? []);
  for (const provider of PROVIDERS) {
    const { name } = provider;
    const given = env[provider.urlVariable]?.trim();
    // A shell may still hold what an earlier `serve` printed.
    const isSelf = given?.startsWith(`http://127.0.0.1:${port}/`) && given.includes(`/u/${name}`);
    const text = (!isSelf && given) || provider.defaultUrl;
    if (upstreams[name] === false || !(text || given || upstreams[name])) continue;
    if (!upstreams[name] && (isSelf || !given)) found.unchosen.push(name);
    const url = urlFrom(text);
    const root = url && url.origin + basePath(url).replace(provider.apiPath, "");
    if (url) found.providerUrls[name] = `${root}/v1${url.search}`;
    const isDefault = (other: URL): boolean =>
      provider.hosts.test(other.hostname) ||
      (provider.apiPath.test(basePath(other)) && other.origin + rootPath(provider, other) === root);
    const pathInUrl = url && !provider.prefix.test("") ? provider.apiPath.exec(basePath(url))?.[0] : "";
    found.providers.push({
      name,
      pathInUrl: pathInUrl ?? "",
      acceptsMisroutedRequests: !defaults.some(isDefault),
    });
  }
  return found;
}

/** Every named upstream's base URL: what follows `/v1` is appended to it. */
export const baseUrls = (settings: UpstreamSettings): Record<string, string> => ({
  ...settings.providerUrls,
  ...namedUpstreams(settings),
});

export const upstreamUrls = (settings: UpstreamSettings): URL[] =>
  [settings.upstream, ...Object.values(baseUrls(settings))].map((url) => new URL(url));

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

/** Where a call goes, given its upstream's base URL. */
export function urlAt(base: string, { upstream, prefix, target }: Destination): URL {
  const url = new URL(base);
  const [path = "", query] = target.split(/\?(.*)/s);
  const provider = providerNamed(upstream);
  const start = basePath(url);
  // An entry of `upstreams` may name only the host, or the provider's imitation of OpenAI's API.
  const lacksVersion =
    !/\/v\d\w*$/.test(start) &&
    !path.startsWith("/v1/v1") &&
    (start === "" || provider?.apiPath.test(start)) &&
    provider?.dialect?.claims({ method: "POST", path });
  const isFromRoot = provider && (prefix !== undefined || lacksVersion);
  url.pathname =
    (isFromRoot ? rootPath(provider, url) + (prefix ?? "/v1") : start) + path.slice("/v1".length);
  if (isFromRoot) for (const name of new URLSearchParams(query).keys()) url.searchParams.delete(name);
  url.search = [url.search.slice(1), query].filter(Boolean).join("&");
  return url;
}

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
      ...(provider.hosts.test(url.hostname) ? below(new URL(url.origin), "") : []),
    ];
    return targets.map((target) => destinationAt(provider, target));
  })[0];
}
