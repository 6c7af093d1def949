// What leads an app's calls to the interceptor.
import { type HostLists, parseHostPattern } from "../core/http/hosts.js";
import { PROXY_VARIABLES } from "../core/http/interception.js";

/** What an app has to know of a proxy that intercepts. */
export interface Interception extends HostLists {
  /** With the password. */
  url: string;
  /** The variables that make programs trust the authority. */
  trust: Record<string, string>;
}

// Every copy of this code, bundled or not, is two folders below the package.
export const INTERCEPT_PRELOAD = new URL("../../dist/client/preload.js", import.meta.url).href;

/** The user's own list gives way, since a host on it would go live unseen. The proxy honours it for its own calls. */
function exemptHosts({ intercept = [] }: HostLists, proxyUrl: string): string {
  const listed = intercept.map((pattern) => parseHostPattern(pattern)?.name.replace(/[[\]]/g, ""));
  const unlisted = ["localhost", "127.0.0.1", "::1"].filter(
    (host) => !listed.some((name) => name?.endsWith(host)),
  );
  return [...unlisted, new URL(proxyUrl).host].join(",");
}

export function interceptVariables(interception: Interception, proxyUrl: string): Record<string, string> {
  const { url, trust, intercept = [], passThrough = [] } = interception;
  const exempt = exemptHosts(interception, proxyUrl);
  return {
    ...Object.fromEntries(PROXY_VARIABLES.map((name) => [name, url])),
    NO_PROXY: exempt,
    no_proxy: exempt,
    ...trust,
    RESPOOL_INTERCEPT: intercept.join(","),
    RESPOOL_PASS_THROUGH: passThrough.join(","),
  };
}
