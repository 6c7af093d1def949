import type { IncomingHttpHeaders } from "node:http";
import {
  baseFromVariables,
  basesFor,
  baseUrls,
  type Destination,
  gatewayPath,
  isChosen,
  isHostOf,
  namedUpstreams,
  OPENAI_URL,
  shownUrl,
  type UpstreamSettings,
  urlAt,
} from "../config/upstreams.js";
import { keysAmong } from "../core/credentials.js";
import { orNothing, RespoolError } from "../core/errors.js";
import { isOrigin } from "../core/http/exchange.js";
import { domainListedFor, type HostLists, isIntercepted } from "../core/http/hosts.js";
import type { Provider } from "../core/provider.js";
import { PROVIDERS, providerNamed } from "../dialects/index.js";
import { addressOf } from "../matching/addresses.js";
import type { Circumstances } from "../matching/evidence.js";

/** The API keys that a call carries in its headers and its query. */
export const keysIn = (headers: IncomingHttpHeaders, target: string): string[] =>
  keysAmong([...Object.entries(headers), ...new URLSearchParams(target.split("?")[1])]);

const noAddress = ({ name, urlVariable }: Provider): RespoolError =>
  new RespoolError(
    "unknown_upstream",
    `Nothing was sent: this call is for ${name}, whose address respool does not have. Set ${urlVariable} to its http(s) URL where respool starts, or give it as upstreams.${name} in the config.`,
  );

/** Works out from the settings which address a call belongs to. It sends nothing, so replays use it too. */
export class UpstreamAddresses {
  /** The host of each upstream, which the settings fix. */
  readonly #hosts = new Map<string | undefined, Circumstances["host"]>();

  constructor(private readonly settings: UpstreamSettings & HostLists) {}

  /** A built-in provider needs no address as long as its calls replay. */
  checkName(name: string | undefined): void {
    if (name === undefined) return;
    if (!this.settings.providers.some((served) => served.name === name)) this.baseOf(name);
  }

  /** `keys` are those of the call. They tell which of several `.env` files the app has loaded. */
  baseOf(name: string | undefined, keys: string[] = [], target?: string): string {
    const fromVariables = baseFromVariables(this.settings, name, keys, target);
    if (fromVariables) return fromVariables;
    const bases = baseUrls(this.settings);
    const base = name === undefined ? this.settings.upstream : Object.hasOwn(bases, name) && bases[name];
    if (base) return base;
    const provider = providerNamed(name);
    if (provider && this.settings.upstreams?.[provider.name] !== false) throw noAddress(provider);
    const known = Object.keys(namedUpstreams(this.settings)).join(", ") || "none";
    throw new RespoolError(
      "unknown_upstream",
      `No upstream is named ${JSON.stringify(name)} (configured: ${known}). Add it to upstreams in the config.`,
    );
  }

  /** Lets a client tell which providers it can reach through this proxy. */
  shown(): UpstreamSettings {
    const { upstream, providers } = this.settings;
    const shownUrls = (urls: [string, string][]): Record<string, string> =>
      Object.fromEntries(urls.map(([name, url]) => [name, shownUrl(new URL(url))]));
    return {
      upstream: shownUrl(new URL(upstream)),
      upstreams: shownUrls(Object.entries(namedUpstreams(this.settings))),
      providers,
      providerUrls: shownUrls(
        Object.entries(baseUrls(this.settings)).filter(([name]) => providerNamed(name)),
      ),
    };
  }

  /** `headers` are the client's. They may show that the call, and so its key, is another provider's. */
  urlOf(destination: Destination, headers: IncomingHttpHeaders): URL {
    if (destination.url) return destination.url;
    const base = this.baseOf(destination.upstream, keysIn(headers, destination.target), destination.target);
    const isOpenAi = new URL(base).origin === new URL(OPENAI_URL).origin;
    const meant =
      isOpenAi &&
      PROVIDERS.find(
        (provider) => !provider.misroutedAt && provider.misroutedTarget?.(destination.target, headers),
      );
    if (meant) throw noAddress(meant);
    return urlAt(base, destination, this.#isDefaultBase(destination.upstream, base) ? headers : {});
  }

  /** Whether the user has said where a call goes. If not, it goes to its provider's default address. */
  hasChosenBase({ upstream, target }: Destination, headers: IncomingHttpHeaders): boolean {
    return !this.#isDefaultBase(upstream, this.baseOf(upstream, keysIn(headers, target), target));
  }

  #isDefaultBase(upstream: string | undefined, base: string): boolean {
    return !isChosen(this.settings, upstream) && new URL(base).origin === providerNamed(upstream)?.defaultUrl;
  }

  /** The host and path that answer a destination's calls, and whether the user chose it. */
  hostOf({ upstream, url, target }: Destination, headers: IncomingHttpHeaders = {}): Circumstances["host"] {
    const bases = basesFor(this.settings, upstream, target);
    const callDecides = (bases?.length ?? 0) > 1 || bases !== this.settings.possible?.get(upstream);
    if (callDecides) {
      // A `.env` file may pair the call's key with a gateway. Doubt about that stops a live call, but never a replay.
      const ofKeys = orNothing(() =>
        baseFromVariables(this.settings, upstream, keysIn(headers, target), target),
      );
      return this.#hostAt(upstream, url, ofKeys);
    }
    if (url) return this.#hostAt(upstream, url);
    if (!this.#hosts.has(upstream)) this.#hosts.set(upstream, this.#hostAt(upstream));
    return this.#hosts.get(upstream);
  }

  #hostAt(upstream: string | undefined, url?: URL, ofKeys?: string): Circumstances["host"] {
    const usual = upstream === undefined ? this.settings.upstream : baseUrls(this.settings)[upstream];
    const base = ofKeys ?? usual;
    const baseUrl = base ? new URL(base) : undefined;
    const address = url ?? baseUrl;
    if (!address) return undefined;
    // An intercepted call may go to the provider itself, though the upstream is a gateway.
    const isAtBase = baseUrl && (!url || url.origin === baseUrl.origin);
    const provider = providerNamed(upstream);
    const ofAllRegions = provider?.hostFor && isHostOf(provider, address) && provider.defaultUrl;
    return {
      name: addressOf(
        ofAllRegions ? new URL(ofAllRegions) : address,
        isAtBase ? gatewayPath(baseUrl, upstream) : "",
      ),
      isChosen: base !== usual || isChosen(this.settings, upstream),
      mayBeMadeUp: provider && !provider.defaultUrl && !this.settings.upstreams?.[provider.name],
    };
  }

  /** The URL of a call to an upstream, if `intercept` lists its host. */
  interceptedUrl(destination: Destination, headers: IncomingHttpHeaders): URL | undefined {
    if (!this.settings.intercept?.length || isOrigin(destination.upstream)) return undefined;
    // A call that has no address can still replay.
    const url = orNothing(() => this.urlOf(destination, headers));
    return url && isIntercepted(this.settings, url) ? url : undefined;
  }

  /** Hosts that one entry such as `*.example.com` intercepts are one server, so a write to one bears on the others. */
  serverAt(origin: string): string {
    return domainListedFor(this.settings.intercept, new URL(origin)) ?? origin;
  }
}
