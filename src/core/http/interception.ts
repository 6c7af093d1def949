// How an app's process learns of interception, and says whose its calls are.

import type { Environment } from "../provider.js";
import { type HostLists, isIntercepted, isThisMachine, portOf } from "./hosts.js";

/** This variable repeats `HTTPS_PROXY`, because an app or a test may change that one. */
export const INTERCEPTOR_VARIABLE = "RESPOOL_INTERCEPT_URL";

/** This header asks the proxy to answer a `CONNECT` only to refuse it, so that the client can start at once. */
export const QUIET_HEADER = "x-respool-quiet";

/** This header says that a `CONNECT` is for traces, which a model's host may take too. */
export const TELEMETRY_HEADER = "x-respool-telemetry";

/** On a `CONNECT`, this header lists the paths that the client is about to post to. They have no query. */
export const POSTS_HEADER = "x-respool-posts";

/** This header marks a request that came over HTTP/2. */
export const HTTP2_HEADER = "x-respool-http2";

/** The Agents SDK sends its traces here. */
export const TRACES_PATH = "/traces/ingest";

/** A new connection asks on this channel for the headers of the current scope. */
export const CONNECT_CHANNEL = "respool:connect";

/** A preload publishes a request's origin and headers here, for a client that nothing else marks with its scope. */
export const REQUEST_CHANNEL = "respool:request";

/** These socket options keep respool's own connections from being intercepted. */
export const DIRECT: object = { respoolDirect: true };

const hostListsIn = (env: Environment): HostLists => ({
  intercept: env.RESPOOL_INTERCEPT?.split(","),
  passThrough: env.RESPOOL_PASS_THROUGH?.split(","),
});

/** Whether a call from this process will be read by the proxy. */
export const isInterceptedHere = (url: URL, env: Environment): boolean =>
  Boolean(env[INTERCEPTOR_VARIABLE]) && isIntercepted(hostListsIn(env), url) && !isOwnAddress(url, env);

/** Whether the proxy has a say in a connection from this process. Of this machine's servers, only upstreams are guarded. */
export const isGuardedHere = (url: URL, env: Environment): boolean =>
  !isThisMachine(url.hostname) || Boolean(env.RESPOOL_GUARDED_PORTS?.split(",").includes(`${portOf(url)}`));

/** `localhost` without a port covers respool's ports too. */
export const isOwnAddress = (url: URL, env: Environment): boolean =>
  [env[INTERCEPTOR_VARIABLE], env.RESPOOL_URL].some(
    (own) => own && new URL(own).hostname === url.hostname && portOf(new URL(own)) === portOf(url),
  );

export interface Caller {
  runId?: string;
  tag?: string;
  /** The URL came from a variable that only a package installer reads. */
  isInstaller?: boolean;
}

// A proxy's URL has no path, so its user name says whose the calls are.
const USER = /^respool(?:\.r\.([\w-]+))?(?:\.c\.([\w-]+))?$/;

const INSTALLER = "respool.installer";

const userOf = ({ runId, tag, isInstaller }: Caller): string =>
  isInstaller ? INSTALLER : ["respool", runId && `r.${runId}`, tag && `c.${tag}`].filter(Boolean).join(".");

export function callerOf(user: string): Caller {
  if (user === INSTALLER) return { isInstaller: true };
  const [, runId, tag] = USER.exec(user) ?? [];
  return { runId, tag };
}

/** Names the caller in a text that holds the interceptor's URL. */
export const withCaller = (text: string, caller: Caller): string =>
  text.replace(/http:\/\/respool[\w.-]*:(?=\w+@)/, `http://${userOf(caller)}:`);

export const proxyAuthorization = ({ username, password }: URL): string =>
  `Basic ${Buffer.from(`${decodeURIComponent(username)}:${decodeURIComponent(password)}`).toString("base64")}`;

export const PROXY_VARIABLES = [
  INTERCEPTOR_VARIABLE,
  "HTTPS_PROXY",
  "https_proxy",
  "HTTP_PROXY",
  "http_proxy",
];

/** Returns the variables of `env` that hold the interceptor's URL, changed to name `caller`. */
export const callerVariables = (env: Environment, caller: Caller): Record<string, string> =>
  Object.fromEntries(
    PROXY_VARIABLES.flatMap((name) =>
      env[INTERCEPTOR_VARIABLE] && env[name] ? [[name, withCaller(env[name], caller)]] : [],
    ),
  );
