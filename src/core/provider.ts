import type { IncomingHttpHeaders } from "node:http";
import type { Dialect, Route } from "./dialect.js";
import type { ReplyHeaders } from "./http/exchange.js";

/** A replay may get a made-up project or region, whose name starts with this. No live call may name one. */
export const MADE_UP = "respool-placeholder";

export type Environment = Record<string, string | undefined>;

/** What shows that a project uses a provider, beside its recordings and an entry of `upstreams`. */
export interface Signs {
  /** Variables that only its users set. */
  variables: readonly string[];
  /** Its clients, by the names that a project installs them under. Such a client may serve another provider too. */
  packages: readonly string[];
}

/** How sure it is that a project uses a provider. A package alone makes that only possible. */
export type Use = "possible" | "known";

/** The app that is about to be started. */
export interface App {
  /** Its variables, with those of the `.env` files that it may load. */
  env: Environment;
  use: Use | undefined;
  /** Which credentials get a stand-in: all when the app is offline, and the missing ones when it may have to replay. */
  standIns: "all" | "missing" | "none";
  /** Whether the user has listed this host under `passThrough` or `intercept`. */
  mayReach(url: string): boolean;
  /** The key that stands in for this variable's. A live call that carries it fails with the variable's name. */
  placeholderOf(variable: string): string;
  /** An OAuth endpoint that gives out the placeholder of this variable as a token. */
  tokenUrl(variable: string): string;
  /** Writes a file that lasts as long as the proxy, and returns its path. */
  writeFile(name: string, text: string, mode?: number): string;
}

/** A live call that is about to leave. */
export interface OutgoingCall {
  url: URL;
  /** Whether the user has said where the provider is. Otherwise `url` is only its default address. */
  isChosen: boolean;
  method: string;
  headers: ReplyHeaders;
  body?: Buffer;
  /** The request as its client sent it to the proxy. It is absent for a call that respool makes itself. */
  received?: { target: string; headers: IncomingHttpHeaders };
  /** The proxy's variables, with those of the project's `.env` files. */
  env: Environment;
}

/** An API that needs no set-up: how its clients find it, and how they say who they are. */
export interface Provider {
  /** The provider's name as an upstream. */
  readonly name: string;
  /** The first that claims a route gets it. A provider without any speaks OpenAI's protocol. */
  readonly dialects?: readonly Dialect[];
  /** A provider with signs gives an app preloads and stand-ins, but only in a project that shows one of the signs. */
  readonly signs?: Signs;

  /** Where its SDKs look for their base URL. */
  readonly urlVariable: string;
  /** The variable of a second SDK, whose URL ends in `/v1`. Where it is set, the calls that it `takes` go there. */
  readonly secondUrl?: { variable: string; takes(target: string): boolean };
  /** Turns the variable's value into a URL, for SDKs that accept other forms too. */
  readUrl?(value: string): string;
  /** A step that the app's base URL has to end in for the SDK's sake. The proxy drops it. */
  urlEnding?(env: Environment): string | undefined;
  /**
   * This is absent when each customer has their own address. The provider is then left alone until the user gives
   * one.
   */
  readonly defaultUrl?: string;
  /**
   * Returns the host that takes the place of the default one for a call, such as that of its region. All of the
   * provider's `hosts` then count as one, so that another region replays.
   */
  hostFor?(path: string, headers: IncomingHttpHeaders): string | undefined;
  /** Matches the name of a host, or its name and port. */
  readonly hosts: RegExp;
  /** The start of a path that stands where OpenAI has `/v1`. It may match nothing, for clients that leave `/v1` out. */
  readonly prefix: RegExp;
  /** The end of a base URL's path that is the API's own, and no part of a gateway's address. */
  readonly apiPath: RegExp;
  /** Matches the paths that the API serves beside `/v1`. Recordings have `/v1` before them, like any other. */
  readonly unversioned?: RegExp;

  /** Where its SDKs look for a key, strongest first. */
  readonly keyVariables: readonly string[];
  /** Variables that lead its SDKs to credentials, but hold no key themselves. */
  readonly credentialVariables?: readonly string[];
  /** Its server usually runs on the user's machine, and asks for no key. */
  readonly needsNoKey?: true;
  /** The variables that get a placeholder in `strict`. `recorded` names the providers that are known to have recordings. */
  placeholders(env: Environment, recorded?: readonly string[]): string[];
  /**
   * Builds the headers that carry a key, on a route that does not take it as a bearer token. `compare` needs them,
   * since it has no client's headers to pass on.
   */
  keyHeaders?(key: string, route: Route): Record<string, string> | undefined;
  /**
   * Gives a live call its final address and credentials, for a provider whose signatures cover the address. Such a
   * provider finds credentials for `compare` itself. An intercepted call needs none of this.
   */
  prepareCall?(call: OutgoingCall): Promise<Pick<OutgoingCall, "url" | "headers">>;
  /** Returns the prefix for another model, which `compare` needs where the path chooses the model. */
  prefixFor?(prefix: string, model: string): string;

  /**
   * Returns the provider's own path for a request that its SDK sent to the default upstream, and nothing for other
   * requests.
   */
  misroutedTarget?(target: string, headers: IncomingHttpHeaders): string | undefined;
  /** The upstream that such requests come to, if that is not the default one. */
  readonly misroutedAt?: string;
  /** Further variables for the app, such as one that names a stand-in for a file of credentials. */
  appVariables?(app: App): Record<string, string>;
  /**
   * This function runs first in each Node process of the app, and makes the SDK work with the proxy. It is
   * passed as source text, so it cannot use anything outside itself but the `require` that it is given.
   */
  readonly preload?: (load: NodeJS.Require) => void;
  /**
   * Matches the origin of a URL that a JavaScript client fetches whatever the variable says. Such calls are diverted to
   * the proxy. One that was meant for the provider's own host goes on to it as it is, like an intercepted call.
   */
  readonly fetchedAt?: RegExp;
  /**
   * A client whose calls are better diverted than sent to the base URL. `hide` keeps the variable from it. That runs
   * like `preload`, in a project that has the package and gives the provider no address.
   */
  readonly hiddenFrom?: { package: string; hide: () => void };
}
