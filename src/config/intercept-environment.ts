// What leads an app's calls to the interceptor.
import { type HostLists, parseHostPattern } from "../core/http/hosts.js";
import { PROXY_VARIABLES, withCaller } from "../core/http/interception.js";
import type { Environment } from "../core/provider.js";

/** What an app has to know of a proxy that intercepts hosts, or keeps the app offline. */
export interface Interception extends HostLists {
  /** With the password. */
  url: string;
  /** The ports of the upstreams on this machine. */
  guardedPorts: number[];
  /** The variables that make programs trust the authority. There is none unless a host is intercepted. */
  trust: Record<string, string>;
}

/** The user's own list gives way, since a host on it would go live unseen. The proxy honours it for its own calls. */
function exemptHosts({ intercept = [], guardedPorts }: Interception, proxyUrl: string): string {
  // The list cannot exempt all of a host's ports but one.
  if (guardedPorts.length > 0) return new URL(proxyUrl).host;
  const listed = intercept.map((pattern) => parseHostPattern(pattern)?.name.replace(/[[\]]/g, ""));
  const unlisted = ["localhost", "127.0.0.1", "::1"].filter(
    (host) => !listed.some((name) => name?.endsWith(host)),
  );
  return [...unlisted, new URL(proxyUrl).host].join(",");
}

/** Each is stronger than HTTPS_PROXY for one kind of installer. npm's is read by pnpm too. */
const INSTALLER_PROXIES = [
  "npm_config_proxy",
  "YARN_HTTP_PROXY",
  "YARN_HTTPS_PROXY",
  "PIP_PROXY",
  "CARGO_HTTP_PROXY",
];

/** Gives installers a user name of their own at the proxy, so that they reach whichever registry their config names. */
function installerVariables({ url, trust }: Interception, env: Environment): Record<string, string> {
  const given = new Set(Object.keys(env).flatMap((name) => (env[name] ? name.toUpperCase() : [])));
  const unset = INSTALLER_PROXIES.filter((name) => !given.has(name.toUpperCase()));
  // With a proxy of its own, pip no longer reads these variables.
  const authorities = trust.REQUESTS_CA_BUNDLE || env.REQUESTS_CA_BUNDLE || env.CURL_CA_BUNDLE;
  return {
    ...Object.fromEntries(unset.map((name) => [name, withCaller(url, { isInstaller: true })])),
    ...(authorities && !env.PIP_CERT && { PIP_CERT: authorities }),
  };
}

export function interceptVariables(
  interception: Interception,
  proxyUrl: string,
  env: Environment,
): Record<string, string> {
  const { url, trust, guardedPorts, intercept = [], passThrough = [] } = interception;
  const exempt = exemptHosts(interception, proxyUrl);
  return {
    ...Object.fromEntries(PROXY_VARIABLES.map((name) => [name, url])),
    NO_PROXY: exempt,
    no_proxy: exempt,
    ...installerVariables(interception, env),
    ...trust,
    RESPOOL_GUARDED_PORTS: guardedPorts.join(","),
    RESPOOL_INTERCEPT: intercept.join(","),
    RESPOOL_PASS_THROUGH: passThrough.join(","),
  };
}
